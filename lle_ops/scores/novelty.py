"""How unlike a collection its new samples are."""

import numpy as np

from anlle.lle_ops.blocks.rows import Array


def usual_distance(nearest: Array) -> float:
    """The unit of novelty, from each sample's distance to its nearest."""
    return float(np.median(nearest))


def novelty(distances: Array, usual: float) -> Array:
    """Each new sample's distance to the nearest known one, in units of the `usual_distance`.

    It is 0 for a known sample, and about 1 for more of the same.
    """
    return distances / usual
