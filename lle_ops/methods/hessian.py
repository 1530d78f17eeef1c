"""Hessian LLE (Donoho and Grimes): on each patch, have no curvature along its plane."""

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.eigen.cost import Cost
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.methods.base import Local, Method
from anlle.lle_ops.methods.tangent import require_planes, sum_over_planes


class Hessian(Method):
    """Donoho and Grimes's method (2003): M is the sum of HHᵀ over the patches.

    On a patch of k samples, H (k, d(d + 1) / 2) is an orthonormal basis of the quadratics in its d
    principal coordinates, less their affine part, so Hᵀy measures the curvature of y.
    """

    def cost(self, local: Local, dimension: int) -> Cost:
        if dimension == 1:
            raise InputError(
                "The 'hessian' method puts one condition on each neighbourhood. Along a curve many "
                "neighbourhoods are the same, which leaves too few. Use 'ltsa' for one dimension."
            )
        require_planes("hessian", local, dimension)
        return sum_over_planes(local, dimension, _curvature)


def _curvature(plane: Array) -> Array:
    """HHᵀ, for H an orthonormal basis of the quadratics with their affine part taken out."""
    first, second = np.triu_indices(plane.shape[2] - 1)
    quadratics = plane[:, :, 1 + first] * plane[:, :, 1 + second]
    basis = np.linalg.qr(np.concatenate([plane, quadratics], axis=2))[0][:, :, plane.shape[2] :]
    projector: Array = basis @ basis.mT
    return projector
