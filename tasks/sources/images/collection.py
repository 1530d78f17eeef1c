"""A folder or an archive of images, and what its other files and its names say about them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from anlle.configs import schema
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.wording import counted
from anlle.store.locations import Location
from anlle.tasks.sources.base import AmbiguousError, Fetched
from anlle.tasks.sources.exclusion import Exclusion
from anlle.tasks.sources.images.exports import tool_behind, with_listed_parts
from anlle.tasks.sources.images.fetching import bytes_of
from anlle.tasks.sources.images.files import File, Files, Other, Report
from anlle.tasks.sources.images.labelling import Labelling
from anlle.tasks.sources.images.layout import by_folders
from anlle.tasks.sources.images.metadata import with_metadata
from anlle.tasks.sources.images.naming import (
    IMAGE_ENDINGS,
    describes_images,
    is_annotation,
    is_image,
    is_metadata,
    is_part_list,
)
from anlle.tasks.sources.images.patterns import hints_from_names
from anlle.tasks.sources.images.shard_folders import SHARD_ENDINGS, describes_others

_MOST_NAMED = 6
_BATCH = re.compile(r"(.*[-_ ])?(part|batch|shard|chunk|images)[-_ ]?\d+", re.IGNORECASE)
_NO_CLASSES = "numbered folders are no classes (source.labels = 'folders')"
# Even a small shard holds this many.
_IMAGES_IN_A_SHARD = 10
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
    _tables: dict[str, Fetched] = field(default_factory=dict)
    _others: set[str] = field(default_factory=set)
    _images: set[str] = field(default_factory=set)

    def walk(self, report: Report) -> Iterator[File]:
        for file in self.files.walk(report):
            if describes_images(file.id):
                if file.id not in self._tables:
                    self._tables[file.id] = bytes_of(file)
            elif self._is_other(file):
                self._others.add(file.id)
            else:
                self._images.add(file.id)
                yield file

    def labelling(self, ids: list[str]) -> Labelling:
        settings, found = self.settings, by_folders(ids, packed=self.packed)
        metadata = {
            name: content
            for name, content in self._tables.items()
            if is_metadata(name) and str(self.path / name) != str(settings.label_table)
        }
        if not settings.guesses_labels:
            found = replace(found, warnings=[])
        elif tool := tool_behind(ids, self._others | self._tables.keys()):
            found = found.unlabelled(f"a {tool} export, whose annotations are not read")
        else:
            found = self._unless_numbered_batches(found, ids, has_table=bool(metadata))
        if metadata:
            found = with_metadata(found, metadata, ids, settings, self._images - set(ids))
        lists = {n: c for n, c in self._tables.items() if is_part_list(n) and isinstance(c, bytes)}
        if lists and len(set(found.parts) - {""}) < 2:
            found = with_listed_parts(found, lists, ids)
        if settings.guesses_labels and not found.has_classes:
            found = replace(found, warnings=found.warnings + hints_from_names(ids))
        if self._others:
            found = found.noting(self._others_note(is_unlabelled=not found.has_classes))
        return replace(found, warnings=found.warnings + self._unread_shards(len(ids)))

    def _others_note(self, *, is_unlabelled: bool) -> str:
        note = f"{counted(len(self._others), 'other file')} left out"
        tables = [name for name in self._others if name.lower().endswith((".csv", ".tsv", ".xlsx"))]
        if not (tables and is_unlabelled and self.settings.guesses_labels):
            return note
        likeliest = min(
            tables, key=lambda name: (not re.search("(?i)label|train|meta", name), name)
        )
        return f"{note}, among them the table {likeliest} (source.labels can name it)"

    def _unless_numbered_batches(
        self, found: Labelling, ids: list[str], *, has_table: bool
    ) -> Labelling:
        """Folders 000, 001, ... may be classes, or only keep a folder from growing too large."""
        sizes = Counter(filter(None, found.labels))
        names = sorted(sizes)
        if len(names) > 1 and all(map(_BATCH.fullmatch, names)):
            return found.unlabelled(_NO_CLASSES)
        if len(names) < 2 or not all(map(str.isdecimal, names)) or not re.match(r"0\d", names[0]):
            return found
        described = {name.rpartition(".")[0] for name in self._others if is_annotation(name)}
        if has_table or 2 * sum(id_.rpartition(".")[0] in described for id_ in ids) > len(ids):
            return found.unlabelled(_NO_CLASSES)
        *full, last = (sizes[name] for name in names)
        if int(names[0]) or len(set(full)) > 1 or last > full[0]:
            return found
        doubt = (
            f"The folders {names[0]}, {names[1]}, ... are numbered and equally full, so they may "
            "be classes or mere batches. For classes, use --set source.labels=folders. For "
            "batches, use --set source.labels=none."
        )
        return replace(found, doubt=doubt)

    def _unread_shards(self, n_images: int) -> list[str]:
        """A warning if the folder has shards too. If they may well be the samples, an error."""
        tables, exclusion = set(map(str, self.settings.inputs)), Exclusion(self.settings)
        shards = sorted(
            name
            for name in self._others
            if name.lower().endswith(SHARD_ENDINGS) and str(self.path / name) not in tables
            if exclusion.keeps(name) and not describes_others(name)
        )
        if self.packed or not shards:
            return []
        message = (
            f"{self.path.name} holds {counted(n_images, 'image file')}, so its "
            f"{counted(len(shards), 'tar or Parquet file is', 'tar or Parquet files are')} "
            f"not read, such as {shards[0]}. Leave out one kind or the other with source.exclude."
        )
        if len(shards) > 1 and n_images < _IMAGES_IN_A_SHARD * len(shards):
            raise AmbiguousError(message)
        return [message]

    def without_images(self) -> InputError:
        """The error for a walk that met no image."""
        names = sorted({*self._others, *self._tables})
        endings = f"The names of images end in {', '.join(IMAGE_ENDINGS)}."
        if not names:
            return InputError(
                f"{self.path} holds no images. Check the path, and that its disk is mounted. "
                + endings
            )
        if scans := [name for name in names if name.lower().endswith((".dcm", ".dicom", ".ima"))]:
            return InputError(
                f"{self.path} holds DICOM files, such as {scans[0]}, and anlle does not read "
                "DICOM. Convert them to PNG or TIFF first, as with dcmtk's dcm2pnm."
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
        return isinstance(file, Other)
