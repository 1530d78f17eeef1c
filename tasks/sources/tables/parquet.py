"""A Parquet table of features, read a batch of rows at a time."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute, types

from anlle.configs import schema
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.columns import LABEL_NAMES, as_label, as_text, column, fold
from anlle.tasks.sources.formats.parquet import opened
from anlle.tasks.sources.limits import require_few_enough
from anlle.tasks.sources.tables.column_roles import Batch, assign_roles

_HEAD_ROWS = 1000


class ParquetReader:
    """A `Reader` for Parquet. The features are a column of vectors, or else all the numbers."""

    unit = "row"

    def __init__(self, path: Path, settings: schema.Source) -> None:
        self._path = path
        with opened(path) as file:
            fields, self._n_rows = file.schema_arrow, file.metadata.num_rows
            self._names: list[str] = fields.names
            if not self._n_rows:
                raise InputError(f"{path} has no rows of data.")
            require_few_enough(path, self._n_rows)
            text_columns = [at for at, kind in enumerate(fields.types) if _is_text(kind)]
            head = next(
                file.iter_batches(_HEAD_ROWS, columns=[self._names[at] for at in text_columns])
            )
        texts = {at: list(map(as_text, head[self._names[at]].to_pylist())) for at in text_columns}
        # A range index is described there, but has no column.
        index = (fields.pandas_metadata or {}).get("index_columns", [])
        index = [self._names.index(name) for name in index if name in self._names]
        numbers = [at for at, kind in enumerate(fields.types) if _is_number(kind)]
        vector = self._vector_column(fields.types, settings.variable)
        if vector is None:
            self.roles = assign_roles(path, self._names, numbers, texts, settings, index)
        else:
            # Its name, be it `image` or `sample`, must not make it the ids.
            names = ["vector" if at == vector else name for at, name in enumerate(self._names)]
            texts |= {at: [] for at in numbers}
            self.roles = assign_roles(path, names, [vector], texts, settings, index)
        self._shape: tuple[int, ...] | None = None

    def batches(self, most_values: int) -> Iterator[Batch]:
        roles, start = self.roles, 0
        features = [self._names[at] for at in roles.features]
        id_, label = (None if at is None else self._names[at] for at in (roles.id, roles.label))
        wanted = [name for name in (*features, id_, label) if name is not None]
        with opened(self._path) as file:
            first = self._samples(next(file.iter_batches(1, columns=features)), features, 0)
            size = max(most_values // max(math.prod(first.shape), 8), 1)
            for rows in file.iter_batches(size, columns=wanted):
                yield Batch(
                    self._samples(rows, features, start),
                    [] if id_ is None else list(map(as_text, rows[id_].to_pylist())),
                    [] if label is None else list(map(as_label, rows[label].to_pylist())),
                    range(start, start + len(rows)),
                    (start + len(rows)) / self._n_rows,
                )
                start += len(rows)

    def _vector_column(self, kinds: list[Any], wanted: str | None) -> int | None:
        vectors = [at for at, kind in enumerate(kinds) if _is_vector(kind)]
        names = [self._names[at] for at in vectors]
        for name in names:
            if fold(name) in LABEL_NAMES:
                raise InputError(
                    f"The column {name!r} of {self._path} holds lists. Give each row one label."
                )
        if wanted is not None:
            return vectors[column(names, wanted, "source.variable")]
        if len(vectors) > 1:
            raise InputError(
                f"{self._path} has several columns of vectors: {', '.join(map(repr, names))}. "
                "Choose one with source.variable."
            )
        return vectors[0] if vectors else None

    def _samples(self, rows: Any, features: list[str], start: int) -> Array:
        values = [self._values(rows[name], name, start) for name in features]
        return values[0] if values[0].ndim > 1 else np.stack(values, axis=1)

    def _values(self, cells: Any, name: str, start: int) -> Array:
        """The column as an array, with an axis for each level of lists."""
        n_rows, shape = len(cells), list[int]()

        def require(good: Array, problem: str) -> None:
            if not good.all():
                row = start + int(good.argmin()) // math.prod(shape)
                raise InputError(
                    f"Row {row}, column {name!r} of {self._path} {problem}. Correct it, or remove "
                    "the row."
                )

        cells = cells.storage if isinstance(cells, pa.ExtensionArray) else cells
        while True:
            if cells.null_count:
                require(cells.is_valid().to_numpy(zero_copy_only=False), "lacks a value")
            if not _is_vector(cells.type):
                break
            lengths = compute.list_value_length(cells).to_numpy()
            length = self._shape[len(shape)] if self._shape else int(lengths[0])
            require(lengths > 0, "is an empty list")
            require(lengths == length, f"does not have the {length} values of the first row")
            shape.append(length)
            cells = cells.flatten()
        self._shape = tuple(shape)
        cells = cells.cast(pa.float64()) if types.is_decimal(cells.type) else cells
        values: Array = cells.to_numpy(zero_copy_only=False)
        require(np.isfinite(values), "holds NaN or infinity")
        return values.reshape(n_rows, *shape)


def _is_number(kind: Any) -> bool:
    checks = (types.is_integer, types.is_floating, types.is_boolean, types.is_decimal)
    return any(check(kind) for check in checks)


def _is_text(kind: Any) -> bool:
    checks = (types.is_string, types.is_large_string, types.is_string_view, types.is_dictionary)
    return any(check(kind) for check in checks)


def _is_vector(kind: Any) -> bool:
    kind = getattr(kind, "storage_type", kind)
    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    return bool(is_list) and (_is_number(kind.value_type) or _is_vector(kind.value_type))
