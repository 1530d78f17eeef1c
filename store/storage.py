"""The operations that are done in one way on disk and in another in a bucket.

`files.storage(path)` gives the implementation for a path: `disk.Disk` or `bucket.Bucket`.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol, TypeVar

from anlle.store.copies import Extent
from anlle.store.locations import Location

T = TypeVar("T")
U = TypeVar("U")

# Hidden, so that no listing of stages, segments or runs takes a draft for the real thing.
DRAFT_PREFIX = ".draft-"
# A group's list of its files, with their checksums.
MANIFEST = "manifest.json"
# The folders of a store that hold groups, two folders down.
SHELVES = ("stages", "segments", "scans")


class Storage(Protocol):
    """The operations on one file or folder. A crash leaves no change half visible."""

    @property
    def keeps_notes(self) -> bool:
        """Whether `passes` remembers its answers."""

    def replacing(self) -> AbstractContextManager[Path]:
        """Give a local draft to write, which then replaces this file in one step."""

    def writing_group(self, *, durable: bool) -> AbstractContextManager[Path]:
        """Give a local folder to fill, manifest included, which then replaces this group."""

    def remove(self) -> None:
        """Remove this file or folder, if it is there."""

    def folders(self) -> Sequence[Location]:
        """The folders in this one, sorted, without the hidden ones."""

    def groups(self) -> Sequence[Location]:
        """The groups in this folder that were written to the end, sorted."""

    def is_group(self) -> bool:
        """Whether a group was written to the end here, even if it has been damaged since."""

    def changed_at(self) -> float:
        """The time of the last change to this file or folder, in seconds since 1970."""

    def size(self) -> int:
        """The bytes of this file, or of all files below this folder."""

    def stamp(self) -> str:
        """A text that changes whenever this file is written."""

    def linked_parents(self) -> Sequence[Location]:
        """Where each folder above this path leads, if links are followed."""

    def local_copy(self, names: Iterable[str]) -> AbstractContextManager[Path]:
        """Give this folder on this machine, with these files in it. "" names the path itself."""

    def read(self, checksum: str, fetch: Callable[[], bytes]) -> bytes:
        """This file of a group. `fetch` reads it, and checks it against `checksum`."""

    def extent(self, checksum: str, fetch: Callable[[], bytes]) -> Extent:
        """As `read`, but the place on this machine from which parts of the file can be read."""

    def passes(self, topic: str, facts: Callable[[], object], check: Callable[[], bool]) -> bool:
        """The answer of `check`, which is spared if this group has passed it for these facts."""

    def damage(self, find: Callable[[], list[T]]) -> list[T] | None:
        """The answer of `find`, which is spared if this group is known to be whole.

        None says, without `find`, that the group has no manifest.
        """

    def note_damage(self) -> None:
        """Forget that this group was whole."""

    def side_by_side(self, work: Callable[[T], U], items: Iterable[T]) -> list[U]:
        """The result of `work` for each item, where the work is reading or writing here."""

    def locked(self) -> AbstractContextManager[Callable[[], None]]:
        """Wait to be this store's one writer. Give a function that raises if the lock is lost."""

    def purge_versions(self) -> bool:
        """Remove what a bucket keeps of this store's deleted files. False if that remains."""

    def contents(self) -> tuple[set[Location], set[Location]]:
        """This store's files and folders down to its groups, and what killed writers left."""
