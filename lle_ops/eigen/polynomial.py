"""Polynomial filters that approximate M⁻¹ with sparse products alone.

A polynomial in M needs a degree that grows like 1/σ, for σ the wanted singular values of A. But A's
eigenvalues lie close to the real axis, so p(A) ≈ A⁻¹ needs only about 1/√σ, and p(A) p(A)ᵀ does
the same work with a tenth of the products. The polynomial in M remains for an A that is unruly.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, log, sqrt
from typing import Protocol

import numpy as np
from scipy.linalg import qr
from scipy.sparse import csr_array

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.eigen import kernels
from anlle.lle_ops.eigen.cost import Cost

_ARNOLDI_STEPS = 30
# Each filter aims to shrink the error by e^-_STRENGTH.
_STRENGTH = 3.0
# A filter's gain in one direction is harmless up to the first, and past the second drowns the
# other directions in float32's rounding.
_TAME, _MOST_GAIN = 1.5, 100.0


class Filter(Protocol):
    """A polynomial in the cost matrix that amplifies its smallest eigenvectors."""

    def products(self, eigenvalue: float) -> int:
        """The sparse products that one application takes."""
        ...

    def apply(self, vectors: Array, eigenvalue: float) -> Array:
        """Roughly M⁻¹ vectors (up to 16 of them), for components above about `eigenvalue`."""
        ...

    def mend(self, eigenvalue: float) -> None:
        """The iteration has stalled: see whether the filter is to blame."""


@dataclass(frozen=True)
class _Ellipse:
    """A region of the complex plane: from `left` to `right` on the real axis, `height` above it."""

    left: float
    right: float
    height: float

    @property
    def degree(self) -> int:
        centre, half_width = (self.right + self.left) / 2, (self.right - self.left) / 2
        focus_squared = half_width**2 - self.height**2
        rate = (centre + sqrt(centre**2 - focus_squared)) / (half_width + self.height)
        return ceil(_STRENGTH / log(rate))

    def solve(self, matrices: Sequence[csr_array], target: Array) -> Array:
        """Chebyshev iteration (Manteuffel) for `matrices`, applied in turn."""
        centre = (self.right + self.left) / 2
        eccentricity = (((self.right - self.left) / 2) ** 2 - self.height**2) / centre**2
        current, previous, *buffers = (
            kernels.panel(len(target), target.dtype) for _ in range(2 + len(matrices))
        )
        np.divide(target, centre, out=current)
        momentum, number = 2.0, target.dtype.type
        for _ in range(self.degree):
            product = current
            for matrix, out in zip(matrices, buffers, strict=True):
                kernels.multiply(matrix.indptr, matrix.indices, matrix.data, product, out)
                product = out
            momentum = 1 / (1 - eccentricity * momentum / 4)
            kernels.relax(current, previous, target, product, number(momentum), number(1 / centre))
            current, previous = previous, current
        return current


class InFactor:
    """The filter that is a polynomial p in the factor A of M = AᵀA.

    p(A) p(A)ᵀ, in float32: the iteration around it corrects its errors.
    """

    def __init__(self, cost: Cost) -> None:
        self._factor = cost.entries.astype(np.float32)
        self._transpose = self._factor.T.tocsr()
        ritz = _ritz_values(cost.entries)
        self._right = 1.08 * float(ritz.real.max())
        # Arnoldi is slow to find the top of a flat ellipse, and too low a top is the costly error.
        self._height = max(1.3 * float(ritz.imag.max()), 0.1 * self._right)
        self._fixed: _Ellipse | None = None
        self._unruly = self._damped = np.empty((cost.size, 0), np.float32)

    def products(self, eigenvalue: float) -> int:
        return 2 * self._ellipse(eigenvalue).degree

    def apply(self, vectors: Array, eigenvalue: float) -> Array:
        ellipse, target = self._ellipse(eigenvalue), _as_panel(vectors, self._factor)
        halfway = ellipse.solve([self._transpose], target)
        if self._fixed:
            halfway -= self._damped @ (self._unruly.T @ halfway)
        return ellipse.solve([self._factor], halfway)[:, : vectors.shape[1]]

    def mend(self, eigenvalue: float) -> None:
        """Negative weights can give A a few eigenvalues below zero, where p explodes.

        Arnoldi misses them. They show as singular values of A p(A) far above one, and are damped
        between the filter's two halves, which then have to stay as they are.
        """
        self._fixed = None
        ellipse = self._ellipse(eigenvalue)
        while True:
            gains, directions = self._largest_gains(ellipse)
            if (gains[0] <= _MOST_GAIN and gains[-1] <= _TAME) or ellipse.left >= self._right / 8:
                break
            factor = np.clip(1.1 * log(gains[0], _MOST_GAIN), 1.3, 8)
            ellipse = replace(ellipse, left=min(float(factor) * ellipse.left, self._right / 8))
        self._fixed, self._unruly = ellipse, directions[:, gains > _TAME].astype(np.float32)
        self._damped = self._unruly * (1 - gains[gains > _TAME] ** -2).astype(np.float32)

    def _largest_gains(self, ellipse: _Ellipse) -> tuple[Array, Array]:
        """Singular values and right vectors of A p(A), by a little subspace iteration."""
        factor, transpose = self._factor, self._transpose
        noise = np.random.default_rng(0).standard_normal((factor.shape[0], kernels.LANES))
        with np.errstate(all="ignore"):
            basis = _orthonormal(ellipse.solve([transpose], _as_panel(transpose @ noise, factor)))
            image = _orthonormal(factor @ ellipse.solve([factor], _as_panel(basis, factor)))
            back = ellipse.solve([transpose], _as_panel(transpose @ image, factor))
        if not np.isfinite(back).all():
            return np.full(kernels.LANES, 1e30), np.zeros_like(noise)
        directions, gains, _ = np.linalg.svd(back.astype(np.float64), full_matrices=False)
        return gains, directions

    def _ellipse(self, eigenvalue: float) -> _Ellipse:
        left = float(np.clip(1.5 * sqrt(eigenvalue), 1e-9, self._right / 8))
        return self._fixed or _Ellipse(left, self._right, self._height)


class InMatrix:
    """The filter p(M): slower, but positive definite and well behaved whatever A is."""

    def __init__(self, cost: Cost) -> None:
        self._matrices = cost.chain
        self._right = 1.05 * float(_ritz_values(cost).real.max())

    def products(self, eigenvalue: float) -> int:
        return len(self._matrices) * self._ellipse(eigenvalue).degree

    def apply(self, vectors: Array, eigenvalue: float) -> Array:
        target = _as_panel(vectors, self._matrices[0])
        return self._ellipse(eigenvalue).solve(self._matrices, target)[:, : vectors.shape[1]]

    def mend(self, eigenvalue: float) -> None:
        pass

    def _ellipse(self, eigenvalue: float) -> _Ellipse:
        return _Ellipse(float(np.clip(4 * eigenvalue, 1e-15, self._right / 8)), self._right, 0)


def _orthonormal(vectors: Array) -> Array:
    basis: Array = qr(vectors.astype(np.float64), mode="economic", check_finite=False)[0]
    return basis


def _as_panel(vectors: Array, like: csr_array) -> Array:
    padded = kernels.panel(len(vectors), like.dtype)
    padded[:, : vectors.shape[1]] = vectors
    return padded


def _ritz_values(operator: Cost | csr_array) -> Array:
    """The outline of the spectrum, from a few steps of Arnoldi's method."""
    n = operator.shape[0]
    steps = min(_ARNOLDI_STEPS, n - 2)
    basis, hessenberg = np.empty((steps + 1, n)), np.zeros((steps + 1, steps))
    basis[0] = np.random.default_rng(0).choice([-1, 1], n) / sqrt(n)
    for j in range(steps):
        vector = operator @ basis[j]
        hessenberg[: j + 1, j] = basis[: j + 1] @ vector
        vector -= hessenberg[: j + 1, j] @ basis[: j + 1]
        hessenberg[j + 1, j] = np.linalg.norm(vector)
        basis[j + 1] = vector / max(hessenberg[j + 1, j], 1e-12)
    return np.linalg.eigvals(hessenberg[:-1])
