"""Sources that are a table, with a sample in each row and a feature in each column."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from anlle.configs import schema
from anlle.configs.schema import Config
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.base import TEXT, SampleSink, Scan, Source, stamp, without_image_files
from anlle.tasks.sources.columns import id_problem
from anlle.tasks.sources.labels.source import labels_stamp, relabelled
from anlle.tasks.sources.tables.column_roles import Batch, Reader

# What a value takes while it is still a Python string.
_CELL_BYTES = 64
_PROGRESS_STEPS = 1000


@dataclass(frozen=True)
class TableSource:
    """A source with an input in each row of a table.

    `reader` is the import path of a `Reader`, which loads only when the table has changed.
    """

    path: Path
    settings: schema.Source
    reader: str

    def fingerprint(self) -> object:
        return [stamp(self.path), labels_stamp(self.settings)]

    def scan(self, sink: SampleSink) -> Scan:
        reader: Reader = resolve_name(self.reader)(self.path, self.settings)
        ids: list[str] = []
        labels: list[str] = []
        numbers: list[int] = []
        hashes = []
        for batch in reader.batches(min(sink.budget.memory // (8 * _CELL_BYTES), 1 << 20)):
            if not numbers:
                sink.begin(batch.samples.shape[1:], batch.samples.dtype)
            hashes.append(sink.add(batch.samples, partial(self._describe, reader.unit, batch)))
            ids += batch.ids
            labels += batch.labels
            numbers += batch.numbers
            sink.progress(round(batch.done * _PROGRESS_STEPS), _PROGRESS_STEPS)
        warnings = reader.roles.warnings + without_image_files(self.settings)
        if problem := id_problem(ids, lambda row: f"{reader.unit} {numbers[row]}"):
            if not reader.roles.guessed:
                raise InputError(
                    f"In {self.path}, {problem}. Give each row its own id, or choose another "
                    "column with source.id_column."
                )
            warnings.append(f"Samples go by their row numbers: in {self.path.name}, {problem}.")
            ids = []
        scan = Scan(
            np.array(ids, TEXT) if ids else np.arange(len(numbers)).astype(TEXT),
            np.array(labels, TEXT) if labels else np.full(len(numbers), "", TEXT),
            np.concatenate(hashes),
            warnings=warnings,
            columns=reader.roles.feature_names,
        )
        return relabelled(scan, self.settings)

    def _describe(self, unit: str, batch: Batch, row: int) -> str:
        return f"{unit.capitalize()} {batch.numbers[row]} of {self.path}"


def open_csv(path: Path, config: Config) -> Source:
    return TableSource(path, config.source, "anlle.tasks.sources.tables.csv:CsvReader")


def open_parquet(path: Path, config: Config) -> Source:
    return TableSource(path, config.source, "anlle.tasks.sources.tables.parquet:ParquetReader")
