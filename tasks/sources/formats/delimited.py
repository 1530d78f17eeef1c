"""The rows of a CSV or TSV file, whichever separator and compression it was saved with."""

import bz2
import csv
import gzip
import lzma
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from io import TextIOWrapper
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from anlle.lle_ops.errors import InputError
from anlle.lle_ops.wording import counted
from anlle.tasks.sources.limits import (
    MOST_EXPANSION,
    MOST_FEATURES,
    expands_too_much,
    require_short_enough,
)


def _open_zstd(file: BinaryIO) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(file, "zstd")


_UNPACKERS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstd,
}
TEXT_ENDINGS = tuple(
    kind + packing for kind in (".csv", ".tsv", ".txt") for packing in ("", *_UNPACKERS)
)

# A tie goes to the earlier: `1,5;2,5` splits evenly at commas too.
_SEPARATORS = "\t;,"
# Line breaks within a quoted cell are swapped for control characters that count as spaces.
_HIDE_BREAKS, _SHOW_BREAKS = str.maketrans("\r\n", "\x1e\x1f"), str.maketrans("\x1e\x1f", "\r\n")
_LONGEST_LINE = 32 * MOST_FEATURES


@dataclass(frozen=True)
class Line:
    """One row of a text table.

    `number` is the line as an editor shows it. `offset` is roughly how many bytes have been read.
    `text` has each cell on a line of its own, so that a long row can be parsed without splitting.
    """

    number: int
    text: str
    offset: int

    @classmethod
    def of(cls, number: int, cells: list[str]) -> "Line":
        return cls(number, "\n".join(cell.translate(_HIDE_BREAKS) for cell in cells), 0)

    @cached_property
    def cells(self) -> list[str]:
        # Most cells of a large table repeat others, and are then held only once.
        return list(map(sys.intern, map(cell_of, self.text.split("\n"))))

    @property
    def extent(self) -> int:
        """The number of cells, less the empty ones at the end."""
        return self.text.rstrip().count("\n") + 1


def cell_of(text: str) -> str:
    """The cell that a line of `Line.text` stands for."""
    return text.strip() if text.isprintable() else text.strip().translate(_SHOW_BREAKS)


def find_separator(path: Path, *, spaces: bool = False) -> str:
    """The separator that splits most of the first lines into equally many cells."""
    lines, length = list[str](), 0
    with _opened(path) as (texts, _):
        for line in filter(str.strip, texts):
            require_short_enough(1 + max(map(line.count, _SEPARATORS)))
            lines.append(line)
            length += len(line)
            if len(lines) > 20 and length > 1 << 14:
                break
    best = max(_SEPARATORS, key=lambda separator: _agreement(lines, separator))
    if spaces and 2 * _agreement(lines, best) < len(lines):
        return max((best, " "), key=lambda separator: _agreement(lines, separator))
    return best if _agreement(lines, best) else ","


def read_lines(path: Path, separator: str) -> Generator[Line]:
    """Every row that is not blank."""
    with _opened(path) as (texts, file):
        number = 1
        for line in texts:
            is_aligned = separator == " " and (line[0] == " " or "  " in line)
            if '"' in line or is_aligned:
                rest = chain([line], texts)
                reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
                try:
                    cells = next(reader)
                except csv.Error as error:
                    raise InputError(
                        f"Line {number} of {path} is not valid CSV ({error}). Check its "
                        "quotation marks."
                    ) from None
                if (n_lines := reader.line_num) > 1:
                    cells = [cell.translate(_HIDE_BREAKS) for cell in cells]
                text = "\n".join(cells)
            else:
                text, n_lines = line.rstrip("\r\n").replace(separator, "\n"), 1
            if text and not text.isspace():
                yield Line(number, text, file.tell())
            number += n_lines


def uneven(path: Path, line: Line, width: int) -> InputError:
    return InputError(
        f"Line {line.number} of {path} has {counted(line.extent, 'cell')}, but the table has "
        f"{counted(width, 'column')}. Look for a missing value or column name, or a separator "
        "that needs quotes."
    )


def _agreement(lines: list[str], separator: str) -> int:
    try:
        widths = Counter(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
    except csv.Error:  # With the wrong separator, a long line is one oversized cell.
        return 0
    return max((count for width, count in widths.items() if width > 1), default=0)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Iterator[str], BinaryIO]]:
    """The lines of text, and the file on disk that they come from."""

    def lines(text: TextIOWrapper) -> Iterator[str]:
        unpacked, packed = 0, path.stat().st_size
        while line := text.readline(_LONGEST_LINE):
            if expands_too_much(unpacked := unpacked + len(line), packed):
                raise InputError(
                    f"{path} unpacks to more than {MOST_EXPANSION} times its size, which is the "
                    "limit. If you trust it, unpack it first."
                )
            if len(line) == _LONGEST_LINE:
                raise InputError(
                    f"{path} has a line of {_LONGEST_LINE:,} characters or more, which is the "
                    "limit. Give each sample a line of its own."
                )
            yield line

    unpack = _UNPACKERS.get(path.suffix.lower())
    try:
        with (
            path.open("rb") as file,
            TextIOWrapper(unpack(file) if unpack else file, "utf-8-sig", newline="") as text,
        ):
            yield lines(text), file
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text: it holds the byte 0x{error.object[error.start]:02x}. "
            "Save it again as UTF-8 (in Excel, as 'CSV UTF-8')."
        ) from None
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or f"it is cut short or damaged ({error})"
        raise InputError(f"Cannot read {path}: {reason}.") from None
