"""Locally linear embedding: keep each sample where its weights put it."""

from anlle.lle_ops.eigen.cost import Cost
from anlle.lle_ops.methods.base import Local, Method


class Lle(Method):
    """Roweis and Saul's method (2000): minimise Σ ‖y_i - Σ w_ij y_j‖², so M = (I - W)ᵀ(I - W)."""

    def cost(self, local: Local, dimension: int) -> Cost:
        return Cost.of_weights(local.weights)
