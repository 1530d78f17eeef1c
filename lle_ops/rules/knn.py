"""Roweis and Saul's rule: the k nearest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from anlle.lle_ops.errors import InputError
from anlle.lle_ops.rows import Rows
from anlle.lle_ops.rules.base import Choice, Rule
from anlle.lle_ops.search.candidates import Candidates


@dataclass(frozen=True)
class Knn(Rule):
    k: int = 12

    @property
    def width(self) -> int:
        return self.k

    def tuned(self, n_samples: int, dimension: Callable[[], float]) -> Self:
        if not 1 <= self.k < n_samples:
            raise InputError(
                f"The number of neighbours (neighbors.k, n_neighbors) must be between 1 and "
                f"{n_samples - 1} for {n_samples} distinct samples, not {self.k}."
            )
        return self

    def choose(self, candidates: Candidates, points: Rows) -> Choice:
        distances = candidates.distances
        return Choice(np.ones(distances.shape, dtype=bool), distances[:, -1])
