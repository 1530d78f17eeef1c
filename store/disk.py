"""`Storage` on disk, where a rename makes a change visible in one step."""

import logging
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from io import FileIO
from pathlib import Path

from filelock import FileLock, Timeout

from anlle.store.copies import Extent
from anlle.store.locations import Location
from anlle.store.storage import DRAFT_PREFIX, SHELVES, T, U

logger = logging.getLogger(__name__)

_LOCK = ".lock"
_CONTENTS = ("*", "*/*", *(f"{shelf}/*/*" for shelf in (*SHELVES, "blocks")))


@dataclass(frozen=True)
class Disk:
    """Reading is cheap here, so every check is made again and no notes are kept."""

    path: Path
    keeps_notes = False

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        draft = self._draft()
        try:
            yield draft
            flush(draft)
            draft.replace(self.path)
            flush(self.path.parent)
        finally:
            with suppress(OSError):
                draft.unlink()

    @contextmanager
    def writing_group(self, *, durable: bool) -> Iterator[Path]:
        draft = self._draft()
        try:
            draft.mkdir(parents=True)
            yield draft
            if durable:
                for each in (*draft.rglob("*"), draft):
                    flush(each)
            self.remove()
            draft.rename(self.path)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        if durable:
            flush(self.path.parent)

    def remove(self) -> None:
        if self.path.is_dir():
            shutil.rmtree(self.path.rename(self._draft()), ignore_errors=True)
        else:
            self.path.unlink(missing_ok=True)

    def folders(self) -> list[Path]:
        return sorted(child for child in self.path.glob("[!.]*") if child.is_dir())

    def groups(self) -> list[Path]:
        return self.folders()

    def is_group(self) -> bool:
        return self.path.exists()

    def changed_at(self) -> float:
        return self.path.stat().st_mtime

    def size(self) -> int:
        paths = (self.path, *self.path.rglob("*"))
        return sum(path.stat().st_size for path in paths if path.is_file())

    def stamp(self) -> str:
        status = self.path.stat()  # A program can set the mtime back, but not the ctime.
        return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"

    def linked_parents(self) -> list[Path]:
        return [each.resolve() for each in Path(os.path.normpath(self.path.absolute())).parents]

    def local_copy(self, names: Iterable[str]) -> AbstractContextManager[Path]:
        return nullcontext(self.path)

    def read(self, checksum: str, fetch: Callable[[], bytes]) -> bytes:
        return fetch()

    def extent(self, checksum: str, fetch: Callable[[], bytes]) -> Extent:
        return Extent(partial(FileIO, str(self.path)), 0, len(fetch()))

    def passes(self, topic: str, facts: Callable[[], object], check: Callable[[], bool]) -> bool:
        return check()

    def damage(self, find: Callable[[], list[T]]) -> list[T]:
        return find()

    def note_damage(self) -> None:
        pass

    def side_by_side(self, work: Callable[[T], U], items: Iterable[T]) -> list[U]:
        return list(map(work, items))

    @contextmanager
    def locked(self) -> Iterator[Callable[[], None]]:
        """The lock cannot be lost, and the operating system frees it when its process dies."""
        made = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(file := self.path / _LOCK, thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            logger.warning("Waiting for another process to finish with %s", self.path)
            lock.acquire()
        try:
            yield lambda: None
        finally:
            with suppress(OSError):
                if list(self.path.iterdir()) == [file]:  # A refused first run leaves no trace.
                    file.unlink()
                    for folder in made:
                        folder.rmdir()
            lock.release()

    def purge_versions(self) -> bool:
        return True

    def contents(self) -> tuple[set[Location], set[Location]]:
        found: set[Location] = {each for pattern in _CONTENTS for each in self.path.glob(pattern)}
        drafts = {each for each in found if each.name.startswith(DRAFT_PREFIX)}
        return found - drafts - {self.path / _LOCK}, drafts

    def _draft(self) -> Path:
        return self.path.with_name(f"{DRAFT_PREFIX}{uuid.uuid4().hex[:12]}{self.path.suffix}")


def flush(path: Path) -> None:
    """Force a file, or a folder's listing, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
