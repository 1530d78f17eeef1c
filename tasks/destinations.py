"""Where a result may be written: never over the data, among it, or into the store."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.naming import is_image

if TYPE_CHECKING:
    from anlle.tasks.run import Run


@dataclass(frozen=True)
class Guarded:
    """A store, and the files and folders that its samples and labels are read from."""

    store: Path
    sources: Collection[str | Path | None]

    @classmethod
    def around(cls, run: "Run", *more: Path) -> Self:
        source = run.record.config["source"]
        return cls(run.store.path, (source["path"], source["labels"], *more))

    def check(self, path: Path, endings: Collection[str]) -> None:
        if path.suffix.lower() not in endings:
            raise InputError(f"Cannot write {path}: its name must end in {' or '.join(endings)}.")
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder.")
        target = path.resolve()
        if target.is_relative_to(self.store):
            raise InputError(f"{path} is inside the store, {self.store}. Write it elsewhere.")
        for source in (Path(each).resolve() for each in self.sources if each):
            if target == source:
                raise InputError(f"{path} is a source of the data. Write to another file.")
            if target.is_relative_to(source) and is_image(target.name):
                raise InputError(
                    f"{path} is inside the source, {source}, where it would be read as a sample. "
                    "Write it elsewhere."
                )
