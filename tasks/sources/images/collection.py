"""A folder or an archive of images, and what its other files and its names say about them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from anlle.configs import schema
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.wording import counted
from anlle.store.locations import Location
from anlle.tasks.sources.base import UnreadableError
from anlle.tasks.sources.images.files import File, Files, Other, Report
from anlle.tasks.sources.images.labelling import Labelling
from anlle.tasks.sources.images.layout import by_folders
from anlle.tasks.sources.images.metadata import with_metadata
from anlle.tasks.sources.images.naming import IMAGE_ENDINGS, is_image, is_metadata
from anlle.tasks.sources.images.patterns import hints_from_names
from anlle.tasks.sources.images.shard_folders import SHARD_ENDINGS

_MOST_NAMED = 6
_HOLDS_NO_SAMPLES = re.compile(
    r"readme|licen[cs]e|label|metadata|\.(md|txt|json|py)$", re.IGNORECASE
)


@dataclass
class Collection:
    """The images among `files`. The rest are noted in passing, as a tar is read only forwards."""

    path: Location
    files: Files
    settings: schema.Source
    packed: bool
    _tables: dict[str, bytes | UnreadableError] = field(default_factory=dict)
    _others: set[str] = field(default_factory=set)

    def walk(self, report: Report) -> Iterator[File]:
        for file in self.files.walk(report):
            if is_metadata(file.id) and self._may_guess:
                try:
                    self._tables[file.id] = file.read()
                except UnreadableError as error:
                    self._tables[file.id] = error
            elif self._is_other(file):
                self._others.add(file.id)
            else:
                yield file

    def labelling(self, ids: list[str]) -> Labelling:
        found = by_folders(ids, packed=self.packed)
        if not self.settings.has_own_labels or self.settings.label_pattern:
            found = replace(found, warnings=[])
        if self._tables and (self.settings.label_column or not _has_classes(found)):
            found = with_metadata(found, self._tables, ids, self.settings)
        elif self._tables:
            found = found.noting(f"{min(self._tables)} not used (source.label_column)")
        if self._may_guess and not _has_classes(found):
            found = replace(found, warnings=found.warnings + hints_from_names(ids))
        if self._others:
            found = found.noting(f"{counted(len(self._others), 'other file')} left out")
        return replace(found, warnings=found.warnings + self._unread_shards(len(ids)))

    def _unread_shards(self, n_images: int) -> list[str]:
        """A warning if the folder has shards, which its loose images keep from being read."""
        table = str(self.settings.label_table)
        others = (name for name in self._others if str(self.path / name) != table)
        shards = sorted(name for name in others if name.lower().endswith(SHARD_ENDINGS))
        if self.packed or not shards:
            return []
        warning = (
            f"{self.path.name} holds {counted(n_images, 'image file')}, so its "
            f"{counted(len(shards), 'tar or Parquet file was', 'tar or Parquet files were')} "
            f"not read, such as {shards[0]}. To read those instead, give a "
            "folder that holds them and no image as the source."
        )
        return [warning]

    def without_images(self) -> InputError:
        """The error for a walk that met no image."""
        names = sorted({*self._others, *self._tables})
        endings = f"The names of images end in {', '.join(IMAGE_ENDINGS)}."
        if not names:
            return InputError(
                f"{self.path} holds no images. Check the path, and that its disk is mounted. "
                + endings
            )
        names.sort(key=lambda name: bool(_HOLDS_NO_SAMPLES.search(name)))
        more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
        advice = (
            f"unpack it and give that file as the source, such as {names[0]}"
            if self.packed
            else f"give that file as the source, such as {self.path / names[0]}"
        )
        return InputError(
            f"{self.path} holds no images, only {', '.join(names[:_MOST_NAMED])}{more}. "
            f"{endings} If one file holds the samples, {advice}"
        )

    def _is_other(self, file: File) -> bool:
        """Whether the file is no image. A folder or link that cannot be opened may hold some."""
        if self.packed:
            return not is_image(file.id)
        return isinstance(file, Other) or is_metadata(file.id)

    @property
    def _may_guess(self) -> bool:
        return self.settings.labels is None and self.settings.label_pattern is None


def _has_classes(labelling: Labelling) -> bool:
    return len(set(labelling.labels) - {""}) > 1
