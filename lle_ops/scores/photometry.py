"""Measures of a picture's sharpness and exposure, all read from histograms of whole numbers."""

import numpy as np

from anlle.lle_ops.blocks.compiled import compiled
from anlle.lle_ops.blocks.rows import Array

# Sharpness compares how the grey level bends across 1 pixel with how it bends across this many, or
# across a fifth of a small picture. Below the shortest, the two steps are too alike to compare.
_LONG_STEP, _SHORTEST_LONG_STEP = 8, 3
# Only the strongest edges count, so that a sharp flower before a soft background is sharp.
_STRONGEST = 0.9998
# Rounding to whole grey levels bends even a smooth picture by about this much.
_ROUNDING = 2.0
# A direction whose strongest bend is no more than this has no edge to judge, as along stripes.
_FAINTEST_EDGE = 4


def measured(pictures: Array) -> Array:
    """Return (n, 4) float32 measures of (n, height, width[, 3]) uint8 pictures.

    The columns are those of `spoilt.MEASURES`: the sharpness, which is NaN without edges; how far
    the lightest parts are from black; how far the darkest are from white; and the range of grey.
    """
    channels = np.ascontiguousarray(pictures.reshape(*pictures.shape[:3], -1))
    measures = np.empty((len(pictures), 4), np.float32)
    _measure(channels, measures)
    return measures


@compiled()
def _measure(pictures: Array, measures: Array) -> None:
    n_pictures, height, width, n_channels = pictures.shape
    grey = np.empty((height, width), np.int16)
    greys, peaks, bends = np.empty(256, np.int32), np.empty(256, np.int32), np.empty(511, np.int32)
    n_pixels = height * width
    for number in range(n_pictures):
        greys[:], peaks[:] = 0, 0
        for y in range(height):
            for x in range(width):
                level = peak = np.int64(pictures[number, y, x, 0])
                if n_channels == 3:
                    green = np.int64(pictures[number, y, x, 1])
                    blue = np.int64(pictures[number, y, x, 2])
                    peak = max(level, green, blue)
                    level = (77 * level + 150 * green + 29 * blue + 128) >> 8  # ITU-R BT.601
                grey[y, x] = level
                greys[level] += 1
                peaks[peak] += 1
        measures[number, 0] = _sharpness(grey, bends)
        measures[number, 1] = _quantile(peaks, n_pixels, 0.99)
        measures[number, 2] = 255 - _quantile(greys, n_pixels, 0.01)
        measures[number, 3] = _quantile(greys, n_pixels, 0.995) - _quantile(greys, n_pixels, 0.005)


@compiled()
def _sharpness(grey: Array, counts: Array) -> float:
    """The least sharpness of four directions, since a moving camera blurs only one of them."""
    least, step = np.inf, min(_LONG_STEP, min(grey.shape) // 5)
    if step >= _SHORTEST_LONG_STEP:
        for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
            long = _strongest_bend(grey, step * down, step * right, counts)
            if long > _FAINTEST_EDGE:
                short = _strongest_bend(grey, down, right, counts)
                least = min(least, max(short - _ROUNDING, 0) / long)
    return least if least < np.inf else np.nan


@compiled()
def _strongest_bend(grey: Array, down: int, right: int, counts: Array) -> int:
    """A high quantile of the absolute second difference at this step."""
    height, width = grey.shape[0] - 2 * down, grey.shape[1] - 2 * abs(right)
    counts[:] = 0
    for y in range(height):
        before, middle = grey[y, abs(right) - right :], grey[y + down, abs(right) :]
        after = grey[y + 2 * down, abs(right) + right :]
        for x in range(width):
            counts[np.uint64(abs(before[x] - 2 * middle[x] + after[x]))] += 1
    return int(_quantile(counts, height * width, _STRONGEST))


@compiled()
def _quantile(counts: Array, total: int, share: float) -> int:
    """The least value that this share of a histogram's entries do not exceed."""
    value, seen = 0, counts[0]
    while seen < share * total:
        value += 1
        seen += counts[value]
    return value
