"""A Parquet file with a column of image files, as Hugging Face's data sets have."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from pyarrow import types

from anlle.configs import schema
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources import columns
from anlle.tasks.sources.base import ReadAs, UnreadableError, stamp
from anlle.tasks.sources.formats.parquet import holds_plain_values, opened
from anlle.tasks.sources.images.archives import Member
from anlle.tasks.sources.images.cursor import Cursor
from anlle.tasks.sources.images.files import MOST_FILE_BYTES, File, Report, oversized
from anlle.tasks.sources.images.labelling import Labelling
from anlle.tasks.sources.images.listing import Listing
from anlle.tasks.sources.limits import expands_too_much, require_few_enough

_SNIFFED_ROWS = 16
_MOST_BATCH_ROWS, _BATCH_BYTES = 64, 4_000_000
# A shorter list beside an image is a box or a point, and no network's output.
_FEWEST_FEATURES = 16


@dataclass(frozen=True)
class ParquetImages:
    """A `Shard` with an image in each row. It is empty if no column holds images."""

    path: Path
    version: str
    settings: schema.Source

    def is_a_table(self) -> bool:
        """Whether the samples are rather its numbers: it has no images, or vectors made of them."""
        if not self._image_columns:
            return True
        if self.settings.variable is not None:
            return not columns.called(self._image_columns, [columns.fold(self.settings.variable)])
        lists = [field.name for field in self._schema if _holds_vectors(field.type)]
        with opened(self.path) as file:
            first = next(file.iter_batches(1, columns=lists), None) if lists else None
        cells = first.to_pylist()[0].values() if first else ()
        return any(len(cell or ()) >= _FEWEST_FEATURES for cell in cells)

    def unused_images(self) -> tuple[str, ...]:
        return tuple(f"the images in {n!r} left out (source.variable)" for n in self._image_columns)

    def listing(self) -> Listing:
        return self._listing

    def labelling(self, ids: list[str]) -> Labelling:
        return self._listing.labelling(ids)

    def walk(self, report: Report) -> Iterator[File]:
        ids, cursor = self._listing.ids, Cursor(self._contents(self._image_column))
        for row, id_ in enumerate(ids):
            if row % 256 == 0:
                report(row, len(ids))
            yield Member(id_, f"{id_}:{row}:{self.version}", partial(_read, cursor, row))

    @cached_property
    def _schema(self) -> Any:
        with opened(self.path) as file:
            return file.schema_arrow

    def _declared(self, kind: str) -> dict[str, Any]:
        """The columns of this kind, by Hugging Face's description of them."""
        try:
            features = json.loads(self._schema.metadata[b"huggingface"])["info"]["features"]
            return {
                name: feature
                for name, feature in features.items()
                if isinstance(feature, dict) and feature.get("_type") == kind
                if name in self._schema.names
            }
        except (TypeError, KeyError, ValueError, AttributeError):
            return {}

    @cached_property
    def _image_columns(self) -> list[str]:
        declared = self._declared("Image")
        names = [field.name for field in self._schema if _holds_bytes(field.type)]
        return [name for name in names if name in declared or self._starts_with_images(name)]

    def _starts_with_images(self, name: str) -> bool:
        from anlle.tasks.sources.images.decoding import Picture

        for _, content in zip(range(_SNIFFED_ROWS), self._contents(name), strict=False):
            with suppress(UnreadableError):
                Picture(content or b"")
                return True
        return False

    @cached_property
    def _image_column(self) -> str:
        names = self._image_columns
        if self.settings.variable is not None:
            return names[columns.column(names, self.settings.variable, "source.variable")]
        usual = [0] if len(names) == 1 else columns.called(names, ("image", "img"))
        if not usual:
            raise InputError(
                f"{self.path} has several columns of images: {', '.join(map(repr, names))}. "
                "Choose one with source.variable."
            )
        return names[usual[0]]

    def _contents(self, name: str) -> Iterator[bytes | None]:
        if stamp(self.path) != self.version:
            raise InputError(f"{self.path} changed while it was being read. Run again.")
        is_struct = types.is_struct(self._schema.field(name).type)
        with opened(self.path) as file:
            size = self._batch_rows(file.metadata)
            leaf = f"{name}.bytes" if is_struct else name
            for batch in file.iter_batches(size, columns=[leaf], use_threads=False):
                yield from (batch[0].flatten()[0] if is_struct else batch[0]).to_pylist()

    def _batch_rows(self, metadata: Any) -> int:
        groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
        unpacked = sum(group.total_byte_size for group in groups)
        row_bytes = max(
            (each.total_byte_size // max(each.num_rows, 1) for each in groups), default=0
        )
        if row_bytes > MOST_FILE_BYTES or expands_too_much(unpacked, self.path.stat().st_size):
            raise InputError(
                f"{self.path} unpacks to {unpacked:,} bytes, which is past the limit for its size "
                "and number of rows. If you trust it, save its images as files and use the folder."
            )
        return int(min(_BATCH_BYTES // (row_bytes + 1) + 1, _MOST_BATCH_ROWS))

    @cached_property
    def _listing(self) -> Listing:
        if not self._image_columns:
            return Listing([], [], ReadAs())
        with opened(self.path) as file:
            require_few_enough(self.path, n_rows := file.metadata.num_rows)
        label, (id_, ids) = self._label_column(), self._ids(n_rows)
        rest = [name for name in self._schema.names if name not in (self._image_column, label, id_)]
        further = {name: self._texts(name) for name in rest if name in self._plain_columns}
        rest = [name for name in rest if name not in further]
        left_out = f", leaving out {', '.join(map(repr, rest))}" if rest else ""
        read_as = ReadAs(
            f"column {id_!r} (source.id_column)" if id_ else "row numbers (source.id_column)",
            f"column {label!r} (source.label_column)" if label else "",
            notes=(f"images from column {self._image_column!r} (source.variable){left_out}",),
        )
        labels = self._texts(label) if label else [""] * n_rows
        return Listing(ids, labels, read_as, user_columns=further)

    @cached_property
    def _plain_columns(self) -> list[str]:
        return [field.name for field in self._schema if holds_plain_values(field.type)]

    def _values(self, leaf: str) -> list[Any]:
        with opened(self.path) as file:
            values = file.read([leaf]).flatten()[0].to_pylist()
            if len(values) != file.metadata.num_rows:
                raise InputError(f"{self.path} is damaged: it declares more rows than it holds.")
            return list(values)

    def _label_column(self) -> str | None:
        if not self.settings.has_own_labels:
            return None
        names, wanted = self._plain_columns, self.settings.label_column
        if wanted is None:
            names = [name for name in names if columns.fold(name) != "y"]  # That is a position.
        if (at := columns.label_column(names, wanted, self.path)) is not None:
            return names[at]
        return next((name for name in self._declared("ClassLabel") if name in names), None)

    def _texts(self, name: str) -> list[str]:
        """A column as text, with the names of the classes that a `ClassLabel` numbers."""
        values = self._values(name)
        if (feature := self._declared("ClassLabel").get(name)) is not None:
            classes = {-1: None} | dict(enumerate(feature.get("names") or ()))
            values = [classes.get(value, value) for value in values]
        return list(map(columns.as_label, values))

    def _ids(self, n_rows: int) -> tuple[str | None, list[str]]:
        """The first likely column that tells all rows apart, and its values."""
        names = self._plain_columns
        wanted = self.settings.id_column if self.settings.label_table is None else None
        if wanted is not None:
            leaves = [names[columns.column(names, wanted, "source.id_column")]]
        else:
            leaves = [names[at] for at in columns.called(names, columns.ID_NAMES)]
            kind = self._schema.field(self._image_column).type
            if types.is_struct(kind) and "path" in kind.names:
                leaves.insert(0, f"{self._image_column}.path")
        for leaf in leaves:
            ids = list(map(columns.as_text, self._values(leaf)))
            if (problem := columns.id_problem(ids, "row {}".format)) is None:
                return leaf, ids
            if wanted is not None:
                raise InputError(
                    f"In {self.path}, {problem}. Choose another column with source.id_column."
                )
        return None, list(map(str, range(n_rows)))


def _read(cursor: Cursor[bytes | None], row: int) -> bytes:
    content = cursor.at(row)
    if content is None:
        raise UnreadableError("its row holds no bytes; save the data set with its images embedded")
    return content if len(content) <= MOST_FILE_BYTES else oversized("", len(content)).read()


def _holds_bytes(kind: Any) -> bool:
    if types.is_struct(kind) and "bytes" in kind.names:
        kind = kind.field("bytes").type
    return bool(types.is_binary(kind) or types.is_large_binary(kind) or types.is_binary_view(kind))


def _holds_vectors(kind: Any) -> bool:
    kind = getattr(kind, "storage_type", kind)
    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    return bool(
        is_list and (types.is_floating(kind.value_type) or types.is_integer(kind.value_type))
    )
