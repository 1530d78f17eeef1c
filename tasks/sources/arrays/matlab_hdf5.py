"""MATLAB 7.3 files: HDF5, with every array's axes reversed and its class in an attribute."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.sources.arrays.axes import Sliceable, Transposed
from anlle.tasks.sources.arrays.hdf5 import Hdf5Array, is_array, is_elsewhere, member, opened
from anlle.tasks.sources.arrays.sparse import SparseMatrix
from anlle.tasks.sources.columns import as_text

_LONGEST_LABEL = 1 << 16
_NUMBER_CLASS = re.compile(r"logical|single|double|u?int(8|16|32|64)")


def read_mat_hdf5(path: Path, memory: int) -> dict[str, Sliceable]:
    """The variables that `read_mat` would give. Those of numbers stay on disk."""
    with opened(path) as file:
        found = {name: _variable(member(file, name), path, memory) for name in file}
    return {name: array for name, array in found.items() if array is not None}


def _variable(node: Any, path: Path, memory: int) -> Sliceable | None:
    kind = _class_of(node)
    if "MATLAB_sparse" in node.attrs:
        return _sparse(node, path, memory)
    if node.attrs.get("MATLAB_empty"):
        return None
    if kind == "cell" and hasattr(node, "shape"):
        return _cells(node.file, Hdf5Array.of(node, memory)[:].T)
    if kind == "char" and is_array(node):
        return np.array([_text(row) for row in Hdf5Array.of(node, memory)[:].T], str)
    if _NUMBER_CLASS.fullmatch(kind) and is_array(node):
        return Transposed(Hdf5Array.of(node, memory), tuple(reversed(range(node.ndim))))
    return None


def _sparse(group: Any, path: Path, memory: int) -> SparseMatrix | None:
    nodes = [member(group, name) for name in ("data", "ir", "jc")]
    if not all(map(is_array, nodes)):
        return None
    data, rows, pointers = (Hdf5Array.of(node, memory) for node in nodes)
    shape = int(group.attrs["MATLAB_sparse"]), pointers.shape[0] - 1
    return SparseMatrix(path, data, rows, pointers, shape, 1, memory)


def _cells(file: Any, references: Array) -> Array | None:
    """A cell array as text, if each cell holds one number or one line."""
    texts = []
    for reference in references.flat:
        cell = file[reference]
        if is_elsewhere(cell) or not is_array(cell):
            return None
        if max(cell.size, *(cell.chunks or (1,))) > _LONGEST_LABEL:
            return None
        if cell.attrs.get("MATLAB_empty"):
            texts.append("")
        elif _class_of(cell) == "char" and cell.shape[-1] == 1:
            texts.append(as_text(_text(cell[()])))
        elif cell.size == 1:
            texts.append(as_text(cell[()].item()))
        else:
            return None
    return np.array(texts, str).reshape(references.shape)


def _class_of(node: Any) -> str:
    return as_text(node.attrs.get("MATLAB_class"))


def _text(codes: Array) -> str:
    return codes.astype("<u2").tobytes().decode("utf-16-le", "replace")
