"""Zhang and Huang's rule, as published: more similar than the mean over all samples."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from anlle.lle_ops.blocks.rows import Rows
from anlle.lle_ops.rules.base import (
    Choice,
    Rule,
    above_mean_similarity,
    require_all_pairs_affordable,
)
from anlle.lle_ops.search.candidates import Candidates


@dataclass(frozen=True)
class Paper(Rule):
    """Zhang and Huang's rule: keep j if 1 / d_ij > mean_k(1 / d_ik), over all other samples k.

    That keeps a share of all pairs, so time and memory grow with the square of the samples.
    """

    @property
    def width(self) -> None:
        return None

    def tuned(self, n_samples: int, dimension: Callable[[], float]) -> Self:
        require_all_pairs_affordable("paper", n_samples)
        return self

    def choose(self, candidates: Candidates, points: Rows) -> Choice:
        return above_mean_similarity(candidates.distances)
