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
from anlle.tasks.sources.base import TEXT
from anlle.tasks.sources.images.files import UnreadableError
from anlle.tasks.sources.images.labelling import Labelling
from anlle.tasks.sources.labels.matching import Directory
from anlle.tasks.sources.labels.source import labels_by_name
from anlle.tasks.sources.labels.table import LabelTable


def with_metadata(
    found: Labelling,
    files: Mapping[str, bytes | UnreadableError],
    ids: list[str],
    settings: schema.Source,
) -> Labelling:
    """`found` with the tables' labels. Nobody asked for these, so a bad one is only warned of."""
    tables, warnings = [], []
    for id_, content in sorted(files.items()):
        try:
            tables.append(_table(id_, content))
        except (ValueError, UnreadableError) as error:
            cause = str(error).partition("\n")[0]
            warnings.append(f"No labels were taken from {id_}: {cause}. Mend or remove it.")
    # The table of a test part often lacks the labels, so one column is chosen for all.
    names = list(dict.fromkeys(name for table in tables for name in table.names[1:]))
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
    for table in tables:
        if name in table.names:
            given, unused = labels_by_name(table, 0, table.names.index(name), directory, ids)
            if (clash := (labels != "") & (given != "") & (labels != given)).any():
                raise InputError(
                    f"{table.path} and another table give {ids[clash.argmax()]} different labels. "
                    "Keep one of them."
                )
            labels = np.where(given != "", given, labels)
            warnings += unused
    read_as = replace(
        found.read_as, labels=f"column {name!r} of {where.name} (source.label_column)"
    )
    return Labelling(labels.tolist(), found.parts, read_as, warnings)


def _repeats(name: str, tables: list[LabelTable]) -> bool:
    """Classes do, and captions do not."""
    held = (table.columns[table.names.index(name)] for table in tables if name in table.names)
    values = [value for column in held for value in column if value]
    return 0 < 2 * len(set(values)) <= len(values)


def _table(id_: str, content: bytes | UnreadableError) -> LabelTable:
    """Its first column has the images' paths from the top of the source."""
    if isinstance(content, UnreadableError):
        raise content
    cells = _from_csv(content) if id_.lower().endswith(".csv") else _from_json_lines(content)
    names = list(cells)
    if not (keys := columns.called(names, ("filename", *columns.ID_NAMES))):
        raise ValueError("it has no column called file_name")
    key, folder = names[keys[0]], posixpath.dirname(id_)
    paths = [posixpath.join(folder, name) for name in cells.pop(key)]
    numbers = list(range(1, len(paths) + 1))
    return LabelTable(Path(id_), [key, *cells], [paths, *cells.values()], numbers, "row")


def _from_csv(content: bytes) -> dict[str, list[str]]:
    import pyarrow as pa
    from pyarrow import csv

    parsing = csv.ParseOptions(newlines_in_values=True)
    names = csv.open_csv(io.BytesIO(content), parse_options=parsing).schema.names
    as_typed = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    table = csv.read_csv(io.BytesIO(content), parse_options=parsing, convert_options=as_typed)
    return {name: [cell.strip() for cell in cells] for name, cells in table.to_pydict().items()}


def _from_json_lines(content: bytes) -> dict[str, list[str]]:
    """Not with pyarrow, which turns text that looks like a date into a time."""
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
