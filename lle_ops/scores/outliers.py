"""Outliers: samples that lie far from the rest of the collection."""

import numpy as np

from anlle.lle_ops.blocks.rows import Array

# This share of the candidates is passed over, so that a few strays cannot hide behind one another.
_PASSED_OVER = 0.25
# A flag takes this many times the lead that the ninth decile has on the median. The tail's own
# width is the measure, since it differs widely between pixels and a model's features.
_FLAGGED_LEAD = 1.8
# Where all distances are much alike, the largest still marks no outlier.
_LEAST_FLAGGED = 1.25


def outlier_scores(distances: Array) -> Array:
    """Each row's mean distance to its farther (n, k) candidates, over the median of those means."""
    reach = distances[:, int(_PASSED_OVER * distances.shape[1]) :].mean(axis=1)
    return np.asarray(reach / (np.median(reach) or reach.mean()))


def outlier_threshold(scores: Array) -> float:
    """The score above which a sample is flagged."""
    return float(max(1 + _FLAGGED_LEAD * (np.quantile(scores, 0.9) - 1), _LEAST_FLAGGED))
