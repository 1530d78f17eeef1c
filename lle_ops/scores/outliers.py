"""Outliers: samples that lie far from the rest of the collection."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.scores.sets import FEWEST_JUDGED, Sets

# This share of the candidates is passed over, so that a few strays cannot hide behind one another.
_PASSED_OVER = 0.25
# A flag takes this many times the lead that the ninth decile has on the median. The tail's own
# width is the measure, since it differs widely between pixels and a model's features.
_FLAGGED_LEAD = 1.9
# Where all distances are much alike, the largest still marks no outlier.
_LEAST_FLAGGED = 1.25


@dataclass(frozen=True)
class Outlying:
    """Each sample's `reach` in units of the usual one, and the score above which it is flagged."""

    scores: Array
    unit: float = 0.0
    threshold: float = 0.0

    @classmethod
    def among(cls, distances: Array, sets: Sets) -> Self:
        """Judge samples by their (n, k) distances. A set of copies counts once in what is usual."""
        if len(sets.rows) < FEWEST_JUDGED:
            return cls(np.full(len(distances), np.nan))
        reaches = reach(distances)
        distinct = reaches[sets.rows]
        unit = float(np.median(distinct) or reaches.mean())
        return cls(reaches / unit, unit, _threshold(distinct / unit))

    @property
    def flags(self) -> Array:
        return np.asarray(self.scores > self.threshold)


def reach(distances: Array) -> Array:
    """Each row's mean distance to the farther of its (n, k) candidates."""
    return np.asarray(distances[:, int(_PASSED_OVER * distances.shape[1]) :].mean(axis=1))


def distrusted(confidence: Array, is_stray: Array, n_classes: int) -> Array:
    """Return the suggestions' confidence, with a stray's at most that of a blind guess.

    Its nearest samples may all agree, but they are not like it.
    """
    return np.where(is_stray, np.minimum(confidence, 1 / max(n_classes, 2)), confidence)


def _threshold(scores: Array) -> float:
    """The highest threshold that follows from the scores below it alone.

    Removing the samples that it flags therefore leaves it where it is.
    """
    while True:
        median, decile = np.quantile(scores, (0.5, 0.9))
        threshold = max(median + _FLAGGED_LEAD * (decile - median), _LEAST_FLAGGED * median)
        if not scores.max() > threshold:
            return float(threshold)
        scores = scores[scores <= threshold]
