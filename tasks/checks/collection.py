"""What the checks are given to judge."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows

if TYPE_CHECKING:
    from anlle.lle_ops.neighbors.convex_graph import ConvexGraph
    from anlle.lle_ops.search.candidates import Candidates

# Among fewer distinct samples, there is no telling what is usual.
FEWEST_JUDGED = 12


@dataclass(frozen=True)
class Collection:
    """The inputs, and the distinct samples behind them.

    `points`, `candidates` and `graph` have a row for each sample. The other arrays have a value for
    each input: `rows` is its sample, and `labels`, `parts` and `suggested` are codes, with -1 for
    none. `is_confirmed` marks the labels that the user has checked.
    """

    points: Rows
    candidates: "Candidates"
    graph: "ConvexGraph"
    rows: Array
    labels: Array
    parts: Array
    suggested: Array
    confidence: Array
    is_confirmed: Array

    @property
    def too_few(self) -> str | None:
        """What a check lacks if it has to know what is usual; None if there are enough samples."""
        if (n_samples := self.points.shape[0]) >= FEWEST_JUDGED:
            return None
        return f"takes {FEWEST_JUDGED} distinct samples, and there are {n_samples}"

    @cached_property
    def first_copy(self) -> Array:
        """For each sample, the first sample of its group of copies, or itself."""
        from anlle.lle_ops.scores.duplicates import first_copies

        if self.too_few:
            return np.arange(self.points.shape[0])
        return first_copies(self.points, self.candidates)

    @cached_property
    def copy_group(self) -> Array:
        """For each input, the number of its group of copies, the largest first, or -1."""
        from anlle.lle_ops.scores.duplicates import group_numbers

        return group_numbers(self.first_copy[self.rows])
