"""Roweis and Saul's rule: the k nearest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from anlle.lle_ops.blocks.rows import Rows
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.rules.base import ALL_PAIRS_LIMIT, Choice, Rule
from anlle.lle_ops.search.candidates import Candidates

# A wide k keeps a share of all pairs too, and may keep as many as the paper's rule does.
_MOST_EDGES = 2 * ALL_PAIRS_LIMIT**2 // 5
_ALWAYS_ALLOWED = 256


@dataclass(frozen=True)
class Knn(Rule):
    """The rule of plain LLE: keep the `k` nearest candidates (Roweis and Saul, 2000)."""

    k: int = 12

    @property
    def width(self) -> int:
        return self.k

    def tuned(self, n_samples: int, dimension: Callable[[], float]) -> Self:
        most = min(n_samples - 1, max(_MOST_EDGES // n_samples, _ALWAYS_ALLOWED))
        if not 1 <= self.k <= most:
            raise InputError(
                f"The number of neighbours (neighbors.k, n_neighbors) must be between 1 and "
                f"{most} for {n_samples} distinct samples, not {self.k}."
            )
        return self

    def choose(self, candidates: Candidates, points: Rows) -> Choice:
        distances = candidates.distances
        return Choice(np.ones(distances.shape, dtype=bool), distances[:, -1])
