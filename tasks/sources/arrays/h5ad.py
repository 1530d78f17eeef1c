"""AnnData's `.h5ad` files: a matrix, and a data frame that describes its rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from anlle.configs import schema
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError, unknown
from anlle.tasks.sources import columns
from anlle.tasks.sources.arrays.axes import axis_in_words, checked_axis, samples_first
from anlle.tasks.sources.arrays.hdf5 import Hdf5Array, is_array, member, opened
from anlle.tasks.sources.arrays.sparse import SparseMatrix
from anlle.tasks.sources.arrays.table import Table
from anlle.tasks.sources.arrays.variables import left_out
from anlle.tasks.sources.base import TEXT, ReadAs
from anlle.tasks.sources.limits import require_few_enough

_COMPRESSED_AXES = {"csr_matrix": 0, "csc_matrix": 1}
# Among cells, `y` is a position.
_LABEL_NAMES = (*(name for name in columns.LABEL_NAMES if name != "y"), "celltype")


@dataclass(frozen=True)
class Frame:
    """The data frame `obs` or `var`, which must have `n` rows."""

    path: Path
    name: str
    group: Any
    n: int
    memory: int

    @property
    def names(self) -> list[str]:
        return [columns.as_text(name) for name in self.group.attrs.get("column-order", ())]

    def categories(self, column: str) -> Any:
        """A categorical column's categories, also where anndata 0.7 kept them; else None."""
        new, old = f"{column}/categories", f"__categories/{column}"
        return member(self.group, new) or member(self.group, old)

    def texts(self, column: str) -> Array:
        node, categories = member(self.group, column), self.categories(column)
        if categories is None:
            texts = self._texts(node)
        else:
            codes = self._values(member(node, "codes") or node)
            texts = np.append(self._texts(categories), "")[codes]  # The code -1 is for none.
        if texts.shape != (self.n,):
            raise InputError(
                f"{self.name}[{column!r}] in {self.path} has {len(texts):,} rows, not {self.n:,}."
            )
        return texts

    def _texts(self, node: Any) -> Array:
        mask = member(node, "mask")
        values = self._values(node if mask is None else member(node, "values"))
        texts = np.array([columns.as_text(value) for value in values.tolist()], TEXT)
        if mask is not None:
            texts[self._values(mask).astype(bool)] = ""
        return texts

    def _values(self, node: Any) -> Array:
        if not is_array(node):
            raise InputError(f"{self.name} in {self.path} has a column of an unknown encoding.")
        return Hdf5Array.of(node, self.memory)[:]


def read_h5ad(path: Path, settings: schema.Source, memory: int) -> Table:
    with opened(path) as file:
        held = ["X"] if member(file, "X") else []
        held += [f"{key}/{name}" for key in ("layers", "obsm") for name in member(file, key) or ()]
        held += ["raw/X"] if member(file, "raw/X") else []
        name = settings.variable or "X"
        if name not in held and settings.variable:
            raise unknown("source.variable", name, held)
        if name not in held:
            raise InputError(
                f"{path} has no matrix X. Choose with source.variable among: "
                f"{', '.join(held) or 'nothing'}."
            )
        matrix = _matrix(member(file, name), path, memory)
        axis = checked_axis(settings.samples_axis, matrix.shape, f"{name!r} in {path}")
        require_few_enough(path, n := matrix.shape[axis])
        key = "var" if axis else "obs"
        if (group := member(file, key)) is None or "_index" not in group.attrs:
            raise InputError(f"{path} has no data frame {key}. Write it with anndata 0.7 or later.")
        frame = Frame(path, key, group, n, memory)
        ids, ids_from, warnings = _ids(frame, settings)
        label, doubts = _label_column(frame, settings)
        labels = None if label is None else columns.label_vector(frame.texts(label), n, str(path))
    notes = (
        f"the array {name!r} (source.variable)",
        axis_in_words(axis, matrix.shape),
        *left_out([other for other in held if other != name]),
    )
    labels_from = "" if label is None else f"{key}[{label!r}] (source.label_column)"
    read_as = ReadAs(ids_from, labels_from, notes=notes)
    return Table(samples_first(matrix, axis), labels, ids, warnings + doubts, read_as)


def _matrix(node: Any, path: Path, memory: int) -> Hdf5Array | SparseMatrix:
    if is_array(node) and node.shape:
        return Hdf5Array.of(node, memory)
    axis = _COMPRESSED_AXES.get(columns.as_text(node.attrs.get("encoding-type")))
    parts = [member(node, name) for name in ("data", "indices", "indptr")]
    if axis is None or not all(is_array(part) and part.ndim == 1 for part in parts):
        raise InputError(f"{node.name!r} in {path} is no dense, CSR or CSC matrix.")
    data, indices, indptr = (Hdf5Array.of(part, memory) for part in parts)
    height, width = map(int, node.attrs["shape"])
    return SparseMatrix(path, data, indices, indptr, (height, width), axis, memory)


def _ids(frame: Frame, settings: schema.Source) -> tuple[Array | None, str, list[str]]:
    """The ids, where they came from, and warnings. AnnData lets an index repeat."""
    column, where = columns.as_text(frame.group.attrs["_index"]), f"the index of {frame.name}"
    wanted = settings.id_column
    # With a label table, the setting may be meant for that.
    if wanted not in (None, column) and (wanted in frame.names or settings.label_table is None):
        column = frame.names[columns.column(frame.names, str(wanted), "source.id_column")]
        where = f"{frame.name}[{column!r}]"
    ids = frame.texts(column)
    if problem := columns.id_problem(ids.tolist(), "row {}".format):
        warning = (
            f"Samples go by their row numbers: in {where} of {frame.path.name}, {problem}. "
            "Choose a column of ids with source.id_column."
        )
        return None, ReadAs().ids, [warning]
    return ids, f"{where} (source.id_column)", []


def _label_column(frame: Frame, settings: schema.Source) -> tuple[str | None, list[str]]:
    names = frame.names
    if not settings.has_own_labels:
        return None, []
    if settings.label_column is not None:
        return names[columns.column(names, settings.label_column, "source.label_column")], []
    if usual := columns.called(names, _LABEL_NAMES):
        return names[usual[0]], []
    likely = [name for name in names if frame.categories(name) is not None]
    if len(likely) > 1:
        return None, [
            f"{frame.path.name} was read without labels: they could be "
            f"{' or '.join(map(repr, likely))}. Choose with source.label_column."
        ]
    return (likely[0] if likely else None), []
