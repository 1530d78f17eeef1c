"""A table of labels as columns of text, whichever format it came in."""

import posixpath
import re
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path

from anlle.configs import schema
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.columns import as_text, fold, header_words
from anlle.tasks.sources.formats.delimited import (
    TEXT_ENDINGS,
    Line,
    find_separator,
    read_lines,
    uneven,
)

_FILE_NAME = re.compile(r".+\.[A-Za-z]\w{1,3}")
_MOST_TITLE_LINES = 20


@dataclass(frozen=True)
class LabelTable:
    """A user's table of labels, as columns of text.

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


def read_label_table(path: Path, settings: schema.Source) -> LabelTable:
    if not (table := read_text_columns(path, header_words(settings))).numbers:
        raise InputError(f"The label table {path} has no rows. Fill it, or unset source.labels.")
    return table


def read_text_columns(path: Path, words: set[str]) -> LabelTable:
    """Read a CSV, TSV or Parquet table. Its header is the line with one of the folded `words`."""
    if path.suffix.lower() in (".parquet", ".pq"):
        return _from_parquet(path)
    if path.name.lower().endswith(TEXT_ENDINGS):
        return _from_text(path, words)
    raise InputError(f"Cannot read labels from {path}. Save them as .csv, .tsv or .parquet.")


def _from_parquet(path: Path) -> LabelTable:
    from pyarrow import types

    from anlle.tasks.sources.formats.parquet import opened

    with opened(path) as file:
        table = file.read([f.name for f in file.schema_arrow if not types.is_nested(f.type)])
    columns = [[as_text(value) for value in values.to_pylist()] for values in table.columns]
    return LabelTable(path, table.column_names, columns, list(range(table.num_rows)), "row")


def _from_text(path: Path, words: set[str]) -> LabelTable:
    lines = list(read_lines(path, find_separator(path)))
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
    columns = [[_cell(line, index) for line in lines] for index in range(len(names))]
    numbers = [line.number for line in lines]
    return LabelTable(path, names, columns, numbers, has_header=header is not None)


def _header(lines: list[Line], width: int, words: set[str]) -> int | None:
    """The first line with a known column name, unless the data has begun by then."""
    for at, line in enumerate(lines[:_MOST_TITLE_LINES]):
        cells = line.cells
        if line.extent == 1 and width > 1:
            continue
        if any(map(_FILE_NAME.fullmatch, cells)):
            break
        for index, cell in enumerate(cells):
            # A class may be called `y` or `image`, but then it comes again.
            if fold(cell) in words and sum(_cell(row, index) == cell for row in lines) == 1:
                return at
        if cells[0].isdigit():
            break
    return None


def _cell(line: Line, index: int) -> str:
    return line.cells[index] if index < len(line.cells) else ""
