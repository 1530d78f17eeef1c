"""What the metrics of images share."""

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError


def as_planes(samples: Array, metric: str) -> Array:
    """(n, channels, height, width) in float64."""
    if samples.ndim not in (3, 4):
        raise InputError(
            f"The {metric!r} metric needs images, but the samples are rows of {samples.shape[1]} "
            "numbers. Give them the shape (height, width), or use 'euclidean' or 'cosine'."
        )
    planes = samples[:, None] if samples.ndim == 3 else np.moveaxis(samples, -1, 1)
    return planes.astype(np.float64, order="C")


def bells(centres: Array, size: int, sigma: float) -> Array:
    """(n_centres, size): a Gaussian over the pixels of one axis, around each centre."""
    curves: Array = np.exp(-((centres[:, None] - np.arange(size)) ** 2) / (2 * sigma**2))
    return curves
