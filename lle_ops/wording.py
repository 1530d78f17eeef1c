"""Counts in messages, with their plurals written out."""

from typing import SupportsInt


def counted(count: SupportsInt, one: str, several: str | None = None) -> str:
    """Return a count with the words that agree with it, such as "1 file" or "2,000 files".

    Give `several` where the plural is more than an added "s", as in "row was" and "rows were".
    """
    number = int(count)
    return f"{number:,} {one if number == 1 else several or one + 's'}"
