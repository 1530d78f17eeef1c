"""Reading stored samples as the grey pictures that are compared."""

from dataclasses import dataclass
from math import prod

import cv2
import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.tasks.copies.picture import Picture
from anlle.tasks.sources.pictures import ROW_BYTES, compressed


@dataclass(frozen=True)
class StoredPictures:
    """Each of the `rows` holds an image of this `shape`, or a JPEG file if that is None."""

    rows: Rows
    shape: tuple[int, ...] | None

    def __getitem__(self, numbers: Array) -> list[Picture]:
        if self.shape is None:
            return list(map(_of_jpeg, self.rows[numbers]))
        return [picture_of(row.reshape(self.shape)) for row in self.rows[numbers]]


def picture_of(image: Array) -> Picture:
    """Return the picture of one sample, which depends on no other sample."""
    if image.dtype != np.uint8:
        levels = image.astype(float) - float(image.min())
        image = np.rint(255 * levels / (levels.max() or 1)).astype(np.uint8)
    if prod(image.shape) > ROW_BYTES:
        # A store may have only this JPEG file, and the verdict must be the same either way.
        return _of_jpeg(compressed(image[None])[0])
    if image.shape[2:] in ((3,), (4,)):
        return Picture(cv2.cvtColor(image[..., :3], cv2.COLOR_RGB2GRAY))
    return Picture(image.reshape(image.shape[:2]))


def _of_jpeg(row: Array) -> Picture:
    return Picture(np.asarray(cv2.imdecode(row, cv2.IMREAD_REDUCED_GRAYSCALE_2)))
