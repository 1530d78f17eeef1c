"""Keeping a map still: an embedding is only defined up to a rigid motion."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.runner import single_threaded_blas


@dataclass(frozen=True)
class Motion:
    """y ↦ y · rotation + shift. It may mirror, and keeps every distance."""

    rotation: Array
    shift: Array

    @classmethod
    def none(cls, dimension: int) -> Self:
        return cls(np.eye(dimension), np.zeros(dimension))

    @classmethod
    def between(cls, source: Array, target: Array) -> Self:
        """The motion that brings the rows of `source` nearest to those of `target` (Procrustes)."""
        here, there = source.mean(axis=0), target.mean(axis=0)
        with single_threaded_blas():  # On a busy machine, threads lose seconds on this small job.
            left, _, right = np.linalg.svd((source - here).T @ (target - there))
        rotation = left @ right
        return cls(rotation, there - here @ rotation)

    def __call__(self, coordinates: Array) -> Array:
        moved: Array = coordinates @ self.rotation + self.shift
        return moved


def movement(before: Array, after: Array) -> Array:
    """How far each row moved, as a share of the RMS radius that the rows had."""
    radius = np.sqrt(before.var(axis=0).sum())
    shares: Array = np.linalg.norm(after - before, axis=1) / (radius or 1)
    return shares
