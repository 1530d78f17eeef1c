"""Labels from the `metadata.jsonl` or `metadata.csv` that Hugging Face keeps beside images."""

import io
import json
import posixpath
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from anlle.configs import schema
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources import columns
from anlle.tasks.sources.base import TEXT, UnreadableError
from anlle.tasks.sources.images.labelling import Labelling
from anlle.tasks.sources.labels.id_column import holds_file_names, id_column
from anlle.tasks.sources.labels.matching import Directory
from anlle.tasks.sources.labels.source import counts_rows, labels_by_name, matched_by
from anlle.tasks.sources.labels.table import LabelTable


def with_metadata(
    found: Labelling,
    files: Mapping[str, bytes | UnreadableError],
    ids: list[str],
    settings: schema.Source,
) -> Labelling:
    """Return `found` with the labels of the metadata `files`.

    The user did not ask for these tables, so one that cannot be parsed is only warned of.
    """
    tables, warnings = [], []
    for id_, content in sorted(files.items()):
        try:
            tables.append(_table(id_, content))
        except (ValueError, UnreadableError) as error:
            cause = str(error).partition("\n")[0]
            warnings.append(f"No labels were taken from {id_}: {cause}. Mend or remove it.")
    # The table of a test part often lacks the labels, so one column is chosen for all.
    names = list(dict.fromkeys(name for table in tables for name in table.names))
    if settings.label_column is None:
        names = [name for name in names if not _names_rows(name, tables)]
    if not names:
        return replace(found, warnings=found.warnings + warnings)
    where = tables[0].path
    repeating = [name for name in names if _repeats(name, tables)]
    chosen = columns.label_column(names, settings.label_column, where)
    if chosen is None and not (len(names) == 1 and repeating):
        if repeating:
            warnings.append(
                f"Cannot tell which column of {where} holds labels. Set source.label_column to "
                f"one of {', '.join(repeating[:12])}."
            )
        found = found.noting(f"no column of {where} taken as labels (source.label_column)")
        return replace(found, warnings=found.warnings + warnings)

    name, directory = names[chosen or 0], Directory(ids, settings.path)
    labels: Array = np.full(len(ids), "", TEXT)
    notes = []
    for table in tables:
        if name not in table.names:
            continue
        label = table.names.index(name)
        standard = (table.names[at] for at in columns.called(table.names, ["filename"]))
        key = id_column(table, label, settings.id_column or next(standard, None), directory)
        if key is None:
            warnings.append(f"No labels were taken from {table.path}: it names no files.")
        else:
            given, unused = labels_by_name(table, key, label, ids)
            notes.append(matched_by(table, key))
            if (clash := (labels != "") & (given != "") & (labels != given)).any():
                raise InputError(
                    f"{table.path} and another table give {ids[clash.argmax()]} different labels. "
                    "Keep one of them."
                )
            labels = np.where(given != "", given, labels)
            warnings += unused
    origin = f"column {name!r} of {where.name} (source.label_column)"
    all_notes = (*found.read_as.notes, *dict.fromkeys(notes))
    read_as = replace(found.read_as, labels=origin, notes=all_notes)
    return Labelling(labels.tolist(), found.parts, read_as, warnings)


def _values(name: str, tables: list[LabelTable]) -> list[list[str]]:
    return [table.columns[table.names.index(name)] for table in tables if name in table.names]


def _repeats(name: str, tables: list[LabelTable]) -> bool:
    """Whether the column's values recur, as classes do and captions do not."""
    values = [value for column in _values(name, tables) for value in column if value]
    return 0 < 2 * len(set(values)) <= len(values)


def _names_rows(name: str, tables: list[LabelTable]) -> bool:
    """Whether the column holds file names, ids or a counter, rather than facts about images."""
    if columns.fold(name) in columns.LABEL_NAMES:
        return False
    if columns.fold(name) in columns.ID_NAMES and not _repeats(name, tables):
        return True
    return all(holds_file_names(cells) or counts_rows(cells) for cells in _values(name, tables))


def _table(id_: str, content: bytes | UnreadableError) -> LabelTable:
    if isinstance(content, UnreadableError):
        raise content
    cells = _from_csv(content) if id_.lower().endswith(".csv") else _from_json_lines(content)
    numbers = list(range(1, max(map(len, cells.values()), default=0) + 1))
    folder = posixpath.dirname(id_)
    return LabelTable(Path(id_), list(cells), list(cells.values()), numbers, "row", folder=folder)


def _from_csv(content: bytes) -> dict[str, list[str]]:
    import pyarrow as pa
    from pyarrow import csv

    parsing = csv.ParseOptions(newlines_in_values=True)
    names = csv.open_csv(io.BytesIO(content), parse_options=parsing).schema.names
    as_typed = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    table = csv.read_csv(io.BytesIO(content), parse_options=parsing, convert_options=as_typed)
    return {name: [cell.strip() for cell in cells] for name, cells in table.to_pydict().items()}


def _from_json_lines(content: bytes) -> dict[str, list[str]]:
    """Return the columns as text. pyarrow would turn text that looks like a date into a time."""
    rows = []
    for number, line in enumerate(content.splitlines(), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line).items()
        except (ValueError, AttributeError, RecursionError):
            raise ValueError(f"line {number} is no JSON object") from None
        rows.append({name: cell for name, cell in row if not isinstance(cell, list | dict)})
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [columns.as_text(row.get(name)) for row in rows] for name in names}
