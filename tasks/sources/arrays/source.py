"""Sources that are one array, with a sample in each row."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from anlle.configs import schema
from anlle.configs.schema import Config
from anlle.lle_ops.blocks.rows import Rows, slices
from anlle.lle_ops.blocks.samples import HASH
from anlle.lle_ops.errors import InputError
from anlle.store.keys import digest
from anlle.tasks.sources.arrays.axes import (
    Sliceable,
    axis_in_words,
    checked_axis,
    chunks_of,
    samples_first,
)
from anlle.tasks.sources.arrays.idx import labels_beside, read_idx
from anlle.tasks.sources.arrays.matlab_layout import guess_axis, is_by_class
from anlle.tasks.sources.arrays.table import Table
from anlle.tasks.sources.arrays.variables import Variables, left_out
from anlle.tasks.sources.base import (
    TEXT,
    Fetched,
    NoFilesError,
    ReadAs,
    SampleSink,
    Scan,
    Source,
    stamp,
    without_image_files,
)
from anlle.tasks.sources.columns import label_vector
from anlle.tasks.sources.formats.npy import NpyRows, is_saved_matrix, map_npy, read_npz
from anlle.tasks.sources.labels.source import labels_stamp, relabelled
from anlle.tasks.sources.limits import require_few_enough, require_room
from anlle.tasks.sources.pictures import are_images


@dataclass(frozen=True)
class ArraySource:
    """A source with an input in each row of an array, which `load` opens when it is scanned.

    With `settings`, `source.labels` replaces the array's own labels.
    """

    name: str
    version: object
    load: Callable[[], Table]
    settings: schema.Source | None = None

    def fingerprint(self) -> object:
        return [self.version, labels_stamp(self.settings) if self.settings else None]

    def read_files(self, ids: Collection[str]) -> Iterator[tuple[str, Fetched]]:
        raise NoFilesError.of(self.name)

    def scan(self, sink: SampleSink) -> Scan:
        table = self.load()
        samples = table.samples
        self._check(samples)
        n, *shape = samples.shape
        ids = np.arange(n) if table.ids is None else table.ids
        labels = np.full(n, "") if table.labels is None else table.labels
        settings = self.settings
        idle = without_image_files(settings, are_images=are_images(shape)) if settings else []
        hashes, warnings = np.empty(n, HASH), table.warnings + idle
        scan = Scan(
            ids.astype(TEXT), labels.astype(TEXT), hashes, warnings=warnings, read_as=table.read_as
        )
        # A fault in the labels shows before the samples are read.
        scan = relabelled(scan, self.settings) if self.settings else scan
        sink.begin(tuple(shape), samples.dtype)
        for span in slices(n, _batch_rows(samples, sink.budget.memory)):
            hashes[span] = sink.add(samples[span], partial(self._describe, span.start))
            sink.progress(span.stop, n)
        return scan

    def _check(self, samples: Rows) -> None:
        if not 2 <= len(samples.shape) <= 4 or 0 in samples.shape[1:]:
            raise InputError(
                f"{self.name} has shape {samples.shape}. Expected (samples, features), or "
                "(samples, height, width) with or without channels."
            )
        if samples.dtype.kind not in "biuf":
            raise InputError(f"{self.name} holds {samples.dtype} values, not real numbers.")
        require_few_enough(self.name, samples.shape[0])

    def _describe(self, first: int, row: int) -> str:
        return f"Row {first + row} of {self.name}"


def open_npy(path: Path, config: Config) -> Source:
    def load() -> Table:
        mapped = map_npy(path)
        return _lone_table(NpyRows(path, mapped.shape, mapped.dtype), path, config.source)

    return ArraySource(str(path), stamp(path), load, config.source)


def open_npz(path: Path, config: Config) -> Source:
    def load() -> Table:
        arrays, memory = read_npz(path, config.compute.memory), config.compute.memory
        variables = Variables(path, arrays, config.source)
        if is_saved_matrix(arrays):
            from anlle.tasks.sources.arrays.sparse import read_saved_matrix

            variables = replace(variables, arrays=read_saved_matrix(path, arrays, memory))
        return _table(variables, variables.samples())

    return ArraySource(str(path), stamp(path), load, config.source)


def open_mat(path: Path, config: Config) -> Source:
    def load() -> Table:
        from anlle.tasks.sources.arrays.matlab import read_mat

        variables = Variables(path, read_mat(path, config.compute.memory), config.source)
        if config.source.samples_axis is not None:
            return _table(variables, variables.samples())
        return _matlab_table(variables, variables.samples(), config.compute.memory)

    return ArraySource(str(path), stamp(path), load, config.source)


def open_hdf5(path: Path, config: Config) -> Source:
    def load() -> Table:
        from anlle.tasks.sources.arrays.hdf5 import read_hdf5

        arrays, elsewhere = read_hdf5(path, config.compute.memory)
        variables = Variables(path, arrays, config.source)
        unread = f"{path.name} points into other files, which are never opened: "
        warnings = [f"{unread}{words}." for words in left_out(elsewhere)]
        try:
            name = variables.samples()
        except InputError as error:
            raise InputError(" ".join([str(error), *warnings])) from None
        table = _table(variables, name, near=variables.around(name))
        return replace(table, warnings=table.warnings + warnings)

    return ArraySource(str(path), stamp(path), load, config.source)


def open_h5ad(path: Path, config: Config) -> Source:
    def load() -> Table:
        from anlle.tasks.sources.arrays.h5ad import read_h5ad

        return read_h5ad(path, config.source, config.compute.memory)

    return ArraySource(str(path), stamp(path), load, config.source)


def open_zarr(path: Path, config: Config) -> Source:
    def load() -> Table:
        from anlle.tasks.sources.arrays.zarr_rows import read_zarr

        arrays = read_zarr(path, config.compute.memory)
        variables = Variables(path, arrays, config.source)
        return _table(variables, next(iter(arrays)) if len(arrays) == 1 else variables.samples())

    files = sorted(file for file in path.rglob("*") if file.is_file())
    version = digest([f"{file.relative_to(path)!a}:{stamp(file)}" for file in files])
    return ArraySource(str(path), version, load, config.source)


def open_idx(path: Path, config: Config) -> Source:
    beside = labels_beside(path) if config.source.has_own_labels else None

    def load() -> Table:
        samples = read_idx(path, config.compute.memory)
        if samples.ndim == 1:
            raise InputError(f"{path} holds labels. Name the file of images beside it instead.")
        table = _lone_table(samples, path, config.source)
        if beside is None:
            return table
        values = read_idx(beside, config.compute.memory)
        labels = label_vector(values, table.samples.shape[0], str(beside))
        read_as = replace(table.read_as, labels=f"{beside.name} (source.labels)")
        return replace(table, labels=labels, read_as=read_as)

    return ArraySource(str(path), [stamp(path), beside and stamp(beside)], load, config.source)


def _lone_table(array: Sliceable, path: Path, settings: schema.Source) -> Table:
    axis = checked_axis(settings.samples_axis, array.shape, path)
    read_as = ReadAs(notes=(axis_in_words(axis, array.shape),))
    return Table(samples_first(array, axis), read_as=read_as)


def _table(
    variables: Variables, name: str, axis: int | None = None, near: Variables | None = None
) -> Table:
    """The array `name` with its labels and ids, which are sought in `near` if that is given.

    `axis` is a guess at `source.samples_axis`.
    """
    array, where = variables.arrays[name], f"{name!r} in {variables.path}"
    if axis is None:
        axis = checked_axis(variables.settings.samples_axis, array.shape, where)
    samples = samples_first(array, axis)
    require_few_enough(where, n := samples.shape[0] if samples.shape else 0)
    if n:
        samples[:0]  # An array that cannot be read says so before room is made for its ids.
    near = near or variables
    label_key, warnings = near.find_labels(near.name_of(array), n)
    labels_name, ids_name = (
        key and variables.name_of(near.arrays[key]) for key in (label_key, near.named_ids(n))
    )
    used = name, labels_name, ids_name
    read_as = ReadAs(
        ids=f"the array {ids_name!r} (source.id_column)" if ids_name else ReadAs().ids,
        labels=f"the array {labels_name!r} (source.label_column)" if labels_name else "",
        notes=(
            f"the array {name!r} (source.variable)",
            axis_in_words(axis, array.shape),
            *left_out([other for other in variables.arrays if other not in used]),
        ),
    )
    sizes = variables.arrays[labels_name].shape if labels_name else (n,)
    if n not in sizes and (n_labels := max(sizes, default=-1)) in array.shape:
        raise InputError(
            f"{labels_name!r} in {variables.path} has {n_labels:,} labels for {n:,} samples. To "
            f"read as many samples, set source.samples_axis = {array.shape.index(n_labels)}."
        )
    labels = variables.labels(labels_name, n) if labels_name else None
    ids = variables.ids(ids_name, n) if ids_name else None
    return Table(samples, labels, ids, warnings, read_as)


def _matlab_table(variables: Variables, name: str, memory: int) -> Table:
    array, settings = variables.arrays[name], variables.settings
    # Labels tell which way the samples lie, even when others are to replace them.
    own = replace(variables, settings=settings.model_copy(update={"labels": None}))
    labels = variables.named_labels(name)
    if labels is None and settings.label_column is None:
        labels = own.named_labels(name)
    if labels is None and is_by_class(array):
        return _by_class(variables, name, memory)
    axis, doubtful = guess_axis(array.shape, variables.arrays.get(labels or ""))
    if doubtful:
        ends = [
            end for end in (0, len(array.shape) - 1) if own.class_vectors(name, array.shape[end])
        ]
        axis, doubtful = (ends[0], False) if ends else (axis, True)
    table = _table(variables, name, axis)
    if not doubtful or table.ids is not None:
        return table
    other = 0 if axis else -1
    warning = (
        f"{name!r} in {variables.path.name} has shape {array.shape}, and was read as "
        f"{array.shape[axis]:,} samples. If it holds {array.shape[other]:,}, set "
        f"source.samples_axis = {other}; if not, set it to {axis}."
    )
    return replace(table, warnings=[*table.warnings, warning])


def _by_class(variables: Variables, name: str, memory: int) -> Table:
    array = variables.arrays[name]
    features, each, classes = array.shape
    require_room(variables.path, math.prod(array.shape) * array.dtype.itemsize, memory)
    warning = (
        f"{name!r} in {variables.path.name} was read as {classes} classes of {each:,} samples with "
        f"{features:,} features. If that is wrong, save it with a row for each sample."
    )
    notes = (
        f"the array {name!r} (source.variable)",
        "its axes as features, samples and classes (source.samples_axis = -1 for images)",
        *left_out([other for other in variables.arrays if other != name]),
    )
    labels = np.repeat(np.arange(1, classes + 1), each)
    read_as = ReadAs(labels="the last axis (source.samples_axis)", notes=notes)
    return Table(array[:].T.reshape(-1, features), labels, warnings=[warning], read_as=read_as)


def _batch_rows(samples: Rows, memory: int) -> int:
    """Return how many rows to read at once: whole chunks, as far as memory allows."""
    row_bytes = math.prod(samples.shape[1:]) * samples.dtype.itemsize
    rows, chunk_rows = min(memory // 32, 1 << 24) // row_bytes, chunks_of(samples)[0]
    whole_chunks = max(rows // chunk_rows, 1) * chunk_rows
    return min(whole_chunks, memory // (4 * row_bytes))
