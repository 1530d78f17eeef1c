"""A table with a column of ones and zeros for each class."""

from dataclasses import replace

import numpy as np

from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.columns import listed
from anlle.tasks.sources.labels.table import LabelTable

_ONES = {"1", "1.0", "1,0", "true", "yes", "x"}
_ZEROS = {"0", "0.0", "0,0", "false", "no", ""}


def folded_into_labels(table: LabelTable, *, is_expected: bool) -> LabelTable | None:
    """Return the table with one last column `label` for its classes' columns, if it has such.

    Unless labels are expected, flags that most rows lack, or of which some have several, are none.
    """
    classes = [at for at, cells in enumerate(table.columns) if table.names[at] and _is_flag(cells)]
    if len(classes) < 2:
        return None
    ones = np.array([[cell.lower() in _ONES for cell in table.columns[at]] for at in classes])
    counts, names = ones.sum(axis=0), [table.names[at] for at in classes]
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


def _is_flag(cells: list[str]) -> bool:
    values = {cell.lower() for cell in set(cells)}
    return values <= _ONES | _ZEROS and values != {""}
