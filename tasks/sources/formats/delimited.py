"""The rows of a CSV or TSV file, whichever separator it was saved with."""

import csv
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.limits import require_short_enough

# A tie goes to the earlier: `1,5;2,5` splits evenly at commas too.
_SEPARATORS = "\t;,"


@dataclass(frozen=True, slots=True)
class Line:
    """One row of a text table, split into cells.

    `number` is the line as an editor shows it. `offset` is roughly how many bytes have been read.
    """

    number: int
    cells: list[str]
    offset: int

    @property
    def extent(self) -> int:
        """The number of cells, less the empty ones at the end."""
        extent = len(self.cells)
        while not self.cells[extent - 1].strip():
            extent -= 1
        return extent


def find_separator(path: Path, *, spaces: bool = False) -> str:
    """The separator that splits most of the first lines into equally many cells."""
    with _opened(path) as file:
        lines = [line for line in (*file.readlines(1 << 14), *islice(file, 20)) if line.strip()]
    for line in lines:
        require_short_enough(1 + max(map(line.count, _SEPARATORS)))
    best = max(_SEPARATORS, key=lambda separator: _agreement(lines, separator))
    if spaces and 2 * _agreement(lines, best) < len(lines):
        return max((best, " "), key=lambda separator: _agreement(lines, separator))
    return best if _agreement(lines, best) else ","


def read_lines(path: Path, separator: str) -> Generator[Line]:
    """Every row that is not blank."""
    with _opened(path) as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
        number = 1
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield Line(number, cells, file.buffer.tell())
                number = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"Line {number} of {path} is not valid CSV ({error}). Check its quotation marks."
            ) from None


def uneven(path: Path, line: Line, width: int) -> InputError:
    return InputError(
        f"Line {line.number} of {path} has {line.extent} cell(s), but the table has {width} "
        "column(s). Look for a missing value or column name, or a separator that needs quotes."
    )


def _agreement(lines: list[str], separator: str) -> int:
    try:
        widths = Counter(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
    except csv.Error:  # With the wrong separator, a long line is one oversized cell.
        return 0
    return max((count for width, count in widths.items() if width > 1), default=0)


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text: it holds the byte 0x{error.object[error.start]:02x}. "
            "Save it again as UTF-8 (in Excel, as 'CSV UTF-8')."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
