"""Which way the samples lie in a MATLAB array, where the last axis often counts them."""

import numpy as np

from anlle.lle_ops.blocks.rows import Rows
from anlle.tasks.sources.arrays.axes import Sliceable

_CHANNELS = (1, 3, 4)
# A picture's longer side is seldom more than this many times its shorter side.
_ASPECT = 2
# In a picture, neighbouring columns differ by less than this share of what distant ones do.
_SMOOTH = 0.7


def is_by_class(array: Sliceable) -> bool:
    """Whether this looks like Roweis's (features, samples, classes), and not a few pictures."""
    shape = array.shape
    if len(shape) != 3 or not 0 < 4 * shape[2] <= min(shape[:2]):
        return False
    if max(shape[:2]) > _ASPECT * min(shape[:2]) or array.dtype.kind not in "biuf":
        return True
    page = array[:256, :256, :1][..., 0].astype(float)
    distant = np.roll(page, page.shape[1] // 2, axis=1)
    return not np.abs(np.diff(page)).mean() < _SMOOTH * np.abs(page - distant).mean()


def guess_axis(shape: tuple[int, ...], labels: Rows | None) -> tuple[int, bool]:
    """The axis that counts the samples, and whether the other end is about as likely."""
    last = len(shape) - 1
    if last < 1:
        return 0, False
    if labels is not None:
        fits_first, fits_last = shape[0] in labels.shape, shape[-1] in labels.shape
        if last == 1 or not (fits_first and fits_last):
            return (last if fits_last and not fits_first else 0), False
    if last == 1:
        return 0, shape[0] < shape[1]
    if shape[0] == shape[1] != shape[2]:
        return last, False
    if last > 2:
        has_channels = shape[2] in _CHANNELS and (shape[3] not in _CHANNELS or shape[1] > 4)
        return (last if has_channels else 0), False
    # Square pictures, or a first axis too long for a picture's side, were written from NumPy.
    if shape[0] != shape[1] == shape[2] or shape[0] > _ASPECT * max(shape[1:]):
        return 0, False
    return last, shape[2] <= _ASPECT * max(shape[:2])
