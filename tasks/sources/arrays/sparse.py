"""Sparse matrices, made dense a batch at a time."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.arrays.axes import Index, Sliceable
from anlle.tasks.sources.limits import require_few_enough, require_room

_NPZ_MEMBERS = (
    *("format", "shape", "data", "_is_array"),
    *("indices", "indptr", "row", "col", "coords", "offsets"),
)


@dataclass(frozen=True)
class SparseMatrix:
    """A matrix in CSR form (`compressed_axis` 0) or CSC form (1), whose arrays may be on disk.

    A slice of the compressed axis reads only its own values. One of the other axis needs them all.
    """

    path: Path
    data: Rows
    indices: Rows
    indptr: Rows
    shape: tuple[int, ...]
    compressed_axis: int
    memory: int

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data.dtype

    def __getitem__(self, index: Index, /) -> Array:
        cuts = index if isinstance(index, tuple) else (index,)
        # Only one axis is ever cut. If neither is, the compressed one is the quicker to read.
        cut = (axis for axis, span in enumerate(cuts) if span != slice(None))
        axis = next(cut, self.compressed_axis)
        span = (*cuts, slice(None))[axis]
        assert isinstance(span, slice)
        if axis == self.compressed_axis:
            start, stop, _ = span.indices(self.shape[axis])
            dense: Array = self._lines(start, stop).toarray()
        else:
            dense = self._across[span].toarray()
        return (dense.T if axis else dense).astype(self.dtype, copy=False)

    @cached_property
    def _across(self) -> Any:
        """The matrix compressed along its other axis, which takes two copies to make."""
        each = self.dtype.itemsize + self.indices.dtype.itemsize
        require_room(self.path, 2 * each * self.data.shape[0] + 8 * sum(self.shape), self.memory)
        return self._lines(0, self.shape[self.compressed_axis]).T.tocsr()

    def _lines(self, start: int, stop: int) -> Any:
        """Rows of a CSR matrix, or columns of a CSC matrix, as the rows of a SciPy array."""
        width = self.shape[1 - self.compressed_axis]
        bounds = self.indptr[start : stop + 1].astype(np.int64)
        # SciPy's compiled code trusts the indices, so they are checked first.
        if len(bounds) != stop - start + 1 or (np.diff(bounds, prepend=0) < 0).any():
            raise _damaged(self.path, "its index pointers do not fit its shape")
        span = slice(int(bounds[0]), int(bounds[-1]))
        data, indices = self.data[span], self.indices[span]
        if not len(data) == len(indices) == span.stop - span.start:
            raise _damaged(self.path, "it declares more values than it holds")
        if len(indices) and not 0 <= indices.min() <= indices.max() < width:
            raise _damaged(self.path, "an index lies outside its shape")
        # SciPy takes neither half precision nor a foreign byte order.
        working = np.float32 if data.dtype == np.float16 else data.dtype.newbyteorder("=")
        pointers = (bounds - bounds[0]).astype(sparse.get_index_dtype(maxval=len(data)))
        arrays = data.astype(working, copy=False), indices, pointers
        return sparse.csr_array(arrays, shape=(stop - start, width))


def read_saved_matrix(path: Path, arrays: dict[str, Array], memory: int) -> dict[str, Sliceable]:
    """The matrix as `data`, beside any other arrays. Its members are taken out of `arrays`."""
    for name in _NPZ_MEMBERS:
        arrays.pop(name, None)
    try:
        with path.open("rb") as file:
            matrix = sparse.load_npz(file)
        if matrix.ndim != 2:
            raise ValueError(f"it has shape {matrix.shape}")
        if matrix.format == "bsr":
            matrix.check_format(full_check=True)
    except (ValueError, TypeError, KeyError, AttributeError, NotImplementedError) as error:
        raise _damaged(path, error) from None
    if matrix.format not in ("csr", "csc"):
        require_few_enough(path, matrix.shape[0])
        require_room(path, 2 * (matrix.dtype.itemsize + 8) * matrix.data.size, memory)
        matrix = matrix.tocsr()
    parts = matrix.data, matrix.indices, matrix.indptr
    axis = int(matrix.format == "csc")
    return {"data": SparseMatrix(path, *parts, matrix.shape, axis, memory), **arrays}


def _damaged(path: Path, reason: object) -> InputError:
    return InputError(f"{path} holds a damaged sparse matrix: {reason}. Save it again.")
