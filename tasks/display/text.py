"""Users' text, made safe and short for a terminal, a log, a figure or a spreadsheet."""

import re
from collections.abc import Mapping, Sequence

_FORMULA = re.compile(r"(?![+-]?\d*\.?\d+\Z)[=+\-@\t\r]")


def printable(text: object) -> str:
    """Users' text with its control characters spelt out, so that it cannot drive a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(text))


def one_line(text: object) -> str:
    """`printable`, with line breaks spelt out too: a file's name must not start a line."""
    return printable(text).replace("\n", r"\n")


def as_spreadsheet_text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def text_table(rows: Sequence[Mapping[str, object]], *, floats: str = ".4g") -> str:
    """Aligned columns under their names; numbers to the right."""
    if not rows:
        return ""

    def cell(value: object) -> str:
        if isinstance(value, float):
            return format(value, floats)
        return "" if value is None else printable(value).replace("\n", " ")

    columns = []
    for name in rows[0]:
        cells = [name, *(cell(row[name]) for row in rows)]
        pad = str.rjust if any(isinstance(row[name], int | float) for row in rows) else str.ljust
        columns.append([pad(text, max(map(len, cells))) for text in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def shortened(text: str, width: int) -> str:
    """The end is kept, since that is where paths differ."""
    return text if len(text) <= width else f"…{text[1 - width :]}"
