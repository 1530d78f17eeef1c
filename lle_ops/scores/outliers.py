"""Outliers: samples that lie far from the rest of the collection."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from anlle.lle_ops.blocks.rows import Array

# This share of the candidates is passed over, so that a few strays cannot hide behind one another.
_PASSED_OVER = 0.25
# A flag takes this many times the lead that the ninth decile has on the median. The tail's own
# width is the measure, since it differs widely between pixels and a model's features.
_FLAGGED_LEAD = 1.8
# Where all distances are much alike, the largest still marks no outlier.
_LEAST_FLAGGED = 1.25


@dataclass(frozen=True)
class Outlying:
    """Each sample's `reach` in units of the usual one, and the score above which it is flagged."""

    scores: Array
    unit: float = 0.0
    threshold: float = 0.0

    @classmethod
    def among(cls, distances: Array, first_copy: Array) -> Self:
        """Judge samples by their (n, k) distances. A set of copies counts once in what is usual."""
        reaches = reach(distances)
        distinct = reaches[first_copy == np.arange(len(first_copy))]
        unit = float(np.median(distinct) or reaches.mean())
        return cls(reaches / unit, unit, _threshold(distinct / unit))

    @property
    def flags(self) -> Array:
        return np.asarray(self.scores > self.threshold)


def reach(distances: Array) -> Array:
    """Each row's mean distance to the farther of its (n, k) candidates."""
    return np.asarray(distances[:, int(_PASSED_OVER * distances.shape[1]) :].mean(axis=1))


def _threshold(scores: Array) -> float:
    return float(max(1 + _FLAGGED_LEAD * (np.quantile(scores, 0.9) - 1), _LEAST_FLAGGED))
