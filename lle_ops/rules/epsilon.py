"""Every sample within a fixed radius."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from anlle.lle_ops.blocks.rows import Rows
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.rules.base import Choice, Rule, require_all_pairs_affordable
from anlle.lle_ops.search.candidates import Candidates


@dataclass(frozen=True)
class Epsilon(Rule):
    """The fixed-radius rule: keep j if d_ij ≤ `radius`, in the units of the features."""

    radius: float | None = None

    @property
    def width(self) -> None:
        return None

    def tuned(self, n_samples: int, dimension: Callable[[], float]) -> Self:
        if self.radius is None:
            raise InputError(
                "The 'epsilon' rule needs its radius (neighbors.radius, radius), in the units of "
                "the features. The thresholds of an 'adaptive' run show what is usual."
            )
        require_all_pairs_affordable("epsilon", n_samples)
        return self

    def choose(self, candidates: Candidates, points: Rows) -> Choice:
        """Choose the candidates within the radius, or the nearest one if there are none."""
        threshold = np.maximum(candidates.distances.min(axis=1), self.radius or 0)
        return Choice(candidates.distances <= threshold[:, None], threshold)
