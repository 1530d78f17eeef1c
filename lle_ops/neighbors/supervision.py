"""De Ridder's supervision: neighbours are chosen by d + α · max(d) · [the labels differ].

A sample without a label (class -1) differs from none. Only the choice of neighbours sees labels.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, members, subset
from anlle.lle_ops.blocks.runner import Runner
from anlle.lle_ops.rules.base import Stretch
from anlle.lle_ops.search import all_pairs
from anlle.lle_ops.search.candidates import Candidates, find_for

_SWEEPS = 3


@dataclass(frozen=True)
class Supervision:
    """Labels that steer the choice of neighbours: each sample's class, and the strength α."""

    classes: Array
    strength: float

    @property
    def has_effect(self) -> bool:
        return bool(self.strength) and len(np.unique(self.classes[self.classes >= 0])) > 1

    def among(self, rows: Array) -> "Supervision":
        return Supervision(self.classes[rows], self.strength)

    def candidates(
        self, plain: Candidates, points: Rows, runner: Runner, stretch: Stretch | None = None
    ) -> Candidates:
        """The nearest by the stretched distance, given as many of the `plain` nearest.

        A rule's own `stretch` takes the place of de Ridder's.
        """
        own, theirs = self.classes[:, None], self.classes[plain.columns]
        differs = (own != theirs) & (own >= 0) & (theirs >= 0)
        stretch = stretch or partial(np.add, self.strength * diameter(points, runner))
        distances = np.where(differs, stretch(plain.distances), plain.distances)
        if plain.indices is None:
            return Candidates(distances)

        # Other classes only move away, so whatever moves up into a row's list is of its own kind.
        indices, width = plain.indices.copy(), distances.shape[1]
        unlabelled = np.flatnonzero(self.classes < 0)
        for rows in members(self.classes):
            kin, rows = np.union1d(rows, unlabelled), rows[differs[rows].any(axis=1)]
            both = [Candidates(np.where(differs[rows], distances[rows], np.inf), indices[rows])]
            if len(rows) and len(kin) > 1:
                count, own_rows = min(width, len(kin) - 1), np.searchsorted(kin, rows)
                near = find_for(subset(points, rows), subset(points, kin), count, runner, own_rows)
                both.append(Candidates(near.distances, kin[near.columns]))
            lengths = np.hstack([each.distances for each in both])
            listed = np.hstack([each.columns for each in both])
            order = np.lexsort((listed, lengths))[:, :width]
            distances[rows] = np.take_along_axis(lengths, order, axis=1)
            indices[rows] = np.take_along_axis(listed, order, axis=1)
        return Candidates(distances, indices)


def diameter(points: Rows, runner: Runner) -> float:
    """Estimate the largest distance, by hopping to the farthest point a few times.

    The estimate is at least half of the true value.
    """
    row, memory = 0, runner.budget.job_memory
    for _ in range(_SWEEPS):
        distances = all_pairs.distance_block(points[row : row + 1], points, memory)[0]
        row = int(distances.argmax())
    return float(distances[row])
