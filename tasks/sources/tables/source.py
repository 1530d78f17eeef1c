"""Sources that are a table, with a sample in each row and a feature in each column."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from anlle.configs import schema
from anlle.configs.schema import Config
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import HASH
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.wording import counted
from anlle.store.records import Skipped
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
from anlle.tasks.sources.columns import (
    are_named,
    id_problem,
    if_all_empty,
    listed,
    matched,
    unused_name,
)
from anlle.tasks.sources.labels.source import labels_stamp, relabelled
from anlle.tasks.sources.limits import require_few_enough
from anlle.tasks.sources.tables.column_roles import Batch, Reader, Roles
from anlle.tasks.sources.tables.suspects import RowSample, suspect_columns

# What a value takes while it is still a Python string.
_CELL_BYTES = 64
_PROGRESS_STEPS = 1000


@dataclass
class _Rows:
    """All that the batches so far hold, but for their samples."""

    unit: str
    ids: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    gaps: dict[int, str] = field(default_factory=dict)
    further: list[list[Array]] = field(default_factory=list)

    def add(self, batch: Batch) -> None:
        self.gaps |= {len(self.numbers) + row: reason for row, reason in batch.gaps.items()}
        self.ids += batch.ids
        self.labels += batch.labels
        self.numbers += batch.numbers
        self.further.append([np.array(cells, TEXT) for cells in batch.further])

    def user_columns(self, roles: Roles) -> dict[str, Array]:
        found: dict[str, Array] = {}
        for at, pieces in zip(roles.further, zip(*self.further, strict=True), strict=True):
            found[unused_name(roles.names[at], found)] = np.concatenate(pieces)
        return found

    def locate(self, row: int) -> str:
        return f"{self.unit} {self.numbers[row]}"


@dataclass(frozen=True)
class TableSource:
    """A source with an input in each row of a table.

    `reader` is the import path of a `Reader`, which loads only when the table has changed.
    `known` names a finished run's features, if the table is to give just those, in that order.
    """

    path: Path
    settings: schema.Source
    reader: str
    known: tuple[str, ...] = ()

    def fingerprint(self) -> object:
        return [stamp(self.path), labels_stamp(self.settings)]

    def read_files(self, ids: Collection[str]) -> Iterator[tuple[str, Fetched]]:
        raise NoFilesError.of(self.path)

    def scan(self, sink: SampleSink) -> Scan:
        reader: Reader = resolve_name(self.reader)(self.path, self.settings, self.known)
        roles, names = reader.roles, reader.roles.feature_names
        by_name = len(names) > 1 and are_named(self.known) and are_named(roles.names)
        order = matched(names, self.known) if by_name else None
        rows, hashes, sample = _Rows(reader.unit), list[Array](), RowSample(len(names))
        for batch in reader.batches(min(sink.budget.memory // (8 * _CELL_BYTES), 1 << 20)):
            rows.add(batch)
            require_few_enough(self.path, len(rows.numbers))
            if len(samples := batch.samples):
                if not hashes:
                    sink.begin(samples.shape[1:], samples.dtype)
                if len(names) > 1:
                    sample.add(samples)
                describe = partial(self._describe, reader.unit, batch)
                hashes.append(sink.add(samples.take(order, axis=1) if order else samples, describe))
            sink.progress(round(batch.done * _PROGRESS_STEPS), _PROGRESS_STEPS)
        if not hashes:
            raise InputError(
                f"Every row of {self.path} has a gap: {rows.gaps[0]}. Leave out the columns that "
                "are mostly empty with source.drop_columns."
            )
        warnings = (
            roles.warnings + without_image_files(self.settings) + self._check_ids(rows, roles)
        )
        wants_labels = self.settings.has_own_labels and self.settings.label_pattern is None
        if wants_labels and roles.label is not None:
            warnings += if_all_empty(rows.labels, roles.names[roles.label], self.path)
        labelled = roles.label is not None or not wants_labels
        warnings += suspect_columns(sample.rows, names, self.path, labelled=labelled)
        n_rows = len(rows.numbers)
        of_rows = np.zeros(n_rows, HASH)
        of_rows[(kept := ~np.isin(np.arange(n_rows), list(rows.gaps)))] = np.concatenate(hashes)
        scan = Scan(
            np.array(rows.ids, TEXT) if rows.ids else np.arange(n_rows).astype(TEXT),
            np.array(rows.labels, TEXT) if rows.labels else np.full(n_rows, "", TEXT),
            of_rows,
            user_columns=rows.user_columns(roles),
            warnings=warnings,
            columns=list(self.known) if order else names,
            read_as=_read_as(roles if rows.ids else replace(roles, id=None), wants_labels),
        )
        # A label table that goes by position counts the rows with gaps too.
        return self._with_gaps_told(relabelled(scan, self.settings), rows.gaps).subset(kept)

    def _check_ids(self, rows: _Rows, roles: Roles) -> list[str]:
        """Refuse ids that are missing or repeat. If they were guessed, drop them and warn."""
        for row in rows.gaps if rows.ids else ():
            rows.ids[row] = rows.ids[row] or rows.locate(row)
        if not (problem := id_problem(rows.ids, rows.locate)):
            return []
        if not roles.guessed:
            raise InputError(
                f"In {self.path}, {problem}. Give each row its own id, or choose another "
                "column with source.id_column."
            )
        rows.ids.clear()
        return [f"Samples go by their row numbers: in {self.path.name}, {problem}."]

    def _with_gaps_told(self, scan: Scan, gaps: dict[int, str]) -> Scan:
        if not gaps:
            return scan
        skipped = [Skipped(id=scan.ids[row], reason=gaps[row]) for row in sorted(gaps)]
        warning = f"Skipped {counted(len(gaps), 'row')} of {self.path.name}: {skipped[0].reason}."
        return replace(scan, skipped=skipped).warning(warning)

    def _describe(self, unit: str, batch: Batch, row: int) -> str:
        numbers = [number for at, number in enumerate(batch.numbers) if at not in batch.gaps]
        return f"{unit.capitalize()} {numbers[row]} of {self.path}"


def _read_as(roles: Roles, has_own_labels: bool) -> ReadAs:
    def column(at: int) -> str:
        return f"column {roles.names[at] or str(at + 1)!r}"

    label = roles.label if has_own_labels else None
    used = {roles.id, label, *roles.features, *roles.further}
    left_out = [name or str(at + 1) for at, name in enumerate(roles.names) if at not in used]
    noun = "column" if len(left_out) == 1 else "columns"
    notes = [f"{noun} {listed(left_out)} left out (source.drop_columns)"] if left_out else []
    if roles.feature_names == ["vector"]:
        notes.insert(0, f"features from {column(roles.features[0])} (source.variable)")
    if dropped := [roles.names[at] for at in roles.further if roles.feature_names != ["vector"]]:
        notes.append(f"not among the features: {listed(dropped)} (source.drop_columns)")
    return ReadAs(
        ids=f"{'row numbers' if roles.id is None else column(roles.id)} (source.id_column)",
        labels="" if label is None else f"{column(label)} (source.label_column)",
        notes=tuple(notes),
    )


def open_csv(path: Path, config: Config) -> Source:
    return TableSource(path, config.source, "anlle.tasks.sources.tables.csv:CsvReader")


def open_parquet(path: Path, config: Config) -> Source:
    return TableSource(path, config.source, "anlle.tasks.sources.tables.parquet:ParquetReader")
