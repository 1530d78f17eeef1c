"""Files whose name does not say whether they hold many images: Parquet and TIFF.

Only a scan looks inside, so that a cached run loads neither pyarrow nor Pillow.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from anlle.configs.schema import Config
from anlle.tasks.sources.base import SampleSink, Scan, Source, stamp
from anlle.tasks.sources.images import folders
from anlle.tasks.sources.images.file_cache import reads_heic
from anlle.tasks.sources.images.files import Files
from anlle.tasks.sources.images.source import ImageSource
from anlle.tasks.sources.tables import source as tables

if TYPE_CHECKING:
    from anlle.tasks.sources.images.pages import Pages
    from anlle.tasks.sources.images.parquet import ParquetImages


@dataclass(frozen=True)
class _Container:
    """A source that changes when `plain`, its other reading, does. `files` are its images."""

    plain: Source
    scan_with: Callable[[SampleSink], Scan]
    open_files: Callable[[], Files]

    @property
    def files(self) -> Files:
        return self.open_files()

    def fingerprint(self) -> object:
        return [self.plain.fingerprint(), reads_heic()]

    def scan(self, sink: SampleSink) -> Scan:
        return self.scan_with(sink)


def open_parquet(path: Path, config: Config) -> Source:
    table = tables.open_parquet(path, config)

    def open_files() -> "ParquetImages":
        from anlle.tasks.sources.images.parquet import ParquetImages

        return ParquetImages(path, stamp(path), config.source)

    def scan(sink: SampleSink) -> Scan:
        images = open_files()
        if not images.is_a_table():
            return ImageSource(
                path, images.version, images, config, labelling=images.labelling
            ).scan(sink)
        found = table.scan(sink)
        notes = found.read_as.notes + images.unused_images()
        return replace(found, read_as=replace(found.read_as, notes=notes))

    return _Container(table, scan, open_files)


def open_tiff(path: Path, config: Config) -> Source:
    image = folders.open_images(path, config)

    def open_files() -> "Pages":
        from anlle.tasks.sources.images.pages import Pages

        return Pages(path, stamp(path))

    def scan(sink: SampleSink) -> Scan:
        pages = open_files()
        if not path.is_file() or not pages.are_several():
            return image.scan(sink)
        return ImageSource(path, pages.version, pages, config, labelling=pages.labelling).scan(sink)

    return _Container(image, scan, open_files)
