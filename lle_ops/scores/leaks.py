"""Leaks: copies that lie in more than one part, such as both training and test."""

import numpy as np

from anlle.lle_ops.blocks.rows import Array


def spans_parts(group: Array, part: Array) -> Array:
    """For each input, whether its duplicate group lies in two parts. -1 is no group, or no part."""
    known = (group >= 0) & (part >= 0)
    once_per_part = np.unique(np.column_stack([group, part])[known], axis=0)[:, 0]
    return np.isin(group, np.flatnonzero(np.bincount(once_per_part) > 1))
