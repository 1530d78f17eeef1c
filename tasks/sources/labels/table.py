"""A user's table about the inputs, as columns of text, whichever format it came in."""

import posixpath
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, zip_longest
from pathlib import Path
from typing import Self

from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.columns import ID_NAMES, LABEL_NAMES, as_text, fold, listed
from anlle.tasks.sources.formats.delimited import (
    TEXT_ENDINGS,
    Line,
    find_separator,
    read_lines,
    uneven,
)
from anlle.tasks.sources.formats.records import JSON_ENDINGS, read_records
from anlle.tasks.sources.labels.matching import NUMBER

FILE_NAME = re.compile(r".+\.[A-Za-z]\w{1,3}")
_MOST_TITLE_LINES = 20


@dataclass(frozen=True)
class LabelTable:
    """A user's table of labels or other facts, as columns of text.

    Without a header, the names are 1, 2, ... `numbers` count lines or rows, as `unit` says.
    File names in the table start from `folder`, which is a path within the source.
    """

    path: Path
    names: list[str]
    columns: list[list[str]]
    numbers: list[int]
    unit: str = "line"
    has_header: bool = True
    folder: str = ""

    def locate(self, row: int) -> str:
        return f"{self.unit} {self.numbers[row]}"

    def paths(self, index: int) -> list[str]:
        """Return a column's cells as paths from the top of the source."""
        cells = self.columns[index]
        return [posixpath.join(self.folder, cell) for cell in cells] if self.folder else cells

    def headed_by(self, row: int) -> Self:
        """Return the table below `row`, with that row's cells as its names."""
        names, below = [cells[row] for cells in self.columns], slice(row + 1, None)
        columns = [cells[below] for cells in self.columns]
        return replace(
            self, names=names, columns=columns, numbers=self.numbers[below], has_header=True
        )


def read_text_columns(path: Path, words: set[str]) -> LabelTable:
    """Read a table in any known format. Its header is the line with one of the folded `words`."""
    name = path.name.lower()
    if name.endswith((".parquet", ".pq")):
        return _from_parquet(path)
    if name.endswith(TEXT_ENDINGS):
        return _from_lines(path, list(read_lines(path, find_separator(path))), words)
    if name.endswith((".xlsx", ".xlsm")):
        return _from_workbook(path, words)
    if name.endswith(JSON_ENDINGS):
        records = read_records(path, words)
        names = dict.fromkeys(name for record in records for name in record)
        table = _from_values(path, {name: [each.get(name) for each in records] for name in names})
        return replace(table, has_header=not all(map(str.isdigit, names)))
    raise InputError(
        f"Cannot read a table from {path}. Save it as .csv, .tsv, .xlsx, .parquet, .json or .jsonl."
    )


def _from_parquet(path: Path) -> LabelTable:
    from pyarrow import types

    from anlle.tasks.sources.formats.parquet import opened

    with opened(path) as file:
        fields = file.schema_arrow
        names = [f.name for f in fields if not types.is_nested(f.type) or _is_label(f.name)]
        table = file.read(names)
    return _from_values(path, table.to_pydict(), first=0)


def _from_values(path: Path, values: Mapping[str, Sequence[object]], first: int = 1) -> LabelTable:
    """Leave out the columns of lists or objects, such as boxes. A list of one label is that one."""
    columns = {}
    for name, cells in values.items():
        if _is_label(name):
            cells = [_only_label(cell, name, path, row + first) for row, cell in enumerate(cells)]
        if not any(isinstance(cell, list | dict) for cell in cells):
            columns[name] = [sys.intern(as_text(cell)) for cell in cells]
    numbers = list(range(first, first + max(map(len, columns.values()), default=0)))
    return LabelTable(path, list(columns), list(columns.values()), numbers, "row")


def _is_label(name: str) -> bool:
    return fold(name) in LABEL_NAMES and fold(name) != "y"


def _only_label(cell: object, name: str, path: Path, number: int) -> object:
    if isinstance(cell, list) and len(cell) > 1:
        raise InputError(
            f"In row {number} of {path}, {name!r} holds {len(cell)} labels, but anlle takes one "
            "label an image. Keep one."
        )
    return next(iter(cell), None) if isinstance(cell, list) else cell


def _from_workbook(path: Path, words: set[str]) -> LabelTable:
    """Return the sheet that names the inputs. Others, such as a legend, are passed over."""
    from anlle.tasks.sources.formats.workbook import read_sheets

    sheets = read_sheets(path)
    naming = {title: lines for title, lines in sheets.items() if _names_inputs(lines)} or sheets
    if len(naming) > 1:
        raise InputError(
            f"{path} has several sheets that could be the table: {listed(list(naming))}. Put all "
            "rows on one sheet, and hide or delete the others."
        )
    return replace(_from_lines(path, next(iter(naming.values()), []), words), unit="row")


def _names_inputs(lines: list[Line]) -> bool:
    cells = (cell for line in lines[:_MOST_TITLE_LINES] for cell in line.cells)
    return any(FILE_NAME.fullmatch(cell) or fold(cell) in ID_NAMES for cell in cells)


def _from_lines(path: Path, lines: list[Line], words: set[str]) -> LabelTable:
    width = max((line.extent for line in lines), default=0)
    header = _header(lines, width, words)
    if header is None:
        names = [str(number + 1) for number in range(width)]
        lines = list(dropwhile(lambda line: len(line.cells) < min(width, 2), lines))
    else:
        names = lines[header].cells[: lines[header].extent]
        lines = lines[header + 1 :]
    for line in lines:
        if line.extent > len(names):
            raise uneven(path, line, len(names))
    # The names lead, so that a column which is empty in every row is still there.
    padded = zip_longest(names, *(line.cells[: len(names)] for line in lines), fillvalue="")
    columns, numbers = [list(each[1:]) for each in padded], [line.number for line in lines]
    return LabelTable(path, names, columns, numbers, has_header=header is not None)


def _header(lines: list[Line], width: int, words: set[str]) -> int | None:
    """The first line with a known column name, unless the data has begun by then."""
    for at, line in enumerate(lines[:_MOST_TITLE_LINES]):
        cells = line.cells
        if line.extent == 1 and width > 1:
            continue
        if names_files([each.cells for each in lines[at : at + 2]]):
            break
        for index, cell in enumerate(cells):
            # A class may be called `y` or `image`, but then it comes again.
            below = (row.cells[index : index + 1] for row in lines)
            if fold(cell) in words and sum(cell in each for each in below) == 1:
                return at
        if cells[0].isdigit():
            break
    return None


def names_files(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first of one or two rows names a file. A header's `Roi.X1` has numbers below."""
    return any(
        FILE_NAME.fullmatch(cell) and not any(map(NUMBER.fullmatch, below))
        for cell, *below in zip(*rows, strict=False)
    )
