"""Direction alone: between unit vectors, ‖a - b‖² = 2 (1 - cos)."""

import numpy as np

from anlle.lle_ops.blocks.rows import Array, as_floats
from anlle.lle_ops.metrics.euclidean import euclidean


def cosine(samples: Array) -> Array:
    """Return the samples at length 1. One of zeros stays zero, equally far from all."""
    vectors = euclidean(samples).astype(np.float64)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return as_floats(vectors / np.where(lengths > 0, lengths, 1), like=samples)
