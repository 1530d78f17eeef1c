"""The quadratic form yᵀMy that an embedding minimises."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from anlle.lle_ops.graph import block_of
from anlle.lle_ops.rows import Array

# Above this share of non-zeros, dense products and factorisations beat sparse ones.
_DENSE_SHARE = 0.05


@dataclass(frozen=True)
class Cost:
    """M = AᵀA, held as its square `factor` A, which has far fewer entries. A·1 = 0."""

    factor: csr_array

    @property
    def size(self) -> int:
        return int(self.factor.shape[0])

    @property
    def shape(self) -> tuple[int, int]:
        return self.size, self.size

    @property
    def bandwidth(self) -> int:
        """How far from the diagonal the entries reach."""
        starts, rows = self.factor.indptr[:-1], np.arange(self.size)
        first = np.minimum.reduceat(self.factor.indices, starts)
        last = np.maximum.reduceat(self.factor.indices, starts)
        return int(max((rows - first).max(), (last - rows).max()))

    @property
    def is_dense(self) -> bool:
        return bool(self.factor.nnz > _DENSE_SHARE * self.size**2)

    @property
    def most_entries(self) -> int:
        """An upper bound on the non-zeros of M."""
        return min(int(np.square(np.diff(self.factor.indptr), dtype=float).sum()), self.size**2)

    @cached_property
    def norm_bound(self) -> float:
        """‖A‖₁‖A‖∞, an upper bound on M's largest eigenvalue."""
        magnitudes = np.abs(self.factor.data)
        columns = np.bincount(self.factor.indices, magnitudes)
        return float(columns.max() * np.add.reduceat(magnitudes, self.factor.indptr[:-1]).max())

    def __matmul__(self, vectors: Array) -> Array:
        product: Array = self.factor.T @ (self.factor @ vectors)
        return product

    def projected(self, basis: Array) -> Array:
        """basisᵀ M basis, by way of the factor so that tiny values keep their digits."""
        image: Array = self.factor @ basis
        return image.T @ image

    def dense(self) -> Array:
        if not self.is_dense:
            return np.asarray(self.matrix().toarray())
        factor: Array = self.factor.toarray()
        return factor.T @ factor

    def matrix(self) -> csr_array:
        return csr_array(self.dense() if self.is_dense else self.factor.T @ self.factor)

    def reordered(self, order: Array, place: Array) -> "Cost":
        """Rows and columns in `order`, whose inverse is `place`."""
        rows = self.factor[order]
        return Cost(csr_array((rows.data, place[rows.indices], rows.indptr), shape=self.shape))

    def among(self, rows: Array) -> "Cost":
        """The cost of one connected component."""
        return Cost(block_of(self.factor, rows))
