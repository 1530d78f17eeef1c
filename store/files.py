"""The choice of a path's `Storage`, and short names for the operations that `tasks` needs most."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from anlle.store.bucket import Bucket
from anlle.store.disk import Disk
from anlle.store.locations import Location
from anlle.store.storage import Storage


def storage(path: Location) -> Storage:
    return Disk(path) if isinstance(path, Path) else Bucket(path)


def replacing(path: Location) -> AbstractContextManager[Path]:
    return storage(path).replacing()


def write_text(path: Location, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def local_copy(file: Location) -> AbstractContextManager[Path]:
    return storage(file).local_copy([""])


def remove(path: Location) -> None:
    storage(path).remove()


def folders_in(path: Location) -> Sequence[Location]:
    return storage(path).folders()


def groups_in(path: Location) -> Sequence[Location]:
    return storage(path).groups()


def is_group(path: Location) -> bool:
    return storage(path).is_group()


def changed_at(path: Location) -> float:
    return storage(path).changed_at()


def size_of(path: Location) -> int:
    return storage(path).size()
