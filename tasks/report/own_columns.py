"""The user's own columns on the page, and the rates of findings by their values."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.tasks.checks.column import Column
from anlle.tasks.checks.registry import CHECKS
from anlle.tasks.report.packing import packed_json
from anlle.tasks.results.cases import Cases
from anlle.tasks.results.rates import judged_kinds, rate_rows, rates_by
from anlle.tasks.results.table import Table
from anlle.tasks.sources.base import TEXT
from anlle.tasks.sources.categories import categories

_LONGEST_TEXT, _MOST_BYTES = 200, 4_000_000
# Whole numbers with more values than this are a measurement, and with fewer they name things.
_MOST_CATEGORIES = 30
_MOST_RATE_ROWS = 20


@dataclass(frozen=True)
class OwnColumns:
    """`shown` are the inputs that the page holds."""

    table: Table
    shown: Array

    @cached_property
    def values(self) -> dict[Column, Array]:
        """As many as there is room for. The user's name could be anything, so it is a title."""
        found, room = dict[Column, Array](), _MOST_BYTES
        for number, column in enumerate(self.table.user_columns.values()):
            declared, values = _for_the_page(column, self.table[column.name][self.shown])
            if (size := len(packed_json(values.tolist()))) <= room:
                room -= size
                found[replace(declared, name=f"own{number}")] = values
        return found

    @property
    def left_out(self) -> list[str]:
        titles = {column.title for column in self.values}
        return [name for name in self.table.user_columns if name not in titles]


def _for_the_page(column: Column, values: Array) -> tuple[Column, Array]:
    if column.type == "number":
        is_gap = column.is_blank(values)
        if values.dtype.kind == "f" or len(np.unique(values[~is_gap])) > _MOST_CATEGORIES:
            return replace(column, colouring="amount"), np.where(is_gap, np.nan, values)
        values = np.where(is_gap, "", np.asarray(values).astype(TEXT))
    with suppress(InputError):  # Dates in several spellings stay as they are.
        values = categories(values, column.name)
    cut = [
        each if len(each) <= _LONGEST_TEXT else f"{each[:_LONGEST_TEXT]}…"
        for each in values.tolist()
    ]
    return replace(column, type="text", colouring="category", when_empty="none"), np.array(
        cut, TEXT
    )


def rate_tables(cases: Cases, filterable: Collection[Column]) -> list[dict[str, Any]]:
    """A table for each column that has several values, those with one that stands out first."""
    kinds = [kind for kind in judged_kinds(cases) if len(cases.worst_first(kind))]
    filters = {each.title: each.name for each in filterable if each.type == "text"}
    filters |= {"group": "group", "label": "label", "part": "part"}
    tables = []
    for name in (*cases.table.user_columns, "group", "label", "part") if kinds else ():
        with suppress(InputError):
            if len(rows := rate_rows(rates_by(cases, name, kinds))) > 1:
                tables.append(
                    {
                        "column": name,
                        "filter": filters.get(name),
                        "kinds": {kind: CHECKS[kind].title for kind in kinds},
                        "rows": rows[:_MOST_RATE_ROWS],
                        "n_values": len(rows),
                        "stands_out": any(rows[0][kind]["stands_out"] for kind in kinds),
                    }
                )
    return sorted(
        tables, key=lambda each: each["column"] in ("label", "part") or not each["stands_out"]
    )
