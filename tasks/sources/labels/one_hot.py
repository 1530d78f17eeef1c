"""A table with a column of ones and zeros for each class."""

from dataclasses import replace

import numpy as np

from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.columns import listed
from anlle.tasks.sources.labels.table import LabelTable

_WORDS = {"true": 1, "yes": 1, "x": 1, "false": 0, "no": 0, "": 0}
_NEITHER = -1
# A column of marks with a slip in it must be refused, and not pass for a column of facts.
_MOST_SLIPS = 0.01


def folded_into_labels(table: LabelTable, *, is_expected: bool) -> LabelTable | None:
    """Return the table with one last column `label` for its classes' columns, if it has such.

    Unless labels are expected, flags that most rows lack, or of which some have several, are none.
    """
    marks = {at: found for at, cells in enumerate(table.columns) if (found := _marks(cells))}
    if len(classes := [at for at in marks if table.names[at]]) < 2:
        return None
    values, names = np.array([marks[at] for at in classes]), [table.names[at] for at in classes]
    ones, slips = values == 1, values == _NEITHER
    # A row of totals or units has no mark at all, and names no input.
    if (slips := slips & (values == 0).any(axis=0)).any() and is_expected:
        at, row = np.argwhere(slips)[0]
        raise InputError(
            f"In {table.locate(row)} of {table.path}, the column {names[at]!r} holds "
            f"{table.columns[classes[at]][row]!r}. Mark each class with 1 or 0."
        )
    counts = ones.sum(axis=0)
    if (counts > 1).any() and is_expected:
        row = int(counts.argmax())
        raise InputError(
            f"In {table.locate(row)} of {table.path}, several classes are marked: "
            f"{listed([name for name, one in zip(names, ones[:, row], strict=True) if one])}. "
            "anlle takes one label an image. Keep one mark in each row, choose one column with "
            "source.label_column, or set source.labels = 'none'."
        )
    if (counts > 1).any() or (counts == 1).mean() < (0.5 if is_expected else 0.9):
        return None
    labels = np.array([*names, ""], object)[np.where(counts, ones.argmax(axis=0), -1)].tolist()
    others = sorted(set(range(len(table.names))) - set(classes))
    return replace(
        table,
        names=[*(table.names[at] for at in others), "label"],
        columns=[*(table.columns[at] for at in others), labels],
    )


def _marks(cells: list[str]) -> list[int]:
    """Each cell as 1, 0 or `_NEITHER`; nothing if the column is not one of marks."""
    most_slips = max(_MOST_SLIPS * len(cells), 1)
    if len(spellings := set(cells)) > most_slips + len(_WORDS):
        return []
    meaning = {cell: _mark(cell) for cell in spellings}
    marks = [meaning[cell] for cell in cells]
    n_marked = sum(1 for cell in cells if cell and meaning[cell] != _NEITHER)
    return marks if marks.count(_NEITHER) <= min(most_slips, n_marked - 1) else []


def _mark(cell: str) -> int:
    try:
        return {0.0: 0, 1.0: 1}.get(float(cell.replace(",", ".")), _NEITHER)
    except ValueError:
        return _WORDS.get(cell.lower(), _NEITHER)
