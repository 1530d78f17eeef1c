"""The store's layout, format version and lock."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Self

from anlle.lle_ops.errors import AnlleError, InputError
from anlle.store.files import folders_in, groups_in, remove, storage, write_text
from anlle.store.groups import METADATA, Group
from anlle.store.locations import Location, below, resolved
from anlle.store.records import Runs
from anlle.store.s3 import refusal_as_input_error
from anlle.store.segments import SegmentSet

FORMAT = 1


def store_path(path: str | Location | None = None) -> Location:
    return resolved(path or os.environ.get("ANLLE_STORE") or "anlle-store")


@dataclass
class Writing:
    """A writer's hold on the store. `confirm` raises unless it still has it."""

    confirm: Callable[[], None]
    is_committed: bool = False

    def commit(self) -> None:
        self.is_committed = True


@dataclass(frozen=True)
class Store:
    """A folder of stages, sample segments and run records, with one writer at a time."""

    path: Location
    _record: Location | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self._record is None:  # A reader's store is made from one that has been checked.
            with refusal_as_input_error():
                self._require_ours()

    def _require_ours(self) -> None:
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
        """This store, with errors that say so if `run` is removed while it is being read."""
        record = self.runs.file(run)
        return (
            replace(self, _record=record) if record != self._record and record.is_file() else self
        )

    @property
    def keeps_notes(self) -> bool:
        """Whether a check that passes is noted, so that the next run need not read as much."""
        return storage(self.path).keeps_notes

    @property
    def runs(self) -> Runs:
        return Runs(self.path / "runs")

    def stage(self, name: str, key: str) -> Group:
        return Group(self.path / "stages" / name / key, self._record)

    def stages(self) -> list[Group]:
        return [
            Group(path) for kind in folders_in(self.path / "stages") for path in groups_in(kind)
        ]

    def blocks(self, name: str, key: str) -> Location:
        """Where an unfinished stage keeps its finished blocks."""
        return self.path / "blocks" / name / key

    def segment_set(self, family: str) -> SegmentSet:
        """The segments of a family: all stored vectors of one kind, shape and dtype."""
        return SegmentSet(self.path / "segments" / family, self._record)

    def segment_sets(self) -> list[SegmentSet]:
        return [SegmentSet(path) for path in folders_in(self.path / "segments")]

    def scans(self, source: str) -> Location:
        """Where a source's last scan is kept, which spares reading the source again."""
        return self.path / "scans" / source

    def link_groups(self, path: Location) -> None:
        """Make each folder above `path` a Zarr group, so that it is reached from the root."""
        inside = below(path, self.path)
        assert inside is not None
        for folder in inside.parents[:-1]:
            if not (marker := self.path / folder / METADATA).is_file():
                marker.parent.mkdir(parents=True, exist_ok=True)
                write_text(marker, _group_metadata())

    @contextmanager
    def writing(self) -> Iterator[Writing]:
        """Hold the store's write lock. Readers need none.

        An `InputError` removes all that was added meanwhile, unless it was committed first.
        """
        with storage(self.path).locked() as confirm:
            before, drafts = storage(self.path).contents()
            for draft in drafts:
                remove(draft)
            if self.path / METADATA not in before:
                write_text(self.path / METADATA, _group_metadata(anlle_format=FORMAT))
            writing = Writing(confirm)
            try:
                yield writing
            except InputError:
                if not writing.is_committed:
                    self._take_back(before)
                raise

    def _has_our_folders(self) -> bool:
        return (self.path / "runs").is_dir() and (self.path / "stages" / "ingest").is_dir()

    def _take_back(self, before: set[Location]) -> None:
        held, _ = storage(self.path).contents()
        added = sorted(held - before, key=str, reverse=True)
        # The marker goes last, so that what a kill leaves behind is still a store.
        for item in sorted(added, key=lambda item: item == self.path / METADATA):
            remove(item)


def _group_metadata(**attributes: int) -> str:
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes})
