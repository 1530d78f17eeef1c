"""Neighbourhood linear embedding: drop a candidate that an accepted neighbour already covers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from anlle.lle_ops.blocks.compiled import compiled
from anlle.lle_ops.blocks.rows import Array, Rows, computable, gather, gather_size, slices
from anlle.lle_ops.rules.adaptive import Adaptive
from anlle.lle_ops.rules.base import TIE, Choice, Rule
from anlle.lle_ops.search.candidates import Candidates

_GATHER_BYTES = 1 << 24


@dataclass(frozen=True)
class Nle(Rule):
    """The rule under which no neighbour hides behind another.

    Going through the `pool` nearest candidates by rising distance, sample i keeps m if d(j, m) ≥
    d(i, m) for every j that it has kept so far.
    """

    pool: int = 32

    @property
    def width(self) -> int:
        return self.pool

    def tuned(self, n_samples: int, dimension: Callable[[], float]) -> Self:
        return replace(self, pool=Adaptive().tuned(n_samples, dimension).pool)

    def choose(self, candidates: Candidates, points: Rows) -> Choice:
        distances = candidates.distances
        keep = np.zeros(distances.shape, dtype=bool)
        for part in slices(len(keep), gather_size(points, self.pool, _GATHER_BYTES)):
            held, positions = gather(points, candidates.columns[part])
            _accept(computable(held), positions, distances[part] ** 2 * (1 - TIE), keep[part])
        return Choice(keep, np.max(distances, axis=1, where=keep, initial=0))


@compiled(fastmath={"reassoc", "contract"})
def _accept(points: Array, candidates: Array, squared: Array, keep: Array) -> None:
    for i in range(candidates.shape[0]):
        for m in range(candidates.shape[1]):
            keep[i, m] = True
            for j in range(m):
                if not keep[i, j]:
                    continue
                a, b, total = points[candidates[i, j]], points[candidates[i, m]], 0.0
                for f in range(len(a)):
                    total += (np.float64(a[f]) - np.float64(b[f])) ** 2
                if total < squared[i, m]:
                    keep[i, m] = False
                    break
