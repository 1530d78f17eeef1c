"""The quadratic form yᵀMy that an embedding minimises."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, eye_array

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.neighbors.graph import block_of

# Above this share of non-zeros, dense products and factorisations beat sparse ones.
_DENSE_SHARE = 0.05


@dataclass(frozen=True)
class Cost:
    """The cost matrix M = AᵀA, (n, n), with A·1 = 0. For LLE, A = I - W.

    It is held as the `entries` of the square A, which are far fewer than M's.
    """

    entries: csr_array

    @classmethod
    def of_weights(cls, weights: csr_array) -> "Cost":
        return cls(eye_array(weights.shape[0], format="csr") - weights)

    @property
    def chain(self) -> list[csr_array]:
        """The sparse products that, in this order, apply M."""
        return [self.entries, self.entries.T.tocsr()]

    @cached_property
    def trivial(self) -> Array:
        """The unit null vector that stands for putting every sample at one point."""
        return np.full(self.size, self.size**-0.5)

    def deflated(self, vectors: Array) -> Array:
        """`vectors` without their share of the trivial one."""
        rest: Array = vectors - vectors.mean(axis=0, dtype=np.float64)
        return rest

    def as_coordinates(self, vectors: Array) -> Array:
        return vectors

    @property
    def size(self) -> int:
        return int(self.entries.shape[0])

    @property
    def shape(self) -> tuple[int, int]:
        return self.size, self.size

    @property
    def bandwidth(self) -> int:
        """How far from the diagonal the entries reach."""
        starts, rows = self.entries.indptr[:-1], np.arange(self.size)
        first = np.minimum.reduceat(self.entries.indices, starts)
        last = np.maximum.reduceat(self.entries.indices, starts)
        return int(max((rows - first).max(), (last - rows).max()))

    @property
    def is_dense(self) -> bool:
        return bool(self.entries.nnz > _DENSE_SHARE * self.size**2)

    @cached_property
    def norm_bound(self) -> float:
        """‖A‖₁‖A‖∞, an upper bound on M's largest eigenvalue."""
        magnitudes = np.abs(self.entries.data)
        columns = np.bincount(self.entries.indices, magnitudes)
        return float(columns.max() * np.add.reduceat(magnitudes, self.entries.indptr[:-1]).max())

    def __matmul__(self, vectors: Array) -> Array:
        product: Array = self.entries.T @ (self.entries @ vectors)
        return product

    def projected(self, basis: Array) -> Array:
        """basisᵀ M basis, by way of the factor so that tiny values keep their digits."""
        image: Array = self.entries @ basis
        return image.T @ image

    def dense(self) -> Array:
        if not self.is_dense:
            return np.asarray(self.matrix().toarray())
        factor: Array = self.entries.toarray()
        return factor.T @ factor

    def matrix(self) -> csr_array:
        return csr_array(self.dense() if self.is_dense else self.entries.T @ self.entries)

    def reordered(self, order: Array, inverse: Array) -> "Cost":
        """Rows and columns in `order`; `inverse` is the permutation that undoes it."""
        rows = self.entries[order]
        moved = csr_array((rows.data, inverse[rows.indices], rows.indptr), shape=self.shape)
        return self._of_rows(moved, order)

    def among(self, rows: Array) -> "Cost":
        """The cost of one connected component."""
        return self._of_rows(block_of(self.entries, rows), rows)

    def _of_rows(self, entries: csr_array, rows: Array) -> "Cost":
        return replace(self, entries=entries)


@dataclass(frozen=True)
class Assembled(Cost):
    """A cost matrix with no square factor, so that `entries` are those of M itself.

    With a `mass` m, the problem is L y = λ diag(m) y in its symmetric form: M = L / √(m mᵀ), whose
    eigenvectors are √m · y.
    """

    mass: Array

    @property
    def chain(self) -> list[csr_array]:
        return [self.entries]

    @cached_property
    def trivial(self) -> Array:
        unit: Array = np.sqrt(self.mass / self.mass.sum())
        return unit

    def deflated(self, vectors: Array) -> Array:
        rest: Array = vectors - np.outer(self.trivial, self.trivial @ vectors)
        return rest

    def as_coordinates(self, vectors: Array) -> Array:
        coordinates: Array = vectors / np.sqrt(self.mass / self.mass.mean())[:, None]
        return coordinates

    @cached_property
    def norm_bound(self) -> float:
        return float(abs(self.entries).sum(axis=1).max())

    def __matmul__(self, vectors: Array) -> Array:
        product: Array = self.entries @ vectors
        return product

    def projected(self, basis: Array) -> Array:
        product: Array = basis.T @ (self @ basis)
        return product

    def dense(self) -> Array:
        return np.asarray(self.entries.toarray())

    def matrix(self) -> csr_array:
        return self.entries

    def _of_rows(self, entries: csr_array, rows: Array) -> "Cost":
        return Assembled(entries, self.mass[rows])
