"""How a column of the table of inputs is declared."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from anlle.configs.schema import Target
from anlle.lle_ops.blocks.rows import Array

# A `score` has no unit. A `distance` is in the data's own units, so it may be of any size. An
# `integer` counts from 0 and a `rank` from 1. A `matrix` has several numbers for each input.
# A `number` is the user's, and may be any.
Type = Literal["text", "score", "distance", "integer", "rank", "flag", "matrix", "number"]
# The tables that users get: `run.findings()`, `run.samples()` and the export.
Layout = Literal["findings", "samples", "export"]
# The ways in which the report colours points. They are defined in colourings.js.
Colouring = Literal["label", "score", "lowest", "amount", "category", "arrival", "verdict"]

_NO_VALUE: dict[Type, Any] = {
    "text": "",
    "score": np.nan,
    "distance": np.nan,
    "number": np.nan,
    "integer": -1,
    "rank": 0,
    "flag": False,
}


@dataclass(frozen=True)
class Column:
    """One value for each input. The defaults suit a column that a check adds to the findings."""

    name: str
    type: Type
    # What the report calls it.
    title: str
    meaning: str
    # A run without this target lacks the column. With None, every run has it.
    needs: Target | None = "findings"
    layouts: tuple[Layout, ...] = ("findings",)
    colouring: Colouring | None = None
    # What the report calls an empty text. It can filter by the columns that say so.
    when_empty: str = ""
    # Its name in .npz and Zarr files, where that differs.
    array_name: str = ""
    # For a matrix: the name of its second dimension, and how a flat file heads each of its columns.
    dimension: str = ""
    prefix: str = ""
    suffixes: tuple[str, ...] = ()

    def headers(self, width: int) -> list[str]:
        """Its names in a flat file: one, or for a matrix of this width one for each column."""
        if self.type != "matrix":
            return [self.name]
        return [f"{self.prefix}_{each}" for each in self.suffixes or range(1, width + 1)]

    def blank(self, n_inputs: int) -> Array:
        """The column with no value for any input."""
        dtype = np.dtypes.StringDType() if self.type == "text" else None
        return np.full(n_inputs, _NO_VALUE[self.type], dtype)

    def is_blank(self, values: Array) -> Array:
        """For each of these values, whether it stands for no value."""
        if np.ma.isMaskedArray(values):
            return np.ma.getmaskarray(values)
        is_real = values.dtype.kind == "f"
        return np.asarray(np.isnan(values) if is_real else values == _NO_VALUE[self.type])
