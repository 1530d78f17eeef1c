"""A CSV or TSV table of features, read a batch of lines at a time."""

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import dropwhile, islice
from pathlib import Path
from statistics import mode

import numpy as np

from anlle.configs import schema
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.columns import as_label, fold, header_words
from anlle.tasks.sources.formats.delimited import Line, find_separator, read_lines, uneven
from anlle.tasks.sources.tables.column_roles import Batch, assign_roles

# Also what was meant as a number, such as `12 kg` or `1,234.5`: its column is then refused at
# that cell, and not dropped as text.
_NUMBER_LIKE = re.compile(
    r"\W*\d([\d.,\s']*\d)?(\.?e[+-]?\d+|\.|[^\d.]*)\s*|\s*(true|false)\s*", re.IGNORECASE
)
_THOUSANDS = re.compile(r"\s*[+-]?[1-9]\d{0,2}(,\d{3})+\s*")
_WORDS = {"true": "1", "false": "0"}
_HEAD_LINES, _FEWEST_HEAD_LINES, _HEAD_CELLS = 1000, 30, 50_000


class CsvReader:
    """A `Reader` for CSV and TSV, whose first lines settle the header and the columns' types."""

    unit = "line"

    def __init__(self, path: Path, settings: schema.Source) -> None:
        self._path, self._separator = path, find_separator(path, spaces=True)
        self._decimal_mark = ""
        head = self._head()
        header, start = _find_header(head, header_words(settings)) if head else (None, 0)
        if not (rows := head[start:]):
            raise InputError(f"{path} has no rows of data.")
        self._first_line = rows[0].number
        if header is None:
            usual = mode(len(row.cells) for row in rows)
            width = min(usual, max(row.extent for row in rows))
            self._names = [str(index + 1) for index in range(width)]
        else:
            self._names = [name.strip() for name in header.cells[: header.extent]]
        self._require_even(rows)
        values = [[row.cells[at].strip() for row in rows] for at in range(len(self._names))]
        numeric = [at for at, cells in enumerate(values) if any(map(_NUMBER_LIKE.fullmatch, cells))]
        texts = {at: values[at] for at in sorted(set(range(len(values))) - set(numeric))}
        self.roles = assign_roles(path, self._names, numeric, texts, settings)
        if header and _counts_columns(header) and all(map(str.isdigit, rows[0].cells)):
            self.roles.warnings.append(
                f"Line {header.number} of {path.name} counts 0, 1, ... and was taken as the "
                "header. If it is a sample, put a header above it."
            )

    def batches(self, most_values: int) -> Iterator[Batch]:
        id_, label, size = self.roles.id, self.roles.label, self._path.stat().st_size
        with closing(read_lines(self._path, self._separator)) as lines:
            rows = dropwhile(lambda line: line.number < self._first_line, lines)
            while batch := list(islice(rows, max(most_values // (len(self._names) + 4), 1))):
                self._require_even(batch)
                last = batch[-1]
                yield Batch(
                    self._numbers(batch),
                    [] if id_ is None else [line.cells[id_].strip() for line in batch],
                    [] if label is None else [as_label(line.cells[label]) for line in batch],
                    [line.number for line in batch],
                    min(last.offset / size, 1),
                )
        if fold(last.cells[0]) in ("total", "sum"):
            self.roles.warnings.append(
                f"Line {last.number} of {self._path.name} was read as a sample. If it holds "
                "totals, delete it."
            )

    def _head(self) -> list[Line]:
        head: list[Line] = []
        with closing(read_lines(self._path, self._separator)) as lines:
            for line in islice(lines, _HEAD_LINES):
                head.append(line)
                if len(head) >= max(_FEWEST_HEAD_LINES, _HEAD_CELLS // len(line.cells)):
                    break
        return head

    def _require_even(self, lines: list[Line]) -> None:
        width = len(self._names)
        for line in lines:
            if len(line.cells) != width and not line.extent <= width < len(line.cells):
                raise uneven(self._path, line, width)

    def _numbers(self, lines: list[Line]) -> Array:
        features = self.roles.features
        cells = [line.cells[index] for line in lines for index in features]
        self._decimal_mark = self._decimal_mark or self._find_decimal_mark(cells)
        values = None
        if self._decimal_mark != ",":
            with suppress(ValueError):
                values = np.fromiter(map(float, cells), np.float64, len(cells))
        if values is None:
            values = np.fromiter(map(self._number, cells), np.float64, len(cells))
        if not (finite := np.isfinite(values)).all():
            row, feature = divmod(int(finite.argmin()), len(features))
            raise self._bad_cell(lines[row], features[feature])
        return values.reshape(len(lines), len(features))

    def _find_decimal_mark(self, cells: list[str]) -> str:
        """Empty while all numbers are whole."""
        text = "".join(cells)
        points, commas = text.count("."), text.count(",")
        if commas <= points:
            return "." if points else ""
        # Semicolons are what a spreadsheet uses where the comma is the decimal mark.
        unclear = all(_THOUSANDS.fullmatch(cell) for cell in cells if "," in cell)
        return "." if unclear and self._separator != ";" else ","

    def _number(self, cell: str) -> float:
        if self._decimal_mark == ",":
            if "." in cell:
                return np.nan
            cell = cell.replace(",", ".")
        try:
            return float(cell)
        except ValueError:
            with suppress(ValueError):
                return float(_WORDS.get(cell.strip().lower(), cell.replace("−", "-")))
        return np.nan

    def _bad_cell(self, line: Line, index: int) -> InputError:
        cell = line.cells[index].strip()
        name = self._names[index] or str(index + 1)
        where = f"Line {line.number}, column {name!r} of {self._path}"
        if not cell:
            return InputError(f"{where} is empty. Fill in the value, or remove the row.")
        if ("." if self._decimal_mark == "," else ",") in cell and _NUMBER_LIKE.fullmatch(cell):
            return InputError(
                f"{where} holds {cell[:40]!r}, which is ambiguous. Use one decimal mark "
                "throughout, preferably a point, and no thousands separators."
            )
        return InputError(
            f"{where} holds {cell[:40]!r}, which is not a finite number. Correct it or remove the "
            "row. If the column holds labels or ids, set source.label_column or source.id_column."
        )


def _find_header(head: list[Line], words: set[str]) -> tuple[Line | None, int]:
    """The line of column names, if there is one, and where in `head` the data starts."""
    width = mode(line.extent for line in reversed(head))
    counts = [sum(map(bool, map(_NUMBER_LIKE.fullmatch, line.cells))) for line in head]
    usual = mode([count for count in reversed(counts) if count] or [0])
    first = next(at for at, count in enumerate(counts) if 2 * count > usual or count == usual)
    titled = [at for at in range(first + 1) if head[at].extent > 1 or width == 1]
    for at in titled:
        # A class may be called `y` or `image`, but then it comes again.
        below = {cell for line in head[at + 1 :] for cell in line.cells} if at == first else set()
        if any(fold(cell) in words and cell not in below for cell in head[at].cells):
            return head[at], at + 1
    if wide := [at for at in titled if at < first and 2 * head[at].extent > width]:
        at = max(wide, key=lambda at: sum(map(bool, head[at].cells)))
        return head[at], at + 1
    if _counts_columns(head[first]):
        return head[first], first + 1
    # A full line with any number in it is a faulty sample, not a title.
    faulty = (at for at in range(first) if counts[at] and len(head[at].cells) >= width)
    return None, next(faulty, first)


def _counts_columns(line: Line) -> bool:
    """Whether this is the header that pandas writes for unnamed columns."""
    numbers = [cell.strip() for cell in line.cells if _NUMBER_LIKE.fullmatch(cell)]
    return len(numbers) > 1 and numbers == [str(index) for index in range(len(numbers))]
