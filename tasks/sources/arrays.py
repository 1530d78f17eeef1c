"""Sources that are one array, with a sample in each row."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from anlle.configs.schema import Config
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.rows import Array, Rows, slices
from anlle.lle_ops.samples import HASH
from anlle.tasks.sources.base import TEXT, Intake, Scan, Source, stamp

_LABEL_NAMES = ("labels", "label", "y", "target")


@dataclass(frozen=True)
class Table:
    samples: Rows
    labels: Array | None = None
    ids: Array | None = None


@dataclass(frozen=True)
class ArraySource:
    name: str
    version: object
    load: Callable[[], Table]

    def fingerprint(self) -> object:
        return self.version

    def scan(self, intake: Intake) -> Scan:
        table = self.load()
        samples = table.samples
        if not 2 <= len(samples.shape) <= 4 or 0 in samples.shape[1:]:
            raise InputError(
                f"{self.name} has shape {samples.shape}. Expected (samples, features), or "
                "(samples, height, width) with or without channels."
            )
        if samples.dtype.kind not in "biuf":
            raise InputError(f"{self.name} holds {samples.dtype} values, not real numbers.")
        n, *shape = samples.shape
        intake.begin(tuple(shape), samples.dtype)
        hashes = np.empty(n, HASH)
        batch_bytes = min(intake.budget.memory // 32, 1 << 24)
        for span in slices(n, batch_bytes // (math.prod(shape) * samples.dtype.itemsize)):
            hashes[span] = intake.add(samples[span], partial(self._describe, span.start))
            intake.progress(span.stop, n)
        ids = np.arange(n) if table.ids is None else table.ids
        labels = np.full(n, "") if table.labels is None else table.labels
        return Scan(ids.astype(TEXT), labels.astype(TEXT), hashes)

    def _describe(self, first: int, row: int) -> str:
        return f"Row {first + row} of {self.name}"


@dataclass(frozen=True)
class _NpyRows:
    """Maps the file anew for each read, so that pages already read do not count as memory."""

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, rows: slice | Array, /) -> Array:
        return np.array(np.load(self.path, mmap_mode="r")[rows])


def open_npy(path: Path, config: Config) -> Source:
    def load() -> Table:
        try:
            mapped = np.lib.format.open_memmap(path, mode="r")
        except ValueError as error:
            raise InputError(f"{path} is cut short, or no array of numbers: {error}") from None
        return Table(_NpyRows(path, mapped.shape, mapped.dtype))

    return ArraySource(str(path), stamp(path), load)


def open_npz(path: Path, config: Config) -> Source:
    def load() -> Table:
        try:
            with np.load(path, allow_pickle=False) as archive:
                arrays = dict(archive)
        except (ValueError, EOFError, BadZipFile) as error:
            raise InputError(f"Cannot read {path} as arrays of numbers: {error}") from None
        candidates = [name for name, array in arrays.items() if array.ndim > 1]
        if len(candidates) != 1:
            raise InputError(f"{path} must hold one array of samples, not {candidates}.")
        labels = next((arrays[name] for name in arrays if name.lower() in _LABEL_NAMES), None)
        if labels is not None and len(labels) != len(arrays[candidates[0]]):
            raise InputError(
                f"{path} has {len(labels)} labels for {len(arrays[candidates[0]])} samples."
            )
        return Table(arrays[candidates[0]], labels)

    return ArraySource(str(path), stamp(path), load)
