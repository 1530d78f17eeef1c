"""The samples as they are."""

from math import prod

from anlle.lle_ops.blocks.rows import Array


def euclidean(samples: Array) -> Array:
    return samples.reshape(len(samples), prod(samples.shape[1:]))
