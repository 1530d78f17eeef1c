"""What one tar or Parquet file says of the images in it, apart from their bytes."""

from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from anlle.tasks.sources.base import TEXT, ReadAs, merged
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
    user_columns: dict[str, list[str]] = field(default_factory=dict)

    def labelling(self, ids: list[str]) -> Labelling:
        """What it says of these ids, in their order."""
        row_of = {id_: row for row, id_ in enumerate(self.ids)}
        rows = [row_of[id_] for id_ in ids]
        further = {name: np.array(each, TEXT)[rows] for name, each in self.user_columns.items()}
        labels = [self.labels[row] for row in rows]
        return Labelling(labels, [""] * len(ids), self.read_as, self.warnings, further)

    def over(self, folders: Labelling, ids: list[str]) -> Labelling:
        """These labels, unless the folders give classes and these are a guess or the same ones."""
        own = self.labelling(ids)
        labels, further = own.labels, merged(folders.user_columns, own.user_columns)
        classes, pairs = set(folders.labels), set(zip(folders.labels, labels, strict=True))
        same = len(pairs) == len(classes) == len(set(labels))
        if any(labels) and not (folders.has_classes and (self.guessed or same)):
            read_as = replace(self.read_as, parts=folders.read_as.parts)
            own = replace(own, parts=folders.parts, other_parts=folders.other_parts)
            return replace(own, read_as=read_as, user_columns=further)
        notes = folders.read_as.notes + self.read_as.notes
        if any(labels):
            notes += (f"no labels taken from {self.read_as.labels}",)
        read_as = replace(folders.read_as, ids=self.read_as.ids, notes=notes)
        warnings = folders.warnings + ([] if any(folders.labels) else self.warnings)
        return replace(folders, read_as=read_as, warnings=warnings, user_columns=further)


class Shard(Files, Protocol):
    """A file that holds many images, and perhaps their labels."""

    def listing(self) -> Listing: ...
