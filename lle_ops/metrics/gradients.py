"""Where an image has edges, and which way they run, whatever its brightness and contrast."""

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.metrics.cosine import cosine
from anlle.lle_ops.metrics.images import as_planes, bells

_DIRECTIONS = 8
_GRID = 7
# Detail finer than this share of the image's side is taken for noise.
_DETAIL = 1 / 40


def gradients(samples: Array) -> Array:
    """The gradient's strength in 8 directions, pooled at 7 x 7 points; rooted, of length one."""
    grey = as_planes(samples, "gradients").mean(axis=1)
    rows, columns = map(_Axis, grey.shape[1:])
    down, across = rows.slope @ grey @ columns.blur.T, rows.blur @ grey @ columns.slope.T
    strength, turn = np.hypot(down, across), np.arctan2(down, across) * _DIRECTIONS / (2 * np.pi)
    # Rounding in a blank image would otherwise be blown up to unit length.
    strength[strength <= 1e-12 * np.abs(grey).max(axis=(1, 2), keepdims=True)] = 0
    pooled = np.empty((len(grey), _DIRECTIONS, _GRID, _GRID), np.float32)
    peak = strength.max(axis=(1, 2), keepdims=True)
    strength /= np.where(peak > 0, peak, 1)
    for direction in range(_DIRECTIONS):
        apart = np.abs((turn - direction + _DIRECTIONS / 2) % _DIRECTIONS - _DIRECTIONS / 2)
        pooled[:, direction] = rows.pool @ (strength * (1 - apart).clip(min=0)) @ columns.pool.T
    return cosine(np.sqrt(pooled))


class _Axis:
    """The linear maps along one side of an image."""

    def __init__(self, size: int) -> None:
        blur = bells(np.arange(size), size, _DETAIL * size)
        self.blur = blur / blur.sum(axis=1, keepdims=True)
        self.slope = np.gradient(self.blur, axis=0) if size > 1 else np.zeros((1, 1))
        cell = size / _GRID
        self.pool = bells((np.arange(_GRID) + 0.5) * cell - 0.5, size, max(cell / 2, 0.5))
