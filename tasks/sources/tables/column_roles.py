"""What each column of a table of features is for."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from anlle.configs import schema
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.wording import counted
from anlle.tasks.sources import columns

_ID_WORDS = {"id", "uid", "uuid", "identifier"}
# These may also measure something, as `atomic_number` does, but then their values repeat.
_SERIAL_WORDS = {"no", "nr", "number", "key", "index", "idx", "serial", "barcode", "accession"}
# What R, readr and databases call a column of row names.
_COUNTER_NAME = re.compile(r"X(\.\d+)?|\.\.\.1|#|(?i:row.?(names?|id|num)|obs)")
# In fewer rows, measurements may well differ from each other by chance.
FEWEST_TELLING_ROWS = 20


@dataclass(frozen=True)
class Head:
    """A table's columns, as its first rows show them.

    `numeric` columns and `vectors` could be features. `texts` holds the first values of those with
    text, and `cells` gives those of a numeric one as text. `index` is a data frame's stored index.
    """

    names: Sequence[str]
    numeric: Sequence[int]
    vectors: Sequence[int]
    texts: Mapping[int, Sequence[str]]
    cells: Callable[[int], Sequence[str]]
    index: Sequence[int] = ()


@dataclass(frozen=True)
class Roles:
    """The indices of a table's id, label and feature columns.

    Ids that were only `guessed` give way to row numbers if they repeat. The `further` columns are
    carried along as the user's own.
    """

    id: int | None
    label: int | None
    features: list[int]
    guessed: bool
    warnings: list[str]
    names: Sequence[str]
    feature_names: list[str]
    further: list[int]


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a table.

    `numbers` are their lines or rows in the file, and `done` is the share of the file read so far.
    `gaps` says, by index in the batch, why a row is skipped. Only `samples` leaves those rows out.
    """

    samples: Array
    ids: list[str]
    labels: list[str]
    numbers: Sequence[int]
    done: float
    gaps: dict[int, str]
    further: list[list[str]]


class Reader(Protocol):
    """A table of features in one file format, read in batches."""

    @property
    def roles(self) -> Roles: ...

    @property
    def unit(self) -> str:
        """What `Batch.numbers` count."""
        ...

    def batches(self, most_values: int) -> Iterator[Batch]: ...


def assign_roles(path: Path, head: Head, settings: schema.Source, known: Sequence[str]) -> Roles:
    """Decide which columns hold the ids, the labels and the features.

    `known` names the features of a finished run, if the table holds new samples for it.
    """
    dropped = {
        columns.column(head.names, name, "source.drop_columns")
        for name in settings.drop_columns
        if not known or _has(head.names, name)
    }
    # A part or a group may be a number, or the only text that repeats, but is no feature or label.
    of_roles = columns.called(head.names, columns.role_names(settings))
    chosen = [name for name in (settings.part_column, settings.group_column) if name]
    dropped |= {at for at in of_roles if at in head.texts or _has(chosen, head.names[at])}
    vector = _vector_column(path, head, dropped, settings.variable)
    by_name = vector is None and columns.are_named(known) and columns.are_named(head.names)
    fixed = columns.matched(head.names, known) if by_name else [] if vector is None else [vector]
    # These columns have their role, be their name `image` or `label`.
    settled = {*dropped, *fixed}
    names = ["(settled)" if at in settled else name for at, name in enumerate(head.names)]
    numeric = [at for at in head.numeric if at not in settled]
    texts = {at: values for at, values in head.texts.items() if at not in settled}

    # Beside `x`, `y` is a coordinate.
    has_x = bool(columns.called(head.names, ["x"]))
    plain = ["" if has_x and columns.fold(name) == "y" else name for name in names]
    optional = bool(known) or settings.label_table is not None
    wanted_id = _own(settings.id_column, names, optional)
    wanted_label = _own(settings.label_column, names, optional)
    label = columns.label_column(names if wanted_label else plain, wanted_label, path)
    ids = [at for at in columns.called(names, columns.ID_NAMES) if at in texts or at in numeric]
    if wanted_id is not None:
        ids.insert(0, columns.column(names, wanted_id, "source.id_column"))
    ids = [at for at in ids if at != label]
    counters = [*head.index, *columns.called(names, columns.INDEX_NAMES)]
    counters += [0] if not columns.fold(names[0]) else []
    counters += [at for at in numeric if _is_row_counter(head, at)]
    counters = [at for at in counters if at != label and at not in settled]
    keys = [at for at in numeric if at != label and _is_key(head, at)]
    named_labels = [at for at in columns.called(plain, columns.LABEL_NAMES) if plain[at] != "y"]
    reserved = {label, *ids, *counters, *keys, *named_labels}

    spare = {at: values for at, values in texts.items() if at not in reserved and any(values)}
    distinct = [at for at, values in spare.items() if _all_differ(values)]
    repeating = [at for at in spare if at not in distinct]
    unique_keys = [at for at in keys if _all_differ(head.cells(at))]
    id_ = next(iter(ids or (distinct if len(distinct) == 1 else unique_keys + counters)), None)
    warnings = []
    if label is None and len(repeating) == 1 and settings.labels is None:
        [label] = repeating
        warnings.append(
            f"The column {names[label]!r} of {path.name} was taken as the labels. Confirm that "
            "with source.label_column, or set source.labels = 'none'."
        )
    features = sorted(fixed) or [at for at in numeric if at not in reserved]
    if not features:
        raise InputError(
            f"{path} has no column of numbers to embed, only {columns.listed(head.names)}. Give "
            "each feature a column of its own. A table of labels belongs in source.labels."
        )
    used = {id_, label, *features, *counters, *dropped}
    unused = [name for at, name in enumerate(names) if at not in used and name]
    # Beside a column of vectors, nobody takes the other columns for features.
    if unused and vector is None:
        warnings.append(
            f"{counted(len(unused), 'column')} of {path.name} "
            f"{'is not a feature and was' if len(unused) == 1 else 'are not features and were'} "
            f"left out of the comparison: {columns.listed(unused)}."
        )
    feature_names = [head.names[at] for at in features] if vector is None else ["vector"]
    spent = {id_, *features, *counters, *head.vectors, label if settings.has_own_labels else None}
    further = [at for at, name in enumerate(head.names) if name and at not in spent]
    return Roles(id_, label, features, not ids, warnings, head.names, feature_names, further)


