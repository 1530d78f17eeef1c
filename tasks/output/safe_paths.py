"""Where a result may be written: never over the data, among it, or into the store."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from anlle.configs.addresses import bucket_address
from anlle.configs.loading import config_of
from anlle.lle_ops.errors import InputError
from anlle.store.files import storage
from anlle.store.locations import Location, below, resolved
from anlle.store.records import RunRecord
from anlle.store.store import Store
from anlle.tasks.sources.images.naming import is_image

# The one kind of result that is a folder.
ZARR = ".zarr"


@dataclass(frozen=True)
class SafePaths:
    """A store, and the files and folders that its samples and labels are read from."""

    store: Location
    sources: Collection[str | Path | None]

    @classmethod
    def around(cls, store: Store, *more: Path) -> Self:
        """The paths to protect for a store: its own, its runs' sources, and `more`."""
        sources = [record.config["source"] for record in store.runs]
        keys = ("path", "labels", "metadata", "corrections")
        return cls(store.path, {*(each.get(key) for each in sources for key in keys), *more})

    def check_folder(self, folder: Path) -> None:
        """Refuse a report's folder if its sub-folder `pictures` would overlap a source."""
        for source in self._sources:
            if below(source, folder.resolve() / "pictures") is not None:
                raise InputError(f"{source} is a source of the data. Write to another folder.")
        self.check(folder / "pictures" / "each.jpg")

    def check_data_set(self, path: Path, record: RunRecord) -> None:
        """Refuse a place for a run's clean data set that overlaps its source or the store.

        An earlier output may be replaced although another run has read it since.
        """
        source, target = config_of(record.config).source, resolved(on_disk(path))
        ways = [target, *storage(path.absolute()).linked_parents()]
        for each in (self.store, *map(resolved, source.inputs)):
            if each in ways or below(target, each) is not None or below(each, target) is not None:
                what = "the store" if each == self.store else "a source of the data"
                raise InputError(f"{path} overlaps {each}, which is {what}. Write elsewhere.")
        for each in self._sources:
            if each != target and below(target, each) is not None:
                raise InputError(f"{path} is inside {each}, a source of the data. Write elsewhere.")

    def check(self, path: Path, endings: Collection[str] = ()) -> None:
        """Refuse a path given with -o, unless it is on disk, safe, and has one of the endings."""
        on_disk(path)
        if endings and path.suffix.lower() not in endings:
            raise InputError(f"Cannot write {path}: its name must end in {' or '.join(endings)}.")
        self.require_safe(path)

    def require_safe(self, path: Location) -> None:
        """Refuse a file that would replace a source, be read as a sample, or lie in the store."""
        is_zarr = path.suffix.lower() == ZARR
        if path.is_dir() and not is_zarr:
            raise InputError(f"Cannot write {path}: it is a folder.")
        # A link within a source leads out of it, and the scan follows it all the same.
        ways = [target := resolved(path), *storage(path).linked_parents()]
        if below(target, self.store) is not None:
            raise InputError(f"{path} is inside the store, {self.store}. Write it elsewhere.")
        for source in self._sources:
            if below(source, target) is not None:
                raise InputError(f"{path} is a source of the data. Write to another file.")
            is_readable = is_image(path.name) or (is_zarr and source.suffix.lower() == ZARR)
            if is_readable and (source in ways or below(target, source) is not None):
                raise InputError(
                    f"{path} is inside the source, {source}, where it would be read as a sample. "
                    "Write it elsewhere."
                )

    @property
    def _sources(self) -> list[Location]:
        return [resolved(each) for each in self.sources if each]


def on_disk(output: str | Location) -> Path:
    """The path of an output that cannot go to a bucket. An address is refused."""
    if address := bucket_address(output):
        raise InputError(
            f"Cannot write {address}: -o takes a path on this machine. A run writes its export "
            "and report to a bucket if output.dir is there."
        )
    return Path(str(output))
