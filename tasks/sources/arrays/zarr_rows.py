"""A user's Zarr array or group, read a few rows at a time."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.arrays.axes import Index


@dataclass(frozen=True)
class ZarrRows:
    """A user's Zarr array as lazy rows."""

    path: Path
    array: "zarr.Array[Any]"
    memory: int

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    @property
    def chunks(self) -> tuple[int, ...]:
        return self.array.chunks

    def __getitem__(self, index: Index, /) -> Array:
        if "pickle" in repr((self.array.filters, self.array.compressors)).lower():
            raise InputError(
                f"{self.path} holds pickled objects, which are never loaded because they can run "
                "code. Save it without the Pickle codec."
            )
        if (chunk := math.prod(self.array.chunks) * self.dtype.itemsize) > self.memory:
            raise InputError(
                f"A chunk of {self.path} unpacks to {chunk / 1e6:,.0f} MB, more than "
                f"compute.memory ({self.memory / 1e6:,.0f} MB). Raise that, or use smaller chunks."
            )
        try:
            return np.asarray(self.array[index])
        except Exception as error:  # Each codec fails in a way of its own.
            raise InputError(f"{self.path} has a damaged chunk: {error}") from None


def read_zarr(path: Path, memory: int) -> dict[str, ZarrRows]:
    """The arrays at any depth, by their paths in the group."""
    try:
        root = zarr.open(path, mode="r")
        if isinstance(root, zarr.Array):
            return {path.stem: ZarrRows(path, root, memory)}
        members = sorted(root.members(max_depth=None), key=lambda member: member[0])
    except (ValueError, TypeError, KeyError, OSError) as error:
        raise InputError(f"Cannot read {path} as a Zarr array or group: {error}") from None
    return {
        name: ZarrRows(path / name, member, memory)
        for name, member in members
        if isinstance(member, zarr.Array)
    }
