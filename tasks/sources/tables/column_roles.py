"""What each column of a table of features is for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from anlle.configs import schema
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources import columns


@dataclass(frozen=True)
class Roles:
    """The indices of a table's id, label and feature columns.

    Ids that were only `guessed` give way to row numbers if they repeat.
    """

    id: int | None
    label: int | None
    features: list[int]
    guessed: bool
    warnings: list[str]
    feature_names: list[str]


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a table.

    `numbers` are their lines or rows in the file, and `done` is the share of the file read so far.
    """

    samples: Array
    ids: list[str]
    labels: list[str]
    numbers: Sequence[int]
    done: float


class Reader(Protocol):
    """A table of features in one file format, read in batches."""

    @property
    def roles(self) -> Roles: ...

    @property
    def unit(self) -> str:
        """What `Batch.numbers` count."""
        ...

    def batches(self, most_values: int) -> Iterator[Batch]: ...


def assign_roles(
    path: Path,
    names: Sequence[str],
    numeric: Sequence[int],
    texts: Mapping[int, Sequence[str]],
    settings: schema.Source,
    index: Sequence[int] = (),
) -> Roles:
    """`numeric` columns could be features. `texts` holds the first values of those with text."""
    # Beside `x`, `y` is a coordinate.
    has_x = bool(columns.called(names, ["x"]))
    plain = ["" if has_x and columns.fold(name) == "y" else name for name in names]
    wanted_id = _own(settings.id_column, names, settings)
    wanted_label = _own(settings.label_column, names, settings)
    label = columns.label_column(names if wanted_label else plain, wanted_label, path)
    ids = [at for at in columns.called(names, columns.ID_NAMES) if at in texts or at in numeric]
    if wanted_id is not None:
        ids.insert(0, columns.column(names, wanted_id, "source.id_column"))
    ids = [at for at in ids if at != label]
    counters = [*index, *columns.called(names, columns.INDEX_NAMES)]
    counters += [0] if not columns.fold(names[0]) else []
    counters = [at for at in counters if at != label]
    named_labels = [at for at in columns.called(plain, columns.LABEL_NAMES) if plain[at] != "y"]
    reserved = {label, *ids, *counters, *named_labels}

    spare = {at: values for at, values in texts.items() if at not in reserved and any(values)}
    distinct = [at for at, values in spare.items() if len(set(values)) == len(values)]
    repeating = [at for at in spare if at not in distinct]
    id_ = next(iter(ids or (distinct if len(distinct) == 1 else counters)), None)
    warnings = []
    if label is None and len(repeating) == 1 and settings.labels is None:
        [label] = repeating
        warnings.append(
            f"The column {names[label]!r} of {path.name} was taken as the labels. Confirm that "
            "with source.label_column, or set source.labels = 'none'."
        )
    features = [at for at in numeric if at not in reserved]
    if not features:
        raise InputError(
            f"{path} has no column of numbers to embed, only {_listed(names)}. Give each feature "
            "a column of its own. A table of labels belongs in source.labels."
        )
    used = {id_, label, *features, *counters}
    if unused := [name for at, name in enumerate(names) if at not in used and name]:
        warnings.append(
            f"{len(unused)} column(s) of {path.name} are not features and were left out: "
            f"{_listed(unused)}."
        )
    return Roles(id_, label, features, not ids, warnings, [names[i] for i in features])


def _own(wanted: str | None, names: Sequence[str], settings: schema.Source) -> str | None:
    """With a label table, a column's name may be meant for that table alone."""
    if wanted is None or settings.label_table is None:
        return wanted
    return wanted if columns.called(names, [columns.fold(wanted)]) else None


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:8])) + (", ..." if len(names) > 8 else "")
