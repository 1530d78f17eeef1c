"""The image Euclidean distance of Wang, Zhang and Feng, in which near pixels count as alike.

d² = Σ G_pq δ_p δ_q with a Gaussian G of the pixels' distance. G is separable, so this is the plain
distance between images multiplied by G^½ on both sides.
"""

from functools import cache

import numpy as np

from anlle.lle_ops.blocks.rows import Array, as_floats
from anlle.lle_ops.metrics.euclidean import euclidean
from anlle.lle_ops.metrics.images import as_planes, bells

_SIGMA = 1.0


def imed(samples: Array) -> Array:
    planes = as_planes(samples, "imed")
    smoothed = _root(planes.shape[2]) @ planes @ _root(planes.shape[3])
    return as_floats(euclidean(smoothed), like=samples)


@cache
def _root(size: int) -> Array:
    values, vectors = np.linalg.eigh(bells(np.arange(size), size, _SIGMA))
    root: Array = (vectors * np.sqrt(values)) @ vectors.T
    return root
