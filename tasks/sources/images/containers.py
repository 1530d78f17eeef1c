"""Files whose name does not say whether they hold many images: Parquet and TIFF.

Only a scan looks inside, so that a cached run loads neither pyarrow nor Pillow.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from anlle.configs.schema import Config
from anlle.tasks.sources.base import Fetched, SampleSink, Scan, Source, stamp
from anlle.tasks.sources.images import folders
from anlle.tasks.sources.images.file_cache import reads_heic
from anlle.tasks.sources.images.source import ImageSource
from anlle.tasks.sources.tables import source as tables

if TYPE_CHECKING:
    from anlle.tasks.sources.images.parquet import ParquetImages


@dataclass(frozen=True)
class _Container:
    """A file that is read as many images if `open_images` finds them, and else as `plain`.

    `plain_notes` says what the plain reading leaves out.
    """

    plain: Source
    open_images: Callable[[], Source | None]
    plain_notes: Callable[[], tuple[str, ...]] = tuple

    def fingerprint(self) -> object:
        return [self.plain.fingerprint(), reads_heic()]

    def scan(self, sink: SampleSink) -> Scan:
        if images := self.open_images():
            return images.scan(sink)
        found = self.plain.scan(sink)
        notes = found.read_as.notes + self.plain_notes()
        return replace(found, read_as=replace(found.read_as, notes=notes))

    def read_files(self, ids: Collection[str]) -> Iterator[tuple[str, Fetched]]:
        return (self.open_images() or self.plain).read_files(ids)


def open_parquet(path: Path, config: Config) -> Source:
    table = tables.open_parquet(path, config)

    def inside() -> "ParquetImages":
        from anlle.tasks.sources.images.parquet import ParquetImages

        return ParquetImages(path, stamp(path), config.source)

    def open_images() -> Source | None:
        if (images := inside()).is_a_table():
            return None
        return ImageSource(path, table.fingerprint, images, config, labelling=images.labelling)

    return _Container(table, open_images, lambda: inside().unused_images())


def open_tiff(path: Path, config: Config) -> Source:
    image = folders.open_images(path, config)

    def open_images() -> Source | None:
        from anlle.tasks.sources.images.pages import Pages

        pages = Pages(path, stamp(path))
        if not path.is_file() or not pages.are_several():
            return None
        return ImageSource(path, image.fingerprint, pages, config, labelling=pages.labelling)

    return _Container(image, open_images)
