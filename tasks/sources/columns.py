"""Ids and labels: what their columns are called, and how their values become text."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from anlle.configs import schema
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError, unknown
from anlle.tasks.sources.base import TEXT

# All in the form that `fold` gives, the likeliest first.
LABEL_NAMES = ("label", "labels", "class", "target", "targets", "category", "gnd", "y")
FILE_NAMES = (
    *("path", "paths", "filepath", "imagepath", "file", "files", "filename", "filenames"),
    *("image", "imagename"),
)
ID_NAMES = ("id", "ids", "sampleid", "imageid", *FILE_NAMES, "name", "sample")
INDEX_NAMES = ("index", "idx", "row", "indexlevel0", "unnamed:0", "unnamed:0.1")
PART_NAMES = ("split", "part", "subset", "set", "partition", "datasplit", "dataset", "usage")
# Where several rows say different things of one input, its value is all of them, joined by this.
SEVERAL = "; "
# Words of a name, such as `cell_type`, that hint at classes but are too vague to act on.
CLASS_WORDS = {
    *("label", "class", "target", "category", "kind", "type", "group", "cluster", "species"),
    *("digit", "outcome", "diagnosis"),
}


def words(name: str) -> list[str]:
    """Split a name into words: `patient` and `id` for `patient_id` or `PatientId`."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def fold(name: str) -> str:
    """Return a spelling that `File Name` shares with `file_name` and NumPy's `# filename`."""
    return re.sub(r"[\s_#-]+", "", unicodedata.normalize("NFKC", name).casefold())


def called(names: Sequence[str], usual: Sequence[str]) -> list[int]:
    """The indices of the names that are among `usual`, in the order of `usual`."""
    folded = [fold(name) for name in names]
    return [index for wanted in usual for index, name in enumerate(folded) if name == wanted]


def column(names: Sequence[str], wanted: str, key: str) -> int:
    """The index of the column that the setting `key` asks for."""
    if wanted in names:
        return names.index(wanted)
    if indices := called(names, [fold(wanted)]):
        return indices[0]
    raise unknown(key, wanted, names)


def label_column(names: Sequence[str], wanted: str | None, where: object) -> int | None:
    if wanted is not None:
        return column(names, wanted, "source.label_column")
    indices = called(names, LABEL_NAMES)
    if len(indices) > 1 and fold(names[indices[0]]) == fold(names[indices[1]]):
        raise InputError(
            f"{where} has labels under both {names[indices[0]]!r} and {names[indices[1]]!r}. "
            "Rename one, or choose with source.label_column."
        )
    return indices[0] if indices else None


def are_named(names: Sequence[str]) -> bool:
    """Whether the columns have names. Those that are only numbered go by their order."""
    return not all(name.isdigit() for name in names)


def matched(given: Sequence[str], known: Sequence[str]) -> list[int]:
    """The index in `given` of each of a run's `known` features."""
    # Case counts only where it tells the run's columns apart.
    key = str.casefold if len(set(map(str.casefold, known))) == len(set(known)) else str
    free: dict[str, list[int]] = {}
    # Last in the list, and so taken first, is a name spelt exactly as in the run.
    exact = set(known)
    for index in sorted(range(len(given)), key=lambda at: (given[at] in exact, -at)):
        free.setdefault(key(given[index]), []).append(index)
    found = [free[key(name)].pop() if free.get(key(name)) else -1 for name in known]
    if missing := [name for name, index in zip(known, found, strict=True) if index < 0]:
        raise InputError(
            f"The new table lacks {len(missing)} of the run's feature columns: {listed(missing)}. "
            "Add or rename them; their order does not matter."
        )
    return found


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:8])) + (", ..." if len(names) > 8 else "")


def if_all_empty(labels: Sequence[str], name: str, path: Path) -> list[str]:
    """A warning, if the label column `name` holds nothing."""
    warning = (
        f"The label column {name!r} of {path.name} is empty, so no sample has a label. Fill it, "
        "or choose another with source.label_column."
    )
    return [] if any(labels) else [warning]


def header_words(settings: schema.Source) -> set[str]:
    """Return the folded column names by which a line is known to be the header."""
    given = (settings.id_column, settings.label_column, settings.part_column, settings.group_column)
    chosen = (fold(name) for name in given if name and not name.isdigit())
    return {*LABEL_NAMES, *ID_NAMES, *INDEX_NAMES, *chosen}


def role_names(settings: schema.Source) -> list[str]:
    """Return the folded names of the columns that hold parts or groups, and so no labels."""
    chosen = filter(None, (settings.part_column, settings.group_column))
    return [*map(fold, chosen), "split"]


def unused_name(name: str, taken: Collection[str]) -> str:
    """Return `name`, with a number after it if it is taken."""
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 2))
    return next(each for each in chain([name], numbered) if each not in taken)


def as_text(value: object) -> str:
    """Return a cell as text. Text stays as typed, a stored 3.0 is 3, and a gap is empty."""
    if isinstance(value, float):
        return "" if value != value else str(int(value) if value.is_integer() else value)
    if isinstance(value, bytes):
        value = value.decode("utf-8", "backslashreplace")
    text = "" if value is None else str(value).rstrip("\0").strip()
    # JSON can spell half of a character, which no store can hold.
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def as_label(value: object) -> str:
    """Return a cell as a label, spelt so that labels which look the same are one class."""
    return unicodedata.normalize("NFC", as_text(value)).replace("\N{NO-BREAK SPACE}", " ")


def label_vector(values: Array, n_samples: int, where: str) -> Array:
    """One label for each sample, from a vector, a single row or column, or one-hot rows."""
    if sum(length > 1 for length in values.shape) <= 1:
        values = values.ravel()
    if len(values) != n_samples:
        raise InputError(f"{where} has {len(values):,} labels for {n_samples:,} samples.")
    if values.ndim > 1:
        one_hot = values.ndim == 2 and values.dtype.kind in "biuf" and np.isin(values, (0, 1)).all()
        if not one_hot or (values.sum(axis=1) > 1).any():
            raise InputError(
                f"{where} has shape {values.shape} and is not one-hot. Give each sample one label."
            )
        values = np.where(values.any(axis=1), values.argmax(axis=1), np.nan)
    if values.dtype.kind in "iu":
        return values.astype(TEXT)
    return np.array([as_label(value) for value in values.tolist()], TEXT)


def id_problem(ids: Sequence[str], locate: Callable[[int], str]) -> str | None:
    """Why these cannot be ids, if one is missing or repeated. `locate` names a row."""
    first: dict[str, int] = {}
    for row, id_ in enumerate(ids):
        if not id_:
            return f"{locate(row)} has no id"
        if first.setdefault(id_, row) != row:
            return f"{locate(first[id_])} and {locate(row)} have the same id, {id_!r}"
    return None
