"""Bringing the axis that counts the samples to the front, without reading the array."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.lle_ops.errors import InputError

Index = slice | Array | tuple[slice | Array, ...]


class Sliceable(Rows, Protocol):
    """Rows that can be cut along their other axes too."""

    def __getitem__(self, index: Index, /) -> Array: ...


@dataclass(frozen=True)
class Transposed:
    """`array.transpose(axes)`, read on demand."""

    array: Sliceable
    axes: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape[axis] for axis in self.axes)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    @property
    def chunks(self) -> tuple[int, ...]:
        return tuple(chunks_of(self.array)[axis] for axis in self.axes)

    def __getitem__(self, index: Index, /) -> Array:
        cuts = dict(zip(self.axes, index if isinstance(index, tuple) else (index,), strict=False))
        stored = tuple(cuts.get(axis, slice(None)) for axis in range(len(self.axes)))
        return self.array[stored].transpose(self.axes)


def chunks_of(array: Rows) -> tuple[int, ...]:
    """The shape of the pieces that are stored together."""
    return getattr(array, "chunks", None) or (1,) * len(array.shape)


def checked_axis(axis: int | None, shape: tuple[int, ...], where: object) -> int:
    """`source.samples_axis` as a number from 0. Unset, it is the first axis."""
    if axis is None or not shape:
        return 0
    if not -len(shape) <= axis < len(shape):
        raise InputError(
            f"source.samples_axis is {axis}, but {where} has shape {shape}. "
            f"Choose an axis from 0 to {len(shape) - 1}, or -1 for the last."
        )
    return axis % len(shape)


def samples_first(array: Sliceable, axis: int) -> Sliceable:
    others = (other for other in range(len(array.shape)) if other != axis)
    return Transposed(array, (axis, *others)) if axis else array


def axis_in_words(axis: int, shape: tuple[int, ...]) -> str:
    return f"samples along axis {axis} of {' x '.join(map(str, shape))} (source.samples_axis)"
