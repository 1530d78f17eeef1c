"""Counting each set of copies as one sample.

One member represents a set. The convex weights, and all that is built on them, are computed among
the representatives, and the other members then take their representative's result.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, subset
from anlle.lle_ops.blocks.runner import Runner

if TYPE_CHECKING:
    from anlle.lle_ops.search.candidates import Candidates

# Among fewer samples or sets, there is no telling what is usual.
FEWEST_JUDGED = 12


@dataclass(frozen=True)
class Sets:
    """`first_copy` has, for each sample, the row of its set's representative.

    A sample that has no copy is a set of its own. Sets are numbered in the order of those rows.
    """

    first_copy: Array

    @classmethod
    def by_distance(cls, points: Rows, candidates: "Candidates") -> Self:
        """The sets that the distances alone show."""
        from anlle.lle_ops.scores.duplicates import first_copies

        if (n := points.shape[0]) < FEWEST_JUDGED:
            return cls(np.arange(n))
        return cls.represented(first_copies(points, candidates), candidates)

    @classmethod
    def represented(cls, numbers: Array, candidates: "Candidates") -> Self:
        """The sets whose members have the same one of these `numbers`.

        Each is represented by the member that is nearest to a sample of another set. That tends to
        be the least altered one, and to be the same kind of copy in every set.
        """
        is_other = numbers[candidates.columns] != numbers[:, None]
        nearest_other = candidates.distances.min(axis=1, where=is_other, initial=np.inf)
        order = np.lexsort((nearest_other, numbers))
        found, first = np.unique(numbers[order], return_index=True)
        return cls(order[first][np.searchsorted(found, numbers)])

    @cached_property
    def rows(self) -> Array:
        """The representatives, ascending."""
        return np.flatnonzero(self.first_copy == np.arange(len(self.first_copy)))

    @cached_property
    def of_row(self) -> Array:
        """Each sample's set."""
        return np.searchsorted(self.rows, self.first_copy)

    def of_inputs(self, rows: Array) -> Array:
        """The sets of inputs whose samples are in these `rows`; -1 for the row -1."""
        return np.where(rows < 0, -1, self.of_row[rows])

    def unless_too_few(self) -> Self:
        """These sets or, if they are too few to judge one another, a set for each sample."""
        return (
            self if len(self.rows) >= FEWEST_JUDGED else type(self)(np.arange(len(self.first_copy)))
        )

    def among(
        self, points: Rows, candidates: "Candidates", runner: Runner, spare: int = 0
    ) -> tuple[Rows, "Candidates"]:
        """The representatives' points, and their candidates among one another.

        The last few `candidates` of each row may be `spare`: they only stand in for copies.
        """
        from anlle.lle_ops.search.candidates import restrict

        width = min(candidates.distances.shape[1] - spare, len(self.rows) - 1)
        return subset(points, self.rows), restrict(candidates, points, self.rows, width, runner)

    def for_each_sample(self, columns: Array) -> Array:
        """Each set's neighbouring sets, turned into each sample's neighbouring representatives."""
        return np.asarray(self.rows[columns].astype(columns.dtype)[self.of_row])

    def for_each_set(self, columns: Array) -> Array:
        """The inverse of `for_each_sample`."""
        return np.asarray(self.of_row[columns[self.rows]].astype(columns.dtype))


def mean_by_set(values: Array, sets: Array) -> float | None:
    """The mean of `values`, in which all those of one of the `sets` together count once."""
    return float(np.average(values, weights=1 / np.bincount(sets)[sets])) if len(sets) else None
