"""A user's column as categories: values that people would call the same are one."""

import re
import unicodedata
from collections import Counter

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.base import TEXT

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){1,2}"
    rf"|\d\d?[-. ]*{_MONTH}[-, ]*(?:\d\d){{1,2}}|{_MONTH} \d\d?,? \d{{4}}"
)


def categories(values: Array, name: str) -> Array:
    """Return the values of the column `name`, each in the commonest of its spellings.

    Case, spacing and a final full stop do not tell values apart. Dates in several formats are an
    error, since 01/02/2024 may or may not be the day that another row calls 2024-02-01.
    """
    texts = values.tolist()
    commonest: dict[str, str] = {}
    spelling = {
        text: commonest.setdefault(_key(text), text) for text, _ in Counter(texts).most_common()
    }
    formats = {_format(key): text for key, text in commonest.items() if _DATE.fullmatch(key)}
    if len(formats) > 1:
        one, other, *_ = formats.values()
        raise InputError(
            f"The column {name!r} spells dates in several ways, such as {one!r} and {other!r}, so "
            "equal days cannot be told from different ones. Write them all as 2024-03-31."
        )
    return np.array([spelling[text] for text in texts], TEXT)


def _key(text: str) -> str:
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".") or text
    return re.sub(r"\b0(?=\d\b)", "", key) if _DATE.fullmatch(key) else key


def _format(date: str) -> str:
    return re.sub(r"\d\d?", "d", re.sub(r"\d{4}", "y", re.sub(_MONTH, "m", date)))
