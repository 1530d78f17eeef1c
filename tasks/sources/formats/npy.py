"""NumPy's own files. Nothing in them is ever unpickled."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.limits import require_room

_BROKEN = (ValueError, EOFError, OSError, OverflowError, MemoryError, TokenError)
_BROKEN_ARCHIVE = (*_BROKEN, BadZipFile, RuntimeError, zlib.error)


@dataclass(frozen=True)
class NpyRows:
    """A `.npy` file as lazy rows.

    The file is mapped anew for each read, so that pages already read do not count as memory.
    """

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, index: slice | Array | tuple[slice | Array, ...], /) -> Array:
        return np.array(map_npy(self.path)[index])


def map_npy(path: Path) -> Array:
    try:
        mapped: Array = np.lib.format.open_memmap(path, mode="r")
    except _BROKEN as error:
        raise _unreadable(path, error) from None
    return mapped


def read_npz(path: Path, memory: int) -> dict[str, Array]:
    try:
        with ZipFile(path) as listing:
            members = listing.infolist()
        # Packed in one of NumPy's two ways, a member yields no more bytes than it declares.
        if any(each.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for each in members):
            raise InputError(f"{path} was not packed by NumPy. Save it with np.savez_compressed.")
        require_room(path, sum(member.file_size for member in members), memory)
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            loaded: dict[str, object] = dict(archive)
    except InputError:
        raise
    except _BROKEN_ARCHIVE as error:
        raise _unreadable(path, error) from None
    return {name: array for name, array in loaded.items() if isinstance(array, np.ndarray)}


def is_saved_matrix(arrays: dict[str, Array]) -> bool:
    """Whether these are the members that `scipy.sparse.save_npz` writes."""
    positions = {"indptr", "row", "coords", "offsets"}
    return {"format", "shape", "data"} <= arrays.keys() and not positions.isdisjoint(arrays)


def _unreadable(path: Path, error: Exception) -> InputError:
    if "Python objects" in str(error) or "allow_pickle" in str(error):
        return InputError(
            f"{path} holds pickled objects, which are never loaded because they can run code. "
            "Save numbers with .astype(float) and text with .astype(str)."
        )
    return InputError(f"{path} is cut short, damaged or no NumPy file: {error}")
