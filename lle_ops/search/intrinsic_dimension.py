"""The intrinsic dimension: how many coordinates the data varies in, locally."""

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, subset
from anlle.lle_ops.blocks.runner import Runner
from anlle.lle_ops.search.candidates import Candidates, find_for

NEIGHBORS = 12
# Data of a lower intrinsic dimension is a curve or a sheet (a two-dimensional surface).
SHEET_DIMENSION = 3
_SAMPLE = 1024


def intrinsic_dimension(candidates: Candidates) -> float:
    """Levina and Bickel's estimate, from each row's distances d_1 ≤ ... ≤ d_k for k = 12.

    It is 1 / median(mean of log(d_k / d_j) over j < k). Rows are in hash order, so the first are a
    random sample. The median ignores the near-duplicates and outliers that would drag a mean.
    """
    distances = np.sort(candidates.distances[:_SAMPLE], axis=1)[:, :NEIGHBORS]
    return _estimate(distances[:, np.isfinite(distances[0])])


def probe_dimension(points: Rows, runner: Runner) -> float:
    """`intrinsic_dimension`, before any candidates are known."""
    n = points.shape[0]
    sample = np.arange(min(n, _SAMPLE))
    width = min(NEIGHBORS, n - 1)
    return intrinsic_dimension(find_for(subset(points, sample), points, width, runner, own=sample))


def _estimate(distances: Array) -> float:
    if distances.shape[1] < 2:
        return 1.0
    logs = np.log(distances.clip(min=np.finfo(float).tiny))
    inverse = np.median((logs[:, -1:] - logs[:, :-1]).mean(axis=1))
    # Equal distances all round, as between one-hot vectors, would give infinity.
    return float(1 / max(inverse, 1e-3))
