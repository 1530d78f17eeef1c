"""Features that look like something else: a column of classes, or one that dwarfs the rest."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.wording import counted
from anlle.tasks.sources.columns import CLASS_WORDS, listed, words
from anlle.tasks.sources.tables.column_roles import FEWEST_TELLING_ROWS

_MOST_ROWS, _MOST_VALUES = 1000, 1 << 18
# More columns than this that stand out alike are what the table is made of.
_MOST_SUSPECTS = 3
_MOST_CLASSES = 100
# Ratios of standard deviations. Whole numbers among fractions are suspect sooner.
_DWARFS, _WHOLE_DWARFS = 10, 5


class RowSample:
    """A seeded random sample of a table's rows, which may be sorted by class."""

    def __init__(self, width: int) -> None:
        self.rows, self._keys = np.empty((0, width)), np.empty(0)
        self._size = min(_MOST_ROWS, _MOST_VALUES // width)
        self._random, self._bar = np.random.default_rng(0), 1.0

    def add(self, rows: Array) -> None:
        keys = self._random.random(len(rows))
        self.rows = np.concatenate([self.rows, rows[keys < self._bar]])
        self._keys = np.concatenate([self._keys, keys[keys < self._bar]])
        if len(self._keys) > self._size:
            self._bar = np.sort(self._keys)[self._size]
            kept = self._keys < self._bar
            self.rows, self._keys = self.rows[kept], self._keys[kept]


def suspect_columns(rows: Array, names: Sequence[str], path: Path, *, labelled: bool) -> list[str]:
    """Return warnings about features that dwarf the rest or look like classes in `rows`."""
    if len(rows) < FEWEST_TELLING_ROWS or len(names) < 2:
        return []
    warnings, whole = [], (rows == rows.round()).all(axis=0)
    if large := _dwarfing(rows, whole):
        warnings.append(
            f"In {path.name}, {counted(len(large), 'column varies', 'columns vary')} far more "
            f"than the other features: {listed([names[at] for at in large])}. Such columns all but "
            "decide which samples are near. Rescale them, or leave them out with "
            "source.drop_columns."
        )
    if not labelled and (classes := _class_like(rows, whole, names)):
        warnings.append(
            f"In {path.name}, {counted(len(classes), 'column holds', 'columns hold')} a few "
            f"whole numbers, as classes do: {listed([names[at] for at in classes])}. Such columns "
            "are read as features. If one is the labels, set "
            "source.label_column; if not, source.labels = 'none'."
        )
    return warnings


def _dwarfing(rows: Array, whole: Array) -> list[int]:
    spreads = (rows / (np.abs(rows).max() or 1)).std(axis=0)
    order = np.argsort(-spreads)
    for count in range(min(_MOST_SUSPECTS, len(order) // 2), 0, -1):
        large, rest = order[:count], order[count:]
        ratio = _WHOLE_DWARFS if whole[large].all() and not whole[rest].all() else _DWARFS
        if spreads[large[-1]] > ratio * spreads[rest[0]] > 0:
            return sorted(map(int, large))
    return []


def _class_like(rows: Array, whole: Array, names: Sequence[str]) -> list[int]:
    ordered = np.sort(rows, axis=0)
    n_values = 1 + (ordered[1:] != ordered[:-1]).sum(axis=0)
    few = whole & (n_values > 1) & (n_values <= min(_MOST_CLASSES, len(rows) // 3))
    found: list[int] = np.flatnonzero(few).tolist()
    if named := [at for at in found if CLASS_WORDS.intersection(words(names[at]))]:
        return named
    if 2 * whole.sum() <= len(names):
        return found if len(found) <= _MOST_SUSPECTS else []
    # Among pixels or counts, classes stand at an edge, and alone are numbered and evenly used.
    numbered = ordered[-1] < ordered[0] + n_values + 1
    even = (rows == ordered[len(rows) // 2]).mean(axis=0) < 0.7
    found = np.flatnonzero(few & numbered & even).tolist()
    return found if found in ([0], [len(names) - 1]) else []
