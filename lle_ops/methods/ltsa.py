"""Local tangent space alignment (Zhang and Zha): on each patch, be affine in its plane."""

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.eigen.cost import Cost
from anlle.lle_ops.methods.base import Local, Method
from anlle.lle_ops.methods.tangent import require_planes, sum_over_planes


class Ltsa(Method):
    """Zhang and Zha's method (2004): M is the sum of I - GGᵀ over the patches.

    A patch is a neighbourhood of k samples. G (k, 1 + d) holds the constant vector and the patch's
    d principal coordinates, orthonormal, so a y that is affine in those costs nothing.
    """

    def cost(self, local: Local, dimension: int) -> Cost:
        require_planes("ltsa", local, dimension)
        return sum_over_planes(local, dimension, _off_the_plane)


def _off_the_plane(plane: Array) -> Array:
    """Return I - GGᵀ, which removes what lies in each patch's tangent plane G."""
    projector: Array = np.eye(plane.shape[1]) - plane @ plane.mT
    return projector
