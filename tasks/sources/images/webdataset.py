"""A tar as a source of images, with WebDataset's labels if it has them."""

from collections.abc import Iterator
from pathlib import Path

from anlle.configs import schema
from anlle.configs.schema import Config
from anlle.tasks.sources.base import Source, stamp
from anlle.tasks.sources.images.collection import Collection
from anlle.tasks.sources.images.files import File, Report
from anlle.tasks.sources.images.labelling import Labelling
from anlle.tasks.sources.images.listing import Listing
from anlle.tasks.sources.images.sidecars import Sidecars
from anlle.tasks.sources.images.source import ImageSource
from anlle.tasks.sources.images.tars import Tar


def open_tar(path: Path, config: Config) -> Source:
    images = TarImages(path, version := stamp(path), config.source)
    return ImageSource(
        path, lambda: version, images, config, packed=True, labelling=images.labelling
    )


class TarImages:
    """A `Shard`. It has no index, so its labels are known only once it has been walked."""

    def __init__(self, path: Path, version: str, settings: schema.Source) -> None:
        self._sidecars = Sidecars(path, Tar(path, version), settings)
        self._collection = Collection(path, self._sidecars, settings, packed=True)

    def walk(self, report: Report) -> Iterator[File]:
        file = None
        for file in self._collection.walk(report):
            yield file
        if file is None:
            raise self._collection.without_images()

    def listing(self) -> Listing:
        return self._sidecars.listing([file.id for file in self._collection.walk(lambda *_: None)])

    def labelling(self, ids: list[str]) -> Labelling:
        return self._sidecars.listing(ids).over(self._collection.labelling(ids), ids)
