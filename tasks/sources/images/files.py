"""What a folder and an archive have in common: image files that are met one after another."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from anlle.tasks.sources.base import UnreadableError
from anlle.tasks.sources.images.naming import is_annotation

MOST_FILE_BYTES = 1_000_000_000
_FILES_PER_REPORT = 256

Report = Callable[[int, int], None]


class File(Protocol):
    """An image file, on disk or in an archive. Equal stamps promise the same id and bytes."""

    id: str
    stamp: str

    def read(self) -> bytes:
        """Raises `UnreadableError`. Works only until the walk moves on."""
        ...


class Refused:
    """A file that is known to be of no use without reading it."""

    def __init__(self, id_: str, reason: str) -> None:
        self.id, self.stamp, self._reason = id_, f"{id_}:{reason}", reason

    def read(self) -> bytes:
        raise UnreadableError(self._reason)


class Other(Refused):
    """A file that is neither an image nor a table of labels."""

    def __init__(self, id_: str) -> None:
        super().__init__(id_, "it is no image")


def oversized(id_: str, size: int) -> File:
    return Refused(id_, f"it has {size:,} bytes; the limit is {MOST_FILE_BYTES:,}")


class Files(Protocol):
    """The files of a folder or an archive, less the hidden ones."""

    def walk(self, report: Report) -> Iterator[File]:
        """The same files in the same order, however often it is called."""
        ...


@dataclass(frozen=True)
class FileList:
    """`Files` that are listed once, when first needed, so that a fingerprint and a scan agree."""

    list_files: Callable[[], Iterable[File]]

    @cached_property
    def files(self) -> list[File]:
        return list(self.list_files())

    def stamps(self) -> list[str]:
        """The stamps of all files that bear on a scan. Of annotations, only the names do."""
        return [f.stamp for f in self.files if not isinstance(f, Other) or is_annotation(f.id)]

    def walk(self, report: Report) -> Iterator[File]:
        for start in range(0, len(self.files), _FILES_PER_REPORT):
            report(start, len(self.files))
            yield from self.files[start : start + _FILES_PER_REPORT]
