"""Two cheap stand-ins for a point, whose distances bound the true ones.

Its *code* rounds each feature to one of 256 levels. Distances between codes are exact sums of
integers, and differ from the true ones by the two rounding errors at most.

Its *short vector* is the code on a few principal axes, with the length of the remainder as one more
coordinate. Distances between short vectors never exceed those between the codes.

A point of few features is its own short vector, and needs no code.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from anlle.lle_ops.blocks.compiled import compiled
from anlle.lle_ops.blocks.rows import Array, computable, slices
from anlle.lle_ops.pca import axes_within, leading_subspace
from anlle.lle_ops.search.tiles import Frame

# Codes are padded to a multiple of this, which one step of their distance takes at once.
CODE_LANES = 64
_TOP_LEVEL = 255
_VALUES_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Coded:
    """A code's level is (x - `low`) / `step`. `centre` is in levels, and `axes` are orthonormal."""

    low: Array
    step: float
    centre: Array
    axes: Array

    @classmethod
    def spanning(cls, low: Array, high: Array, centre: Array, axes: Array) -> Self:
        """Return the coding for features between `low` and `high`.

        All features have the same step, so that distances keep their proportions.
        """
        step = float((high - low).max()) / _TOP_LEVEL
        return cls(low, step, (centre - low) / step, axes)

    def __call__(self, block: Array) -> dict[str, Array]:
        """The rows' `codes`, their rounding `error` in levels, and their `short` vectors."""
        n, n_features = block.shape
        codes = np.zeros((n, n_features + -n_features % CODE_LANES), np.uint8)
        error, short = np.empty(n), np.empty((n, self.axes.shape[1] + 1), np.float32)
        _round(computable(block), self.low, 1 / self.step, codes, error)
        for part in slices(n, _VALUES_AT_ONCE // n_features):
            short[part] = shortened(codes[part, :n_features] - self.centre, self.axes)
        return {"codes": codes, "error": error, "short": short}


@dataclass(frozen=True)
class Whole:
    """Each point whole, in a frame. Its code is empty, and a level is the frame's unit."""

    frame: Frame

    @property
    def step(self) -> float:
        return 1 / self.frame.scale

    def __call__(self, block: Array) -> dict[str, Array]:
        n, short = len(block), self.frame.apply(block, np.float32)[0]
        return {"codes": np.empty((n, 0), np.uint8), "error": np.zeros(n), "short": short}


Sketcher = Coded | Whole


def shortened(centred: Array, axes: Array) -> Array:
    """Return (n, n_axes + 1) short vectors: the rows on `axes`, and the length of the rest."""
    along = centred @ axes
    rest = np.einsum("ij,ij->i", centred, centred) - np.einsum("ij,ij->i", along, along)
    return np.column_stack([along, np.sqrt(rest.clip(min=0))])


def principal_axes(centred: Array, count: int) -> Array:
    """(n_features, count) orthonormal axes, roughly the leading ones. Any give true bounds."""
    sample = centred.astype(np.float32)
    basis = leading_subspace(lambda: [sample], sample[:count].T, steps=1)
    # The bounds hold only if the axes are orthonormal to double precision.
    return np.linalg.qr(axes_within(lambda: [sample], basis, count).astype(float))[0]


@compiled(fastmath={"reassoc", "contract"})
def _round(block: Array, low: Array, per_step: float, codes: Array, error: Array) -> None:
    for i in range(len(block)):
        total = 0.0
        for f in range(block.shape[1]):
            exact = (block[i, f] - low[f]) * per_step
            level = np.rint(min(max(exact, 0.0), _TOP_LEVEL))
            codes[i, f] = np.int32(level)
            total += (exact - level) ** 2
        error[i] = total**0.5
