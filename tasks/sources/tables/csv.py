"""A CSV or TSV table of features, read a batch of lines at a time."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import dropwhile, groupby, islice
from pathlib import Path
from statistics import mode

import numpy as np
import pyarrow as pa
from pyarrow import csv

from anlle.configs import schema
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.columns import as_label, fold, header_words
from anlle.tasks.sources.formats.delimited import Line, cell_of, find_separator, read_lines, uneven
from anlle.tasks.sources.tables.column_roles import Batch, Head, assign_roles, gap_error

# Also what was meant as a number, such as `12 kg` or `1,234.5`: its column is then refused at
# that cell, and not dropped as text.
_NUMBER_LIKE = re.compile(
    r"\W*\d([\d.,\s']*\d)?(\.?e[+-]?\d+|\.|[^\d.]*)\s*|\s*(true|false)\s*", re.IGNORECASE
)
_THOUSANDS = re.compile(r"\s*[+-]?[1-9]\d{0,2}(,\d{3})+\s*")
# As Python, JSON and NumPy print a list, which may be cut short with `...`.
_VECTOR = re.compile(r"\[\s*([-+.\d]|nan|null)([-+.,\deE\s]|nan|null|None|inf)*+\]", re.IGNORECASE)
_GAPS = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?"}
_WORDS = {"true": "1", "false": "0"}
_HEAD_LINES, _FEWEST_HEAD_LINES, _HEAD_CELLS = 1000, 30, 50_000
# The last of fewer rows may be the sum of the others by chance, so it must also say that it is.
_FEWEST_SUMMED = 10
# Larger batches take more memory and are no faster.
_BATCH_CELLS = 1 << 17


class CsvReader:
    """A `Reader` for CSV and TSV, whose first lines settle the header and the columns' types."""

    unit = "line"

    def __init__(self, path: Path, settings: schema.Source, known: Sequence[str]) -> None:
        self._path, self._separator = path, find_separator(path, spaces=True)
        self._decimal_mark, self._skips = "", settings.missing == "skip"
        self._vector_length, self._n_rows, self._sums = 0, 0, np.zeros(1)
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
            self._names = [""] * _has_row_names(header, rows) + header.cells[: header.extent]
        self._require_even(rows)
        values = [[row.cells[at] for row in rows] for at in range(len(self._names))]
        vectors = [at for at, cells in enumerate(values) if _holds_vectors(cells)]
        others = sorted(set(range(len(values))) - set(vectors))
        numeric = [at for at in others if any(map(_NUMBER_LIKE.fullmatch, values[at]))]
        texts = {at: values[at] for at in sorted(set(others) - set(numeric))}
        columns = Head(self._names, numeric, vectors, texts, values.__getitem__)
        self.roles = assign_roles(path, columns, settings, known)
        self._has_vectors = self.roles.features[0] in vectors
        self._run = _longest_run(self.roles.features)
        self._pieces = [self._piece(at) for at in self.roles.features if at not in self._run[1:]]
        if header and _counts_columns(header) and all(map(str.isdigit, rows[0].cells)):
            self.roles.warnings.append(
                f"Line {header.number} of {path.name} counts 0, 1, ... and was taken as the "
                "header. If it is a sample, put a header above it."
            )

    def batches(self, most_values: int) -> Iterator[Batch]:
        size, most_values = self._path.stat().st_size, min(most_values, _BATCH_CELLS)
        with closing(read_lines(self._path, self._separator)) as lines:
            rows = dropwhile(lambda line: line.number < self._first_line, lines)
            # How long a vector is shows only in the first row.
            n_rows = 1 if self._has_vectors else max(most_values // (len(self._names) + 8), 1)
            upcoming = list(islice(rows, 1))
            while upcoming:
                batch = [*upcoming, *islice(rows, n_rows - 1)]
                upcoming = list(islice(rows, 1))
                self._require_even(batch)
                parsed = self._parse(batch, min(batch[-1].offset / size, 1))
                yield parsed if upcoming else self._without_totals(parsed, batch[-1])
                n_rows = max(most_values // (len(self._names) + self._vector_length + 8), 1)

    def _without_totals(self, batch: Batch, last: Line) -> Batch:
        """Return the table's last batch, with its last row skipped if that sums up the others."""
        if (row := len(batch.numbers) - 1) in batch.gaps:
            return batch
        is_named, values = fold(last.cells[0]) in ("total", "sum"), batch.samples[-1]
        if (
            (is_named or self._n_rows > _FEWEST_SUMMED)
            and not self._has_vectors
            and values.any()
            # A spreadsheet saves its numbers as rounded as it shows them.
            and np.allclose(self._sums - values, values, rtol=1e-3, atol=0)
        ):
            gaps = batch.gaps | {row: f"line {last.number} holds the totals of the columns"}
            return replace(batch, samples=batch.samples[:-1], gaps=gaps)
        if is_named:
            self.roles.warnings.append(
                f"Line {last.number} of {self._path.name} was read as a sample, since it does not "
                "hold the sums of the columns. If it is none, delete it."
            )
        return batch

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
            n_cells = line.text.count("\n") + 1
            if n_cells != width and not line.extent <= width < n_cells:
                raise uneven(self._path, line, width)

    def _parse(self, lines: list[Line], done: float) -> Batch:
        rows = [self._split(line) for line in lines]
        features = ["\n".join([row[at] for at in self._pieces]) for row in rows]
        if self._has_vectors:
            features = list(map(self._vector_cells, lines, features))
            # Before the first vector, a gap is one cell long.
            gap = "\n" * (self._vector_length - 1)
            features = [each or gap for each in features]
        samples = self._numbers("\n".join(features)).reshape(len(lines), -1)
        finite = np.isfinite(samples)
        if not self._has_vectors:
            self._n_rows += len(lines)
            self._sums = self._sums + samples.sum(axis=0, where=finite)
        gaps = {
            row: self._gap(lines[row], features[row], ~finite[row])
            for row in np.flatnonzero(~finite.all(axis=1)).tolist()
        }
        ids, labels = (
            [] if at is None else [cell_of(row[self._piece(at)]) for row in rows]
            for at in (self.roles.id, self.roles.label)
        )
        return Batch(
            np.delete(samples, list(gaps), axis=0) if gaps else samples,
            ids,
            list(map(as_label, labels)),
            [line.number for line in lines],
            done,
            gaps,
            [[cell_of(row[self._piece(at)]) for row in rows] for at in self.roles.further],
        )

    def _split(self, line: Line) -> list[str]:
        """The line's cells, with the longest run of features left in one piece."""
        *before, rest = line.text.split("\n", self._run.start)
        if rest[-1:].isspace():  # There may be empty cells past the last column.
            rest = rest.rsplit("\n", line.text.count("\n") + 1 - len(self._names))[0]
        return before + rest.rsplit("\n", len(self._names) - self._run.stop)

    def _piece(self, column: int) -> int:
        """Where `_split` puts a column."""
        return column if column < self._run.stop else column - len(self._run) + 1

    def _vector_cells(self, line: Line, text: str) -> str:
        """`[1, 2]` or `[1 2]` with each value on a line of its own, or nothing for a gap."""
        cell, where = cell_of(text), self._where(line, self.roles.features[0])
        if cell.lower() in _GAPS or cell == "[]":
            return ""
        if not _VECTOR.fullmatch(cell) or "..." in cell:
            raise InputError(
                f"{where} holds {cell[:40]!r}, which is not a whole list of numbers. Write it "
                "out as in [0.1, 0.2], or leave the column out with source.drop_columns."
            )
        values = list(map(str.strip, cell[1:-1].split("," if "," in cell else None)))
        self._vector_length = self._vector_length or len(values)
        if len(values) != self._vector_length:
            raise InputError(
                f"{where} does not have the {self._vector_length} values of the first row. "
                "Correct it, or leave the column out with source.drop_columns."
            )
        return "\n".join(values)

    def _numbers(self, text: str) -> Array:
        """The number on each line of `text`, or NaN."""
        self._decimal_mark = self._decimal_mark or self._find_decimal_mark(text)
        try:
            # As one long column, a table costs the same whatever its width.
            [column] = csv.read_csv(
                pa.py_buffer(f"{text}\n".encode()),
                csv.ReadOptions(column_names=["value"], use_threads=False, block_size=1 << 24),
                csv.ParseOptions(delimiter="|", quote_char=False, ignore_empty_lines=False),
                csv.ConvertOptions(
                    column_types={"value": pa.float64()},
                    null_values=[],
                    decimal_point=self._decimal_mark or ".",
                ),
            )
        except pa.ArrowInvalid:
            return np.fromiter(map(self._number, text.split("\n")), np.float64)
        # `to_numpy` would import pandas.
        return np.concatenate([np.from_dlpack(chunk) for chunk in column.chunks])

    def _find_decimal_mark(self, text: str) -> str:
        """Return the decimal mark that `text` uses, or nothing if all its numbers are whole."""
        if "," not in text or text.count(",") <= text.count("."):
            return "." if "." in text else ""
        # Semicolons are what a spreadsheet uses where the comma is the decimal mark.
        unclear = all(_THOUSANDS.fullmatch(cell) for cell in text.split("\n") if "," in cell)
        return "." if unclear and self._separator != ";" else ","

    def _number(self, cell: str) -> float:
        """Parse a cell that Arrow refuses, such as `true` or a typeset minus; NaN if it is none."""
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

    def _gap(self, line: Line, text: str, bad: Array) -> str:
        """Why a row with `bad` features is skipped. Raises if it may not be."""
        cells, reasons = text.split("\n"), []
        for at in np.flatnonzero(bad).tolist():
            cell, column = cell_of(cells[at]), self.roles.features[0 if self._has_vectors else at]
            if cell.lower() not in _GAPS:
                raise self._bad_cell(self._where(line, column), cell)
            if not self._skips:
                problem = f"holds {cell!r}, which is not a finite number" if cell else "is empty"
                raise gap_error(self._where(line, column), problem)
            reasons.append(f"line {line.number} has no value in column {self._name(column)!r}")
        return reasons[0]

    def _name(self, column: int) -> str:
        return self._names[column] or str(column + 1)

    def _where(self, line: Line, column: int) -> str:
        return f"Line {line.number}, column {self._name(column)!r} of {self._path}"

    def _bad_cell(self, where: str, cell: str) -> InputError:
        if ("." if self._decimal_mark == "," else ",") in cell and _NUMBER_LIKE.fullmatch(cell):
            return InputError(
                f"{where} holds {cell[:40]!r}, which is ambiguous. Use one decimal mark "
                "throughout, preferably a point, and no thousands separators."
            )
        return InputError(
            f"{where} holds {cell[:40]!r}, which is not a finite number. Correct it or remove the "
            "row. If the column is no feature, name it in source.label_column, source.id_column "
            "or source.drop_columns."
        )


def _longest_run(columns: list[int]) -> range:
    """Return the longest run of consecutive numbers among `columns`."""
    runs = groupby(enumerate(columns), lambda pair: pair[1] - pair[0])
    longest = max(([column for _, column in run] for _, run in runs), key=len)
    return range(longest[0], longest[-1] + 1)


def _holds_vectors(cells: list[str]) -> bool:
    n_vectors = sum(cell[:1] == "[" and bool(_VECTOR.fullmatch(cell)) for cell in cells)
    return n_vectors > 0 and 2 * n_vectors > sum(cell.lower() not in _GAPS for cell in cells)


def _has_row_names(header: Line, rows: list[Line]) -> bool:
    """Whether the header is one cell short because, as in R, it does not name the row names."""
    width, names = len(header.cells) + 1, {row.cells[0] for row in rows}
    return (
        header.extent == width - 1
        and mode(len(row.cells) for row in rows) == width == max(row.extent for row in rows)
        and len(names) == len(rows)
        and not any(re.fullmatch(r"-\d+|-?\d*[.,]\d+(e.*)?|", name) for name in names)
    )


def _is_data(cell: str) -> bool:
    return bool(_NUMBER_LIKE.fullmatch(cell) or _VECTOR.fullmatch(cell))


def _find_header(head: list[Line], words: set[str]) -> tuple[Line | None, int]:
    """The line of column names, if there is one, and where in `head` the data starts."""
    width = mode(line.extent for line in reversed(head))
    counts = [sum(map(_is_data, line.cells)) for line in head]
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
    numbers = [cell for cell in line.cells if _NUMBER_LIKE.fullmatch(cell)]
    return len(numbers) > 1 and numbers == [str(index) for index in range(len(numbers))]
