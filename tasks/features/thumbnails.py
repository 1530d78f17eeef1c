"""Small JPEGs that stand in for the pixels under `source.keep_pixels = false`.

They are a family like any other, with a row of bytes for each sample.
"""

from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows

SHAPE = (96, 96, 3)
_ROW_BYTES = 4_096
_QUALITIES = (85, 75, 60, 40, 20, 1)


def thumbnail_family(sample_family: str) -> str:
    return f"thumbnails-v1-{sample_family}"


def as_thumbnails(pictures: Array) -> Array:
    """(n, 4096) bytes for uint8 pictures, each at the best quality that fits."""
    from PIL import Image

    rows = np.zeros((len(pictures), _ROW_BYTES), np.uint8)
    for row, picture in zip(rows, pictures, strict=True):
        image = Image.fromarray(picture).convert("RGB").resize(SHAPE[:2], reducing_gap=2)
        for quality in _QUALITIES:
            image.save(file := BytesIO(), "JPEG", quality=quality)
            if file.tell() <= _ROW_BYTES:
                break
        row[: file.tell()] = np.frombuffer(file.getvalue(), np.uint8)
    return rows


@dataclass(frozen=True)
class ThumbnailRows:
    """The pixels of stored thumbnails, flattened."""

    stored: Rows

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stored.shape[0], int(np.prod(SHAPE))

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint8)

    def __getitem__(self, rows: slice | Array, /) -> Array:
        from PIL import Image

        files = (BytesIO(row.tobytes()) for row in self.stored[rows])
        return np.array([np.asarray(Image.open(file, formats=["JPEG"])).ravel() for file in files])
