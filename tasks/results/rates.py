"""How often each kind of fault occurs for each value of a column, and where that is no chance."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.tasks.checks.registry import fault_kinds
from anlle.tasks.results.cases import Cases
from anlle.tasks.sources.base import TEXT
from anlle.tasks.sources.categories import categories
from anlle.tasks.sources.columns import column

# At most one collection in this many has a value marked although all its values are alike.
_ONE_IN = 1000
# In a large collection even a slight difference is no chance, so the summary asks for this ratio.
_RATIO_NAMED = 2.0
_MOST_MEASUREMENTS, _RANGES = 20, 5
# Any other name that the user and anlle both have, such as `confidence`, means the user's column.
_OURS = ("label", "part", "group")


@dataclass(frozen=True)
class Rates:
    """The findings of one `kind` for each of the `values` of a `column`.

    `judged` counts the inputs that could have the finding, and `flagged` those that do. `chance` is
    how likely so many would be if all values were alike.
    """

    column: str
    kind: str
    values: list[str]
    judged: Array
    flagged: Array
    chance: Array

    @property
    def rate(self) -> Array:
        return np.asarray(self.flagged / self.judged.clip(min=1))

    @property
    def rate_elsewhere(self) -> Array:
        others = (self.judged.sum() - self.judged).clip(min=1)
        return np.asarray((self.flagged.sum() - self.flagged) / others)


def rates_by(cases: Cases, name: str, kinds: Sequence[str]) -> list[Rates]:
    """Return the rates of each of these kinds, for the values of the column `name`."""
    from scipy.stats import hypergeom

    table, own = cases.table, f"source_{name}"
    offered = [*table.user_columns, *_OURS, *(c.name for c in table.columns if c.type != "matrix")]
    offered = list(dict.fromkeys(offered))
    name = offered[column(offered, own if own in table and name not in _OURS else name, "column")]
    names, code = np.unique(_as_categories(cases.table[name], name), return_inverse=True)
    found = []
    for kind in kinds:
        inputs, is_judged = cases.worst_first(kind), cases.is_judged(kind)
        judged = np.bincount(code[is_judged], minlength=len(names))
        flagged = np.bincount(code[inputs], minlength=len(names))
        # The members of a group of copies are one event, and not many that happen to coincide.
        events = np.unique(np.column_stack([code[inputs], cases.case_numbers(kind)]), axis=0)
        counts, chance = np.bincount(events[:, 0], minlength=len(names)), np.ones(len(names))
        units = judged - flagged + counts
        some = counts > 0
        chance[some] = hypergeom.sf(counts[some] - 1, units.sum(), len(events), units[some])
        found.append(Rates(name, kind, names.tolist(), judged, flagged, chance))
    return found


def beyond_chance(tables: Sequence[Rates]) -> list[Array]:
    """For each table, which values stand out, given that all of these were looked at."""
    n_tests = sum(len(each.values) for each in tables if each.flagged.any())
    return [each.chance * n_tests * _ONE_IN < 1 for each in tables]


def rate_rows(tables: Sequence[Rates]) -> list[dict[str, Any]]:
    """Return a row for each value: first those that stand out, then by their rate of faults."""
    marks, first = beyond_chance(tables), tables[0]
    least_likely = np.where(marks, [each.chance for each in tables], 1).min(axis=0)
    rates, sizes = [each.rate for each in tables], np.max([each.judged for each in tables], axis=0)
    return [
        {"value": first.values[at], "inputs": int(sizes[at])}
        | {
            each.kind: {
                "count": int(each.flagged[at]),
                "rate": float(rate[at]),
                "stands_out": bool(is_marked[at]),
            }
            for each, rate, is_marked in zip(tables, rates, marks, strict=True)
        }
        for at in np.lexsort((-sizes, -np.sum(rates, axis=0), least_likely)).tolist()
    ]


def judged_kinds(cases: Cases) -> list[str]:
    """Return the kinds of fault that the run could judge."""
    return [k for k in fault_kinds() if k not in cases.stage.unjudged or len(cases.worst_first(k))]


def standing_out(cases: Cases) -> tuple[Rates, int] | None:
    """Return the table and the value, among the user's columns and groups, that stand out most."""
    names = [*cases.table.user_columns, *(["group"] if (cases.table["group"] != "").any() else [])]
    kinds, tables = [kind for kind in judged_kinds(cases) if len(cases.worst_first(kind))], []
    for name in names if kinds else ():
        with suppress(InputError):  # Its dates cannot be compared, as `--by` would explain.
            tables += rates_by(cases, name, kinds)
    marked = [
        (each, int(at))
        for each, is_marked in zip(tables, beyond_chance(tables), strict=True)
        for at in np.flatnonzero(is_marked & (each.rate >= _RATIO_NAMED * each.rate_elsewhere))
    ]
    return min(marked, key=lambda pair: pair[0].chance[pair[1]], default=None)


def _as_categories(values: Array, name: str) -> Array:
    """Measurements with many different values are cut into ranges that are equally full."""
    if values.dtype.kind in "TU":
        return categories(values, name)
    if values.dtype.kind != "f":
        return np.where(np.ma.getmaskarray(values), "", np.asarray(values).astype(TEXT))
    is_gap = np.isnan(values)
    if len(np.unique(values[~is_gap])) <= _MOST_MEASUREMENTS:
        return np.where(is_gap, "", values.astype(TEXT))
    edges = np.unique(np.nanquantile(values, np.linspace(0, 1, _RANGES + 1)))
    names = np.array([f"{low:.6g} to {high:.6g}" for low, high in pairwise(edges)], TEXT)
    return np.where(is_gap, "", names[np.searchsorted(edges[1:-1], values, side="right")])
