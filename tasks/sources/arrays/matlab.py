"""The variables of a MATLAB file."""

import math
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io, sparse

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.arrays.axes import Sliceable
from anlle.tasks.sources.columns import as_text
from anlle.tasks.sources.limits import require_room

_NUMBER_BYTES = {"logical": 1, "single": 4, "double": 8} | {
    f"{sign}int{bits}": bits // 8 for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_BYTES = _NUMBER_BYTES | {"char": 4, "cell": 8, "sparse": 8}
_BROKEN = (io.matlab.MatReadError, ValueError, TypeError, IndexError, OSError, zlib.error)


def read_mat(path: Path, memory: int) -> dict[str, Sliceable]:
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
    except NotImplementedError:  # SciPy's answer to version 7.3.
        from anlle.tasks.sources.arrays.matlab_hdf5 import read_mat_hdf5

        return read_mat_hdf5(path, memory)
    except _BROKEN as error:
        raise InputError(f"{path} is cut short, damaged or no MATLAB file: {error}") from None
    arrays = {name: _plain(loaded[name]) for name in sizes}
    return {name: array for name, array in arrays.items() if array is not None}


def _plain(value: Any) -> Array | None:
    array: Array = value.toarray() if sparse.issparse(value) else value
    if array.dtype != object:
        return array
    cells = array.ravel().tolist()
    if not all(isinstance(cell, np.ndarray) and cell.size <= 1 for cell in cells):
        return None
    texts = [as_text(cell.item()) if cell.size else "" for cell in cells]
    return np.array(texts, str).reshape(array.shape)
