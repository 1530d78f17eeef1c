"""A run's table of inputs, from which every export, list and page takes its columns."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.tasks.checks.column import Column, Layout
from anlle.tasks.results.arrivals import novelty
from anlle.tasks.results.columns import RunColumn, columns
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.results.user_columns import array_name_of, user_columns
from anlle.tasks.stages.evaluate import EvaluateView
from anlle.tasks.stages.findings import FindingsView


class Table(Mapping[str, Any]):
    """The columns that a run has, by name, with a row for each of `run.ids`.

    A column is read when it is first asked for. Asking for one of a target that the run lacks is an
    error that says how to add the target. `dims` chooses among the embedding's dimensions.
    """

    def __init__(self, run: StoredRun, dims: int | None = None) -> None:
        self.run, self.user_columns = run, user_columns(run)
        self._declared = {**columns(), **self.user_columns}
        self._dims = None if dims is None else run._stored(dims)
        self._read: dict[str, Rows] = {}

    @cached_property
    def columns(self) -> list[Column]:
        declared = self._declared.values()
        return [each for each in declared if each.needs is None or self.run.has(each.needs)]

    def __iter__(self) -> Iterator[str]:
        return (column.name for column in self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    def __contains__(self, name: object) -> bool:
        return any(column.name == name for column in self.columns)

    def __getitem__(self, name: str) -> Any:
        if name not in self._read:
            self._read[name] = self._values(self._declared[name])
        return self._read[name]

    @cached_property
    def stage(self) -> FindingsView:
        return FindingsView.of(self.run)

    def findings(self) -> dict[str, Rows]:
        """The columns of findings.csv."""
        FindingsView.of(self.run)  # Without findings, this raises the error that says what to do.
        return self._laid_out("findings")

    def samples(self) -> dict[str, Rows]:
        """The columns of `run.samples()`."""
        return self._laid_out("samples")

    def export(self, *, features: bool = False) -> dict[str, Rows]:
        """The columns of an export. The features are read only as far as they are indexed."""
        return self._laid_out("export", without=None if features else "features")

    def _laid_out(self, layout: Layout, without: str | None = None) -> dict[str, Rows]:
        if not any(column.needs for column in self.columns):
            EvaluateView.of(self.run)  # It stopped before any result, as this error says.
        # A rank is masked, so that it is written as a whole number and its absence as nothing.
        return {
            each.name: np.ma.masked_equal(self[each.name], 0)
            if each.type == "rank"
            else self[each.name]
            for each in self.columns
            if layout in each.layouts and each.name != without
        }

    def _values(self, column: Column) -> Rows:
        if isinstance(column, RunColumn):
            return column.read(self.run, self._dims)
        if column.name == "novelty":
            return novelty(self.run)
        values: Array | None = self.stage.found.get(column.name)
        return column.blank(len(self.run.entries)) if values is None else values


def flat(table: Mapping[str, Rows], rows: slice | Array = slice(None)) -> dict[str, Array]:
    """These rows of a table, with each matrix split into columns such as `dim_1` and `dim_2`."""
    declared, split = columns(), dict[str, Array]()
    for name, column in table.items():
        if (values := column[rows]).ndim == 1:
            split[name] = values
        else:
            split |= zip(declared[name].headers(values.shape[1]), values.T, strict=True)
    return split


def array_name(name: str) -> str:
    """What a column is called in .npz and Zarr files."""
    column = columns().get(name)
    return (column.array_name or name) if column else array_name_of(name)


def unmasked(values: Rows) -> Rows:
    """Whole numbers with gaps as floats with NaN, for the formats that have no other gap."""
    return np.ma.filled(values * 1.0, np.nan) if isinstance(values, np.ma.MaskedArray) else values
