"""What a folder and an archive have in common: image files that are met one after another."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NoReturn, Protocol

MOST_FILE_BYTES = 1_000_000_000

Report = Callable[[int, int], None]


class UnreadableError(Exception):
    """Why one file gives no sample. With `may_pass`, the cause does not lie in its bytes."""

    def __init__(self, reason: str, *, may_pass: bool = False) -> None:
        super().__init__(reason)
        self.may_pass = may_pass


@dataclass(slots=True)
class File:
    """Equal stamps promise the same id and the same bytes.

    `read` raises `UnreadableError`, and works only until the walk moves on.
    """

    id: str
    stamp: str
    read: Callable[[], bytes]

    @classmethod
    def refused(cls, id_: str, reason: str) -> "File":
        def refuse() -> NoReturn:
            raise UnreadableError(reason)

        return cls(id_, f"{id_}:{reason}", refuse)

    @classmethod
    def oversized(cls, id_: str, size: int) -> "File":
        return cls.refused(id_, f"it has {size:,} bytes; the limit is {MOST_FILE_BYTES:,}")


class Files(Protocol):
    def fingerprint(self) -> object: ...

    def walk(self, report: Report) -> Iterator[File]:
        """The same files in the same order, however often it is called."""
        ...
