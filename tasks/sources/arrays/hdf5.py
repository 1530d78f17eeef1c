"""The arrays of an HDF5 file, read a piece at a time and never from any other file."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.arrays.axes import Index
from anlle.tasks.sources.limits import require_room

try:
    import h5py
except ModuleNotFoundError:
    raise InputError(
        "HDF5, .h5ad and MATLAB 7.3 files need h5py. Install anlle with its `hdf5` extra."
    ) from None


@dataclass(frozen=True)
class Hdf5Array:
    """A data set as lazy rows. The file is opened for each read, so that no lock outlives one."""

    path: Path
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunks: tuple[int, ...] | None
    memory: int

    @classmethod
    def of(cls, dataset: Any, memory: int) -> "Hdf5Array":
        path = Path(dataset.file.filename)
        return cls(path, dataset.name, dataset.shape, dataset.dtype, dataset.chunks, memory)

    def __getitem__(self, index: Index, /) -> Array:
        if self._fault:
            raise InputError(f"{self.name!r} in {self.path} {self._fault}")
        wanted = np.broadcast_to(False, self.shape)[index].size
        require_room(self.path, wanted * self.dtype.itemsize, self.memory)
        with opened(self.path) as file:
            return np.asarray(file[self.name][index])

    @cached_property
    def _fault(self) -> str | None:
        """Return why this data set must not be read, or None if it may be.

        Its chunks may be too large, or some were never written, and HDF5 would make up their
        values.
        """
        chunk = math.prod(self.chunks or (0,)) * self.dtype.itemsize
        if chunk > self.memory // 4:
            return (
                f"has chunks of {chunk / 1e6:,.0f} MB, more than a quarter of compute.memory "
                f"({self.memory / 1e6:,.0f} MB). Raise that, or use smaller chunks."
            )
        with opened(self.path) as file:
            stored = file[self.name].id
            if self.chunks:
                counts = (-(-n // each) for n, each in zip(self.shape, self.chunks, strict=True))
                whole = stored.get_num_chunks() >= math.prod(counts)
            else:
                held = min(stored.get_storage_size(), self.path.stat().st_size)
                whole = held >= math.prod(self.shape) * self.dtype.itemsize
        if whole:
            return None
        return f"declares the shape {self.shape}, but holds less. Write all of it, or resize it."


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    try:
        with h5py.File(path, "r") as file:
            yield file
    except InputError:
        raise
    except (OSError, RuntimeError, KeyError, ValueError, TypeError, IndexError) as error:
        raise InputError(
            f"{path} is cut short, damaged, still being written or no HDF5 file: {error}"
        ) from None


def member(group: Any, name: str) -> Any:
    """The group or data set at this path, or None. Every step must lie in this file."""
    for step in name.split("/"):
        link = group.get(step, getlink=True) if isinstance(group, h5py.Group) else None
        if link is None:
            return None
        if not isinstance(link, h5py.HardLink) or is_elsewhere(group := group[step]):
            raise InputError(
                f"{name!r} in {group.file.filename} is a link, or has its values in another file. "
                "Neither is followed: save the values themselves."
            )
    return group


def is_elsewhere(node: Any) -> bool:
    """Whether a data set's values lie in other files.

    Ask this first: even reading the shape of a virtual data set may open those files.
    """
    return isinstance(node, h5py.Dataset) and bool(node.is_virtual or node.external)


def is_array(node: Any) -> bool:
    """Whether this is a data set of numbers or text."""
    if not isinstance(node, h5py.Dataset) or node.shape is None:
        return False
    return node.dtype.kind in "biufc" or h5py.check_string_dtype(node.dtype) is not None


def read_hdf5(path: Path, memory: int) -> tuple[dict[str, Hdf5Array], list[str]]:
    """The arrays at any depth by their paths, and the paths that lead into other files."""
    arrays, elsewhere, names = {}, [], list[str]()
    with opened(path) as file:
        file.visit_links(names.append)
        for name in names:
            link = file.get(name, getlink=True)
            if isinstance(link, h5py.SoftLink):  # What it names is listed in its own right.
                continue
            if isinstance(link, h5py.ExternalLink) or is_elsewhere(node := file[name]):
                elsewhere.append(name)
            elif is_array(node):
                arrays[name] = Hdf5Array.of(node, memory)
    return arrays, elsewhere
