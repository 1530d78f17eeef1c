"""What the checks have found, with the lookups that they need to give their reasons."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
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

    def __getitem__(self, name: str) -> Any:
        return self.found[name]

    def nearest(self, input_: int) -> Array:
        """The inputs around this one, nearest first. Of identical inputs, only the first."""
        return np.asarray(self._first_inputs[self.candidates[self.rows[input_]]])

    def copies(self, input_: int) -> Array:
        """The inputs in its group of copies, itself included; none if it is in no group."""
        (members, groups), own = self._by_group, self["duplicate_group"][input_]
        return np.asarray(members[slice(*np.searchsorted(groups, [own, own + 1]))])

    def group_mates(self, input_: int) -> Array:
        """The inputs in the group that the user gave it, itself included."""
        return np.array(self._by_user_group[self["group"][input_]])

    @cached_property
    def _by_user_group(self) -> dict[str, list[int]]:
        members = defaultdict(list)
        for input_, name in enumerate(self["group"].tolist()):
            members[name].append(input_)
        return members

    @cached_property
    def _first_inputs(self) -> Array:
        return np.unique(self.rows, return_index=True)[1]

    @cached_property
    def _by_group(self) -> tuple[Array, Array]:
        group = self["duplicate_group"]
        members = np.flatnonzero(group >= 0)
        members = members[np.argsort(group[members], kind="stable")]
        return members, group[members]
