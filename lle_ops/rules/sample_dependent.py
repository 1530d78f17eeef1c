"""Yang and Chen's graph: a heat kernel on each row's share of its squared distances."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from anlle.lle_ops.blocks.rows import Rows
from anlle.lle_ops.rules.base import TIE, Choice, Rule, require_all_pairs_affordable
from anlle.lle_ops.search.candidates import Candidates


@dataclass(frozen=True)
class SampleDependent(Rule):
    """Yang and Chen's rule: keep j if s_ij is above the mean of row i.

    The similarity is s_ij = exp(-δ_ij / 2t²), for δ_ij = d_ij² / Σ_k d_ik² over all other samples.
    """

    t: float = 1.0

    @property
    def width(self) -> None:
        return None

    def tuned(self, n_samples: int, dimension: Callable[[], float]) -> Self:
        require_all_pairs_affordable("sample-dependent", n_samples)
        return self

    def choose(self, candidates: Candidates, points: Rows) -> Choice:
        squared = candidates.distances**2
        counted, nearest = np.isfinite(squared), squared.min(axis=1, keepdims=True)
        unit = 2 * self.t**2 * squared.sum(axis=1, where=counted, keepdims=True).clip(min=1e-300)
        # Relative to the nearest and less one, so that no t underflows or loses the digits.
        mean = np.expm1((nearest - squared) / unit).mean(axis=1, where=counted, keepdims=True)
        limit = nearest - unit * np.log1p(mean)
        keep = squared < limit * (1 - TIE)
        keep |= squared <= nearest * (1 + TIE)
        return Choice(keep, np.sqrt(limit[:, 0]))