def _vector_column(path: Path, head: Head, dropped: set[int], wanted: str | None) -> int | None:
    vectors = [at for at in head.vectors if at not in dropped]
    names = [head.names[at] for at in vectors]
    for name in names:
        if columns.fold(name) in columns.LABEL_NAMES:
            raise InputError(f"The column {name!r} of {path} holds lists. Give each row one label.")
    if wanted is not None:
        return vectors[columns.column(names, wanted, "source.variable")]
    if len(vectors) > 1:
        raise InputError(
            f"{path} has several columns of vectors: {columns.listed(names)}. "
            "Choose one with source.variable."
        )
    return vectors[0] if vectors else None


def _is_key(head: Head, at: int) -> bool:
    """Whether a numeric column, such as `patient_id`, names things instead of measuring them."""
    words = columns.words(head.names[at])
    if not words or columns.CLASS_WORDS.intersection(words):
        return False
    if _ID_WORDS & {words[0], words[-1]}:
        return _all_whole(head.cells(at))
    # In `patientid` the word cannot be told from the end of `lipid`: the values must decide.
    if words[-1] in _SERIAL_WORDS or words[-1].endswith("id"):
        cells = head.cells(at)
        return len(cells) >= FEWEST_TELLING_ROWS and _all_whole(cells) and _all_differ(cells)
    return False


def _is_row_counter(head: Head, at: int) -> bool:
    if not _COUNTER_NAME.fullmatch(head.names[at]):
        return False
    cells = head.cells(at)
    if not (all(map(str.isdecimal, cells)) and _all_differ(cells)):
        return False
    counts = [int(cell) - row for row, cell in enumerate(cells)] in (
        [0] * len(cells),
        [1] * len(cells),
    )
    # Rows that were filtered or shuffled no longer count, but beside `Y`, `X` is a coordinate.
    if len(cells) < FEWEST_TELLING_ROWS:
        return counts and "Y" not in head.names
    return counts or "Y" not in head.names


def _all_whole(cells: Sequence[str]) -> bool:
    return all(re.fullmatch(r"-?\d*([.,]0+)?", cell) for cell in cells)


def _all_differ(cells: Sequence[str]) -> bool:
    return len(set(cells)) == len(cells)


def _own(wanted: str | None, names: Sequence[str], optional: bool) -> str | None:
    """Return `wanted`, or None if it is `optional` and this table has no such column.

    A column's name may be meant for a label table alone, and new samples need no labels.
    """
    return None if wanted is None or (optional and not _has(names, wanted)) else wanted


def _has(names: Sequence[str], wanted: str) -> bool:
    return bool(columns.called(names, [columns.fold(wanted)]))


def gap_error(where: str, problem: str) -> InputError:
    return InputError(
        f'{where} {problem}. Fill in the value, or set source.missing = "skip" to leave out '
        "such rows."
    )
