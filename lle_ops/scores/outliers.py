"""Outliers: samples that lie far from the rest of the collection."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, slices
from anlle.lle_ops.scores.sets import FEWEST_JUDGED, Sets

# This share of the candidates is passed over, so that a few strays cannot hide behind one another.
_PASSED_OVER = 0.25
# A flag takes this many times the lead that the ninth decile has on the median. The tail's own
# width is the measure, since it differs widely between pixels and a model's features.
_FLAGGED_LEAD = 1.9
# Where all distances are much alike, the largest still marks no outlier.
_LEAST_FLAGGED = 1.25
# A model's features put all unrelated pictures about equally far apart, so a foreign one cannot lie
# far out in the tail. The threshold therefore falls to just beyond the distance between samples
# picked at random. Its fall is limited, since those are near one another if all show one subject.
_BEYOND_RANDOM, _LOWEST_FALL = 1.03, 0.9
# In a small collection most candidates are of other classes, so only this share of it is "near".
_NEAR_SHARE, _FEWEST_NEAR = 1 / 8, 4
_MOST_PICKED, _BLOCK_VALUES = 1000, 1 << 22


@dataclass(frozen=True)
class Outlying:
    """Each sample's `reach` in units of the usual one, and the score above which it is flagged."""

    scores: Array
    unit: float = 0.0
    threshold: float = 0.0

    @classmethod
    def among(cls, points: Rows, distances: Array, sets: Sets) -> Self:
        """Judge samples by their (n, k) distances. A set of copies counts once in what is usual."""
        if len(sets.rows) < FEWEST_JUDGED:
            return cls(np.full(len(distances), np.nan))
        reaches = reach(distances, len(sets.rows))
        distinct = reaches[sets.rows]
        unit = float(np.median(distinct) or reaches.mean())
        threshold = _threshold(distinct / unit)
        usual = sets.rows[distinct / unit <= _LOWEST_FALL * threshold]
        at_random = _BEYOND_RANDOM * _distance_at_random(points, usual[:_MOST_PICKED]) / unit
        lowered = np.clip(at_random, _LOWEST_FALL * threshold, threshold)
        return cls(reaches / unit, unit, float(lowered))

    @property
    def flags(self) -> Array:
        return np.asarray(self.scores > self.threshold)


def reach(distances: Array, n_sets: int) -> Array:
    """Each row's mean distance to the farther of its near ones among (n, k) candidates."""
    near = distances[:, : max(int(_NEAR_SHARE * n_sets), _FEWEST_NEAR)]
    return np.asarray(near[:, int(_PASSED_OVER * near.shape[1]) :].mean(axis=1))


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


def _distance_at_random(points: Rows, rows: Array) -> float:
    """Return the root mean square of the distances between these rows."""
    origin, total, squares = points[rows[:1]].astype(float), np.zeros(points.shape[1]), 0.0
    for span in slices(len(rows), _BLOCK_VALUES // points.shape[1]):
        block = points[rows[span]] - origin
        total, squares = total + block.sum(axis=0), squares + np.square(block).sum()
    return float(np.sqrt(2 * (squares - total @ total / len(rows)) / (len(rows) - 1)))
