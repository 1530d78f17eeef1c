"""Sources that are one array, with a sample in each row."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from anlle.configs import schema
from anlle.configs.schema import Config
from anlle.lle_ops.blocks.rows import Array, Rows, slices
from anlle.lle_ops.blocks.samples import HASH
from anlle.lle_ops.errors import InputError
from anlle.store.keys import digest
from anlle.tasks.sources.arrays.idx import labels_beside, read_idx
from anlle.tasks.sources.arrays.variables import Variables
from anlle.tasks.sources.base import TEXT, SampleSink, Scan, Source, stamp, without_image_files
from anlle.tasks.sources.columns import label_vector
from anlle.tasks.sources.formats.npy import NpyRows, map_npy, read_npz
from anlle.tasks.sources.labels.source import labels_stamp, relabelled
from anlle.tasks.sources.limits import require_few_enough


@dataclass(frozen=True)
class Table:
    """An array of samples, with their labels and ids if the file has them.

    `chunk_rows` rows are stored together, and so are best read together.
    """

    samples: Rows
    labels: Array | None = None
    ids: Array | None = None
    warnings: list[str] = field(default_factory=list)
    chunk_rows: int = 1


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

    def scan(self, sink: SampleSink) -> Scan:
        table = self.load()
        samples = table.samples
        self._check(samples)
        n, *shape = samples.shape
        ids = np.arange(n) if table.ids is None else table.ids
        labels = np.full(n, "") if table.labels is None else table.labels
        hashes, idle = (
            np.empty(n, HASH),
            without_image_files(self.settings) if self.settings else [],
        )
        scan = Scan(ids.astype(TEXT), labels.astype(TEXT), hashes, warnings=table.warnings + idle)
        # A fault in the labels shows before the samples are read.
        scan = relabelled(scan, self.settings) if self.settings else scan
        sink.begin(tuple(shape), samples.dtype)
        for span in slices(n, _batch_rows(table, sink.budget.memory)):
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
        return Table(NpyRows(path, mapped.shape, mapped.dtype))

    return ArraySource(str(path), stamp(path), load, config.source)


def open_npz(path: Path, config: Config) -> Source:
    def load() -> Table:
        variables = Variables(path, read_npz(path, config.compute.memory), config.source)
        name = variables.samples()
        return _table(variables, name, variables.arrays[name])

    return ArraySource(str(path), stamp(path), load, config.source)


def open_mat(path: Path, config: Config) -> Source:
    def load() -> Table:
        from anlle.tasks.sources.arrays import matlab

        arrays = matlab.read_mat(path, config.compute.memory)
        variables = Variables(path, arrays, config.source)
        name = variables.samples()
        # Labels tell which way the samples lie, even when others are to replace them.
        own = replace(variables, settings=config.source.model_copy(update={"labels": None}))
        labels = variables.named_labels(name)
        if labels is None and config.source.label_column is None:
            labels = own.named_labels(name)
        if labels is None and matlab.is_by_class(arrays[name].shape):
            return _by_class(arrays[name], f"{name!r} in {path.name}")
        return _table(variables, name, matlab.samples_first(arrays[name], arrays.get(labels or "")))

    return ArraySource(str(path), stamp(path), load, config.source)


def open_zarr(path: Path, config: Config) -> Source:
    def load() -> Table:
        from anlle.tasks.sources.arrays.zarr_rows import read_zarr

        arrays = read_zarr(path, config.compute.memory)
        variables = Variables(path, arrays, config.source)
        name = next(iter(arrays)) if len(arrays) == 1 else variables.samples()
        chunks = arrays[name].array.chunks
        return replace(_table(variables, name, arrays[name]), chunk_rows=chunks[0] if chunks else 1)

    files = sorted(file for file in path.rglob("*") if file.is_file())
    version = digest([f"{file.relative_to(path)!a}:{stamp(file)}" for file in files])
    return ArraySource(str(path), version, load, config.source)


def open_idx(path: Path, config: Config) -> Source:
    beside = labels_beside(path) if config.source.has_own_labels else None

    def load() -> Table:
        samples = read_idx(path, config.compute.memory)
        if samples.ndim == 1:
            raise InputError(f"{path} holds labels. Name the file of images beside it instead.")
        if beside is None:
            return Table(samples)
        labels = read_idx(beside, config.compute.memory)
        return Table(samples, label_vector(labels, len(samples), str(beside)))

    return ArraySource(str(path), [stamp(path), beside and stamp(beside)], load, config.source)


def _table(variables: Variables, name: str, samples: Rows) -> Table:
    n = samples.shape[0] if samples.shape else 0
    labels, warnings = variables.labels(name, n)
    return Table(samples, labels, variables.ids(n), warnings)


def _by_class(values: Array, where: str) -> Table:
    features, each, classes = values.shape
    warning = (
        f"{where} was read as {classes} classes of {each:,} samples with {features:,} features. "
        "If that is wrong, save it with a row for each sample."
    )
    labels = np.repeat(np.arange(1, classes + 1), each)
    return Table(values.T.reshape(-1, features), labels, warnings=[warning])


def _batch_rows(table: Table, memory: int) -> int:
    row_bytes = math.prod(table.samples.shape[1:]) * table.samples.dtype.itemsize
    rows = min(memory // 32, 1 << 24) // row_bytes
    whole_chunks = max(rows // table.chunk_rows, 1) * table.chunk_rows
    return min(whole_chunks, memory // (4 * row_bytes))
