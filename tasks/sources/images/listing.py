"""What one tar or Parquet file says of the images in it, apart from their bytes."""

from dataclasses import dataclass, field, replace
from typing import Protocol

from anlle.tasks.sources.base import ReadAs
from anlle.tasks.sources.images.files import Files
from anlle.tasks.sources.images.labelling import Labelling


@dataclass(frozen=True)
class Listing:
    """An id and a label ("" for none) for each file, in the order of the walk.

    `guessed` says that the labels are from a field that only has a likely name.
    """

    ids: list[str]
    labels: list[str]
    read_as: ReadAs
    guessed: bool = False
    warnings: list[str] = field(default_factory=list)

    def labels_of(self, ids: list[str]) -> list[str]:
        by_id = dict(zip(self.ids, self.labels, strict=True))
        return [by_id[id_] for id_ in ids]

    def over(self, folders: Labelling, ids: list[str]) -> Labelling:
        """These labels, unless the folders give classes and these are a guess or the same ones."""
        labels = self.labels_of(ids)
        classes, pairs = set(folders.labels), set(zip(folders.labels, labels, strict=True))
        same = len(pairs) == len(classes) == len(set(labels))
        if any(labels) and not (len(classes - {""}) > 1 and (self.guessed or same)):
            read_as = replace(self.read_as, parts=folders.read_as.parts)
            return Labelling(labels, folders.parts, read_as, self.warnings)
        notes = folders.read_as.notes + self.read_as.notes
        if any(labels):
            notes += (f"no labels taken from {self.read_as.labels}",)
        read_as = replace(folders.read_as, ids=self.read_as.ids, notes=notes)
        warnings = [] if any(folders.labels) else self.warnings
        return Labelling(folders.labels, folders.parts, read_as, folders.warnings + warnings)


class Shard(Files, Protocol):
    """A file that holds many images, and perhaps their labels."""

    def listing(self) -> Listing: ...
