"""The compressed pictures that the store keeps of photographs, in place of their pixels.

They are a family like any other: each row is a JPEG file, padded with zeros. The built-in model
reads them, so what `anlle explain` shows is what the model saw.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from math import prod
from typing import Any

import numpy as np

from anlle.configs.schema import BUILTIN, PIXELS, Config
from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.lle_ops.errors import InputError

SHAPE = (224, 224, 3)
ROW_BYTES = 20_480
_QUALITIES = (95, 90, 85, 80, 70, 50, 25, 1)
# How far resampling or noise may carry values past black or white, as a share of the range.
_OVERSHOOT = 0.25


def picture_family(sample_family: str) -> str:
    return f"pictures-v1-{sample_family}"


def reads_files(config: Config, *, are_files: bool) -> bool:
    """Whether the model is given each file as it is, and not the sample that was read from it."""
    source = config.source
    return are_files and config.features.has_named_model and not (source.size or source.color)


def keeps_pixels(config: Config, shape: Sequence[int], *, are_files: bool) -> bool:
    """Whether samples of this shape are stored as they are. Otherwise a picture of each is."""
    model = config.model_for(shape)
    is_spared = model == BUILTIN or reads_files(config, are_files=are_files)
    is_smaller = prod(shape) > ROW_BYTES
    return model == PIXELS or bool(config.source.keep_pixels) or not (is_spared and is_smaller)


def are_images(shape: Sequence[int]) -> bool:
    """Whether samples of this shape are (height, width), or have one, three or four channels."""
    return len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4))


def require_images(shape: Sequence[int]) -> None:
    if are_images(shape):
        return
    found = f"rows of {shape[0]} numbers" if len(shape) == 1 else f"of shape {tuple(shape)}"
    raise InputError(
        "features.model needs images, each (height, width) or (height, width, 3), but the samples "
        f"are {found}. Reshape them if they are images; otherwise unset features.model."
    )


def as_rgb(image: Array) -> Array:
    """(height, width, 3) uint8, for an image of any dtype. What is transparent becomes white."""
    if image.dtype != np.uint8:
        image = np.rint(np.clip(image * np.float32(255 / _white(image)), 0, 255)).astype(np.uint8)
    if image.shape[2:] == (4,):
        opacity = image[..., 3:] / np.float32(255)
        image = np.rint(image[..., :3] * opacity + 255 * (1 - opacity)).astype(np.uint8)
    return np.broadcast_to(np.atleast_3d(image), (*image.shape[:2], 3))


def compressed(images: Array) -> Array:
    """(n, ROW_BYTES) uint8: each image stretched to a square, at the best quality that fits."""
    from PIL import Image

    rows = np.zeros((len(images), ROW_BYTES), np.uint8)
    for row, image in zip(rows, images, strict=True):
        square = Image.fromarray(as_rgb(image)).resize(SHAPE[:2], Image.Resampling.BICUBIC)
        for quality in _QUALITIES:
            square.save(file := BytesIO(), "JPEG", quality=quality)
            if file.tell() <= ROW_BYTES:
                break
        row[: file.tell()] = np.frombuffer(file.getvalue(), np.uint8)
    return rows


def decompressed(rows: Array) -> Array:
    """(n, height, width, 3) uint8, for rows that hold JPEG files of one size."""
    from PIL import Image

    return np.array([Image.open(BytesIO(row.tobytes()), formats=["JPEG"]) for row in rows])


@dataclass(frozen=True)
class PictureRows:
    """The flattened pixels of stored pictures, which are decompressed as they are read."""

    stored: Rows
    picture_shape: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stored.shape[0], prod(self.picture_shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint8)

    def __getitem__(self, rows: slice | Array, /) -> Array:
        return decompressed(self.stored[rows]).reshape(-1, self.shape[1])


def _white(image: Array) -> int:
    """The value of white, judged from this image alone, since its vector must never change."""
    if image.dtype.name == "uint16":
        return int(np.iinfo(image.dtype).max)
    low, high = float(image.min()), float(image.max())
    white = 1 if high < 2 else 255
    if low < -_OVERSHOOT * white or high > (1 + _OVERSHOOT) * white:
        raise InputError(
            f"A model needs pixels from 0 to 1 or from 0 to 255, but an image runs from {low:g} to "
            f"{high:g}. Set source.range to the array's values of black and white, or compare "
            "its values as they are: --set features.model=pixels."
        )
    return white
