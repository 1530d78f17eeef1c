"""What the checks have found, with the lookups that they need to give their reasons."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array

# Columns of the table of inputs, and the checks' details, by name.
Found = Mapping[str, Any]


@dataclass(frozen=True)
class Evidence:
    """An input is a position in the arrays of `found`, and `rows` gives its sample.

    `candidates` has each sample's nearest samples, and `classes` the label behind each code.
    """

    found: Found
    rows: Array
    candidates: Array
    classes: Array
    _members: dict[str, tuple[Array, Array, Array]] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Any:
        return self.found[name]

    def nearest(self, input_: int) -> Array:
        """The inputs around this one, nearest first. Of identical inputs, only the first."""
        return np.asarray(self._first_inputs[self.candidates[self.rows[input_]]])

    def copies(self, input_: int) -> Array:
        """The inputs in its group of copies, itself included; none if it is in no group."""
        has_group = self["duplicate_group"][input_] >= 0
        return self.sharing("duplicate_group", input_) if has_group else np.empty(0, int)

    def sharing(self, name: str, input_: int) -> Array:
        """The inputs that have this one's value in a column."""
        if name not in self._members:
            codes = np.unique(self[name], return_inverse=True)[1]
            order = np.argsort(codes, kind="stable")
            self._members[name] = codes, order, np.append(0, np.bincount(codes).cumsum())
        codes, order, starts = self._members[name]
        return np.asarray(order[starts[codes[input_]] : starts[codes[input_] + 1]])

    @cached_property
    def _first_inputs(self) -> Array:
        return np.unique(self.rows, return_index=True)[1]
