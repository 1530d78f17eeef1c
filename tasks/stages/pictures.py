"""Samples as pictures that a screen can show."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.store.groups import as_bytes
from anlle.tasks.sources.pictures import PictureRows, are_images
from anlle.tasks.stages.ingest import IngestView

_PROBE_VALUES = 1 << 22
_PROBE_IMAGES = 256
# Bytes that never pass this are on a scale of their own, such as the digits' 0 to 16.
_DIM_BYTES = 64


@dataclass(frozen=True)
class Pictures:
    """`black` and `white` hold for a whole collection, so that its pictures can be compared."""

    values_of: Callable[[Array], Rows]
    shape: tuple[int, ...]
    black: float
    white: float

    @classmethod
    def of_samples(cls, ingest: IngestView) -> Self | None:
        """The samples as pictures, or None if they are not images."""
        shape = tuple(ingest.shape)
        if not are_images(shape):
            return None
        if ingest.pictures:
            stored, size = ingest.pictures
            return cls(
                lambda hashes: PictureRows(stored.rows(as_bytes(hashes)), size), size, 0, 255
            )
        # Rows are in hash order, so the first are a random sample.
        count = min(max(_PROBE_VALUES // int(np.prod(shape)), 4), _PROBE_IMAGES)
        probe = ingest.points_of(ingest.hashes[:count])[:]
        if probe.dtype == np.uint8:
            return cls(
                ingest.points_of, shape, 0, float(probe.max()) if probe.max() <= _DIM_BYTES else 255
            )
        lows, highs = probe.min(axis=1).astype(float), probe.max(axis=1).astype(float)
        return cls(
            ingest.points_of, shape, float(np.quantile(lows, 0.05)), float(np.quantile(highs, 0.95))
        )

    def of(self, hashes: Array) -> Array:
        return self.shown(self.values_of(hashes)[:] if len(hashes) else np.empty(0))

    def shown(self, values: Array) -> Array:
        return shown(values, self.shape, self.black, self.white)


def shown(values: Array, shape: tuple[int, ...], black: float, white: float) -> Array:
    """(n, height, width[, 3]) uint8, for rows of the values of samples of this shape."""
    images = values.reshape(-1, *shape)
    if len(shape) == 3:
        images = images[..., 0] if shape[2] == 1 else images[..., :3]
    if images.dtype == np.uint8 and (black, white) == (0, 255):
        return images
    levels = (images.astype(float) - black) / (white - black or 1)
    return np.asarray(np.rint(255 * levels.clip(0, 1)).astype(np.uint8))
