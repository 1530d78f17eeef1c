"""Every distance from a block of queries, for rules that look at all samples."""

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, computable, slices
from anlle.lle_ops.search import kernels
from anlle.lle_ops.search.tiles import Frame

# A squared distance below this share of the squared norms has lost too many digits.
_CANCELLED = 1e-3


def row_bytes(points: Rows) -> int:
    return 32 * points.shape[0] + 32 * points.shape[1]


def distance_block(queries: Array, points: Rows, memory: int, own: Array | None = None) -> Array:
    """(n_queries, n_points) distances in float64; infinite from a query to its `own` row."""
    frame = Frame.around(points)
    left, left_norms = frame.apply(queries, np.float64)
    distances = np.empty((len(queries), points.shape[0]))
    for span in slices(points.shape[0], min(2048, memory // (64 * points.shape[1]))):
        block = computable(points[span])
        right, right_norms = frame.apply(block, np.float64)
        norms = left_norms[:, None] + right_norms
        squared = norms - 2 * (left @ right.T)
        rows, columns = np.nonzero(squared < _CANCELLED * norms)
        squared /= frame.scale
        squared /= frame.scale  # Twice, because its square can overflow.
        for part in slices(len(rows), len(queries)):
            i, j = rows[part], columns[part]
            squared[i, j] = kernels.squared_distances(
                computable(queries[i]), block, j.astype(np.int32)[:, None]
            )[:, 0]
        distances[:, span] = np.sqrt(squared)
    if own is not None:
        distances[own >= 0, own[own >= 0]] = np.inf
    return distances
