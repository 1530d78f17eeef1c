"""MATLAB files up to version 7, and the ways in which they lay out samples."""

import math
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io, sparse

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.columns import as_text
from anlle.tasks.sources.limits import require_room

_BYTES = {"logical": 1, "char": 4, "cell": 8, "sparse": 8, "single": 4, "double": 8} | {
    f"{sign}int{bits}": bits // 8 for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_BROKEN = (io.matlab.MatReadError, ValueError, TypeError, IndexError, OSError, zlib.error)


def read_mat(path: Path, memory: int) -> dict[str, Array]:
    """The numeric and text variables. Structs and objects are passed over."""
    try:
        with path.open("rb") as file:
            sizes = {
                name: math.prod(map(int, shape)) * _BYTES[kind]
                for name, shape, kind in io.whosmat(file)
                if kind in _BYTES and not name.startswith("__")
            }
            require_room(path, sum(sizes.values()), memory)
            loaded = io.loadmat(file, variable_names=list(sizes), spmatrix=False)
    except InputError:
        raise
    except NotImplementedError:
        raise InputError(
            f"{path} is a MATLAB 7.3 (HDF5) file, which cannot be read. "
            "Save it again in MATLAB with save(..., '-v7')."
        ) from None
    except _BROKEN as error:
        raise InputError(f"{path} is cut short, damaged or no MATLAB file: {error}") from None
    arrays = {name: _plain(loaded[name]) for name in sizes}
    return {name: array for name, array in arrays.items() if array is not None}


def is_by_class(shape: tuple[int, ...]) -> bool:
    """Whether this looks like Roweis's (features, samples, classes), and not like images."""
    return len(shape) == 3 and 4 * shape[2] <= min(shape[:2])


def samples_first(samples: Array, labels: Array | None) -> Array:
    """MATLAB code often counts samples along the last axis. The labels' length tells."""
    if samples.ndim < 2:
        return samples
    if labels is None:
        last = samples.ndim > 2 and samples.shape[0] == samples.shape[1] != samples.shape[2]
    else:
        last = samples.shape[0] not in labels.shape and samples.shape[-1] in labels.shape
    return np.moveaxis(samples, -1, 0) if last else samples


def _plain(value: Any) -> Array | None:
    array: Array = value.toarray() if sparse.issparse(value) else value
    if array.dtype != object:
        return array
    cells = array.ravel().tolist()
    if not all(isinstance(cell, np.ndarray) and cell.size <= 1 for cell in cells):
        return None
    texts = [as_text(cell.item()) if cell.size else "" for cell in cells]
    return np.array(texts, str).reshape(array.shape)
