"""The rows of an Excel workbook's sheets."""

import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Any

import openpyxl

from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.columns import as_text
from anlle.tasks.sources.formats.delimited import Line
from anlle.tasks.sources.limits import MOST_EXPANSION, expands_too_much

_MOST_BYTES, _MOST_CELLS = 1_000_000_000, 50_000_000


def read_sheets(path: Path) -> dict[str, list[Line]]:
    """Return the rows that are not blank, for each visible sheet that has any."""
    try:
        _require_small_enough(path)
        # openpyxl warns of styles and extensions that it could not keep if it saved the file.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            visible = (each for each in book.worksheets if each.sheet_state == "visible")
            sheets = {sheet.title: list(_lines(sheet, path)) for sheet in visible}
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise InputError(
            f"{path} is damaged, encrypted or no Excel workbook ({error}). Save it again as .xlsx."
        ) from None
    return {title: lines for title, lines in sheets.items() if lines}


def _require_small_enough(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > _MOST_BYTES or expands_too_much(unpacked, path.stat().st_size):
        raise InputError(
            f"{path} unpacks to {unpacked:,} bytes. The limits are {_MOST_BYTES:,} bytes, and "
            f"{MOST_EXPANSION} times its size. Save the table as .csv."
        )


def _lines(sheet: Any, path: Path) -> Iterator[Line]:
    sheet.reset_dimensions()  # Some programs declare a wrong size, which would cut the table short.
    n_cells = 0
    for number, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        if (n_cells := n_cells + 1 + len(values)) > _MOST_CELLS:
            raise InputError(
                f"The sheet {sheet.title!r} of {path} spans more than {_MOST_CELLS:,} cells, which "
                "is the limit. Delete stray cells far from the table, or save it as .csv."
            )
        if values.count(None) < len(values) and any(cells := list(map(_cell, values))):
            yield Line.of(number, cells)


def _cell(value: object) -> str:
    """Excel stores a date as its midnight."""
    is_date = isinstance(value, datetime) and value.time() == time()
    return as_text(value).removesuffix(" 00:00:00" if is_date else "")
