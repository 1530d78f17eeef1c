"""The store's layout, format version and lock."""

import json
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event
from typing import Self

from filelock import FileLock, Timeout

from anlle.lle_ops.errors import AnlleError, InputError
from anlle.store.files import DRAFT_PREFIX, folders_in, remove, write_text
from anlle.store.groups import METADATA, Group
from anlle.store.records import Runs
from anlle.store.segments import SegmentSet

logger = logging.getLogger(__name__)

FORMAT = 1
_LOCK = ".lock"
# Everything that the store holds lies at one of these depths.
_ITEMS = ("*", "*/*", "stages/*/*", "segments/*/*", "scans/*/*", "blocks/*/*")


def store_path(path: str | Path | None = None) -> Path:
    return Path(path or os.environ.get("ANLLE_STORE") or "anlle-store").expanduser().resolve()


@dataclass(frozen=True)
class Store:
    """A folder of stages, sample segments and run records, with one writer at a time."""

    path: Path
    _record: Path | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        """Refuse a newer format, and a folder that holds something else."""
        marker = self.path / METADATA
        if not marker.exists() and not self._has_our_folders():
            foreign = (p for p in self.path.glob("[!.]*") if p.name != "lost+found")
            if self.path.is_file() or (any(foreign) and not marker.exists()):
                raise InputError(
                    f"{self.path} is not an anlle store, and not empty. Choose another --store."
                )
            return
        try:
            version = int(json.loads(marker.read_bytes())["attributes"]["anlle_format"])
        except (ValueError, KeyError, TypeError, FileNotFoundError):
            if not self._has_our_folders():
                raise InputError(f"{marker} does not describe an anlle store.") from None
            # Not mended here, since the format that it named may have been a newer one.
            raise AnlleError(
                f"{marker} is missing or damaged. If no newer anlle has written to this store, "
                f"put this in it: {_group_metadata(anlle_format=FORMAT)}"
            ) from None
        if version > FORMAT:
            raise InputError(
                f"{self.path} has store format {version}, but this anlle reads up to {FORMAT}. "
                "Upgrade anlle, or choose another --store."
            )

    def require_present(self) -> Self:
        if not self.path.exists():
            raise InputError(f"There is no store at {self.path}.")
        return self

    def reading(self, run: str) -> Self:
        """This store for a reader of `run`, who holds no lock and is told if the run is removed."""
        record = self.runs.file(run)
        return replace(self, _record=record if record.exists() else self._record)

    @property
    def runs(self) -> Runs:
        return Runs(self.path / "runs")

    def stage(self, name: str, key: str) -> Group:
        return Group(self.path / "stages" / name / key, self._record)

    def stages(self) -> list[Group]:
        return [
            Group(path) for kind in folders_in(self.path / "stages") for path in folders_in(kind)
        ]

    def blocks(self, name: str, key: str) -> Path:
        """Where an unfinished stage keeps its finished blocks."""
        return self.path / "blocks" / name / key

    def segment_set(self, family: str) -> SegmentSet:
        """The segments of a family: all stored vectors of one kind, shape and dtype."""
        return SegmentSet(self.path / "segments" / family, self._record)

    def segment_sets(self) -> list[SegmentSet]:
        return [SegmentSet(path) for path in folders_in(self.path / "segments")]

    def scans(self, source: str) -> Path:
        """Where a source's last scan is kept, which spares reading the source again."""
        return self.path / "scans" / source

    def link_groups(self, path: Path) -> None:
        """Make each folder above `path` a Zarr group, so that it is reached from the root."""
        for folder in path.relative_to(self.path).parents[:-1]:
            if not (marker := self.path / folder / METADATA).exists():
                marker.parent.mkdir(parents=True, exist_ok=True)
                write_text(marker, _group_metadata())

    @contextmanager
    def writing(self) -> Iterator[Callable[[], None]]:
        """Hold the store's write lock.

        An `InputError` removes all that was added meanwhile, unless the function that this yields
        was called first. The operating system frees the lock when its process dies. Readers need
        none.
        """
        absent = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / _LOCK, thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            logger.warning("Waiting for another process to finish with %s", self.path)
            lock.acquire()
        try:
            for item in self._items():
                if item.name.startswith(DRAFT_PREFIX):
                    remove(item)
            before = self._items() - {self.path / _LOCK}
            if not (self.path / METADATA).exists():
                write_text(self.path / METADATA, _group_metadata(anlle_format=FORMAT))
            committed = Event()
            try:
                yield committed.set
            except InputError:
                if not committed.is_set():
                    self._take_back(before, absent)
                raise
        finally:
            lock.release()

    def _has_our_folders(self) -> bool:
        return (self.path / "runs").is_dir() and (self.path / "stages" / "ingest").is_dir()

    def _items(self) -> set[Path]:
        return {item for pattern in _ITEMS for item in self.path.glob(pattern)}

    def _take_back(self, before: set[Path], absent: list[Path]) -> None:
        added = sorted(self._items() - before - {self.path / _LOCK}, reverse=True)
        # The marker goes last, so that what a kill leaves behind is still a store.
        for item in sorted(added, key=lambda item: item == self.path / METADATA):
            remove(item)
        if not before:
            (self.path / _LOCK).unlink(missing_ok=True)
            with suppress(OSError):
                for folder in absent:
                    folder.rmdir()


def _group_metadata(**attributes: int) -> str:
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes})
