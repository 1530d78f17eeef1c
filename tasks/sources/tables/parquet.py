"""A Parquet table of features, read a batch of rows at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute, types

from anlle.configs import schema
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.columns import as_label, as_text
from anlle.tasks.sources.formats.parquet import holds_plain_values, opened
from anlle.tasks.sources.limits import require_few_enough
from anlle.tasks.sources.tables.column_roles import Batch, Head, assign_roles, gap_error

_HEAD_ROWS = 1000


class ParquetReader:
    """A `Reader` for Parquet. The features are a column of vectors, or else all the numbers."""

    unit = "row"

    def __init__(self, path: Path, settings: schema.Source, known: Sequence[str]) -> None:
        self._path, self._skips = path, settings.missing == "skip"
        with opened(path) as file:
            fields, self._n_rows = file.schema_arrow, file.metadata.num_rows
            self._names: list[str] = fields.names
            if not self._n_rows:
                raise InputError(f"{path} has no rows of data.")
            require_few_enough(path, self._n_rows)
            text_columns = [at for at, kind in enumerate(fields.types) if _is_text(kind)]
            first = self._first_rows(file, text_columns)
        texts = {at: list(map(as_text, first[self._names[at]].to_pylist())) for at in text_columns}
        # A range index is described there, but has no column.
        index = (fields.pandas_metadata or {}).get("index_columns", [])
        index = [self._names.index(name) for name in index if name in self._names]
        numbers = [at for at, kind in enumerate(fields.types) if _is_number(kind)]
        vectors = [at for at, kind in enumerate(fields.types) if _is_vector(kind)]
        head = Head(self._names, numbers, vectors, texts, self._first_cells, index)
        roles = assign_roles(path, head, settings, known)
        plain = [at for at in roles.further if holds_plain_values(fields.types[at])]
        self.roles = replace(roles, further=plain)
        if others := set(self.roles.features) - {*numbers, *vectors}:
            raise InputError(
                f"The column {self._names[min(others)]!r} of {path} is a feature of the run, but "
                "holds no numbers. Convert it."
            )
        self._shape: tuple[int, ...] | None = None

    def batches(self, most_values: int) -> Iterator[Batch]:
        roles, start = self.roles, 0
        features = [self._names[at] for at in roles.features]
        id_, label = (None if at is None else self._names[at] for at in (roles.id, roles.label))
        further = [self._names[at] for at in roles.further]
        wanted = list(dict.fromkeys(n for n in (*features, id_, label, *further) if n is not None))
        with opened(self._path) as file:
            firsts = enumerate(islice(file.iter_batches(1, columns=features), _HEAD_ROWS))
            samples = (self._samples(rows, features, row)[0] for row, rows in firsts)
            n_values = next((each.size for each in samples if len(each)), _HEAD_ROWS)
            for rows in file.iter_batches(max(most_values // max(n_values, 8), 1), columns=wanted):
                values, gaps = self._samples(rows, features, start)
                yield Batch(
                    values,
                    [] if id_ is None else list(map(as_text, rows[id_].to_pylist())),
                    [] if label is None else list(map(as_label, rows[label].to_pylist())),
                    range(start, start + len(rows)),
                    (start + len(rows)) / self._n_rows,
                    gaps,
                    [list(map(as_text, rows[name].to_pylist())) for name in further],
                )
                start += len(rows)

    def _first_rows(self, file: Any, columns: list[int]) -> Any:
        return next(file.iter_batches(_HEAD_ROWS, columns=[self._names[at] for at in columns]))

    def _first_cells(self, column: int) -> list[str]:
        with opened(self._path) as file:
            return list(map(as_text, self._first_rows(file, [column])[0].to_pylist()))

    def _samples(self, rows: Any, features: list[str], start: int) -> tuple[Array, dict[int, str]]:
        """The rows without a gap, and why each of the others is skipped."""
        gaps: dict[int, str] = {}
        for name in features:
            for row in np.flatnonzero(_has_gap(rows[name])).tolist():
                if not self._skips:
                    raise gap_error(self._where(start + row, name), "lacks a value or holds NaN")
                gaps.setdefault(row, f"row {start + row} has no value in column {name!r}")
        kept = np.delete(np.arange(len(rows)), list(gaps))
        if not len(kept):
            return np.empty(0), gaps
        rows = rows.take(kept) if gaps else rows
        values = [self._values(rows[name], name, start + kept) for name in features]
        return values[0] if values[0].ndim > 1 else np.stack(values, axis=1), gaps

    def _where(self, row: int, name: str) -> str:
        return f"Row {row}, column {name!r} of {self._path}"

    def _values(self, cells: Any, name: str, numbers: Array) -> Array:
        """The column as an array, with an axis for each level of lists."""
        n_rows, shape = len(cells), list[int]()

        def require(good: Array, problem: str) -> None:
            if not good.all():
                where = self._where(numbers[good.argmin() // math.prod(shape)], name)
                raise InputError(f"{where} {problem}. Correct it, or remove the row.")

        cells = getattr(cells, "storage", cells)
        while _is_vector(cells.type):
            lengths = compute.list_value_length(cells).to_numpy()
            length = self._shape[len(shape)] if self._shape else int(lengths[0])
            require(lengths == length, f"does not have the {length} values of the first row")
            shape.append(length)
            cells = cells.flatten()
        self._shape = tuple(shape)
        cells = cells.cast(pa.float64()) if types.is_decimal(cells.type) else cells
        values: Array = cells.to_numpy(zero_copy_only=False)
        require(np.isfinite(values), "holds infinity")
        return values.reshape(n_rows, *shape)


def _has_gap(cells: Any) -> Array:
    """Which cells are null, NaN or an empty list, or hold such a value."""
    cells = getattr(cells, "storage", cells)
    if types.is_floating(cells.type):
        return np.asarray(np.isnan(cells.to_numpy(zero_copy_only=False)))
    if not _is_vector(cells.type):
        return np.asarray(cells.is_null())
    lengths = compute.list_value_length(cells).fill_null(0).to_numpy()
    inside = np.flatnonzero(_has_gap(cells.flatten()))
    gaps: Array = lengths == 0
    gaps[np.searchsorted(lengths.cumsum(), inside, side="right")] = True
    return gaps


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
