"""Convex weights once they are solved. Reading them needs none of the compiled code."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from anlle.lle_ops.blocks.rows import Array


@dataclass(frozen=True)
class ConvexGraph:
    """Each row's (n, k) candidates, nearest first, and its float32 `weights` on them."""

    columns: Array
    weights: Array

    def matrix(self, values: Array, n_columns: int | None = None) -> csr_array:
        """The sparse array with these (n, k) `values`, each row scaled to sum 1 unless it is 0."""
        n, k = self.columns.shape
        shares = values / values.sum(axis=1, keepdims=True).clip(min=np.finfo(values.dtype).tiny)
        parts = shares.ravel(), self.columns.flatten(), k * np.arange(n + 1)
        matrix = csr_array(parts, shape=(n, n_columns or n))
        matrix.eliminate_zeros()
        return matrix
