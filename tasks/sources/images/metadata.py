"""Tables that lie among the images: Hugging Face's `metadata.*`, and Roboflow's `_classes.csv`."""

import posixpath
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from anlle.configs import schema
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources import columns
from anlle.tasks.sources.base import TEXT, AmbiguousError, Fetched, merged
from anlle.tasks.sources.images.labelling import Labelling
from anlle.tasks.sources.images.layout import is_no_class
from anlle.tasks.sources.labels.id_column import counts_rows, holds_file_names
from anlle.tasks.sources.labels.joining import Join
from anlle.tasks.sources.labels.matching import Directory
from anlle.tasks.sources.labels.one_hot import folded_into_labels
from anlle.tasks.sources.labels.table import LabelTable, read_text_columns

# Beside class folders, `category` may be a coarser class, and `y` a position.
_SURELY_LABELS = ("label", "labels", "class")


def with_metadata(
    found: Labelling,
    files: Mapping[str, Fetched],
    ids: list[str],
    settings: schema.Source,
    left_out: Collection[str],
) -> Labelling:
    """Return `found` with the columns of these tables, and with their labels where those count.

    The user did not ask for the tables, so one that cannot be used is only warned of.
    """
    directory, joins, warnings = Directory(ids, settings.path, left_out), list[Join](), list[str]()
    for id_, content in sorted(files.items()):
        try:
            table = _table(id_, content, settings)
        except InputError as error:
            warnings.append(f"{id_} was not used. {error}")
            continue
        is_of_classes = table.path.name.lower() == "_classes.csv"
        if is_of_classes and not settings.guesses_labels:
            continue
        is_open = settings.guesses_labels and settings.label_column is None
        if is_open and _label_name(table.names, None, table.path) is None:
            table = folded_into_labels(table, is_expected=is_of_classes) or table
        try:
            joins.append(Join.of(table, directory, None, _id_name(table, settings)))
        except InputError as error:
            if isinstance(error, AmbiguousError) and settings.guesses_labels:
                raise
            warnings.append(f"{id_} was not used. {error}")
    unused = [sentence for join in joins for sentence in join.unused_rows()]
    found = found.noting(*dict.fromkeys(join.matched_by for join in joins))
    further = merged(found.user_columns, *(join.further_columns() for join in joins))
    found = replace(found, user_columns=further, warnings=found.warnings + warnings + unused)
    return _labelled(found, joins, settings) if joins and settings.guesses_labels else found


def _labelled(found: Labelling, joins: list[Join], settings: schema.Source) -> Labelling:
    # The table of a test part often lacks the labels, so one column is chosen for all.
    where, further = joins[0].table.path, found.user_columns
    name = _label_name(list(further), settings.label_column, where)
    if name is None and not found.has_classes:
        taken = columns.role_names(settings)
        facts = [n for n in further if columns.fold(n) not in taken and _is_fact(n, further[n])]
        repeating = [name for name in facts if _repeats(further[name])]
        if len(facts) == len(repeating) == 1:
            [name] = facts
        elif repeating:
            warning = (
                f"Cannot tell which column of {where} holds labels. Set source.label_column to "
                f"one of {', '.join(repeating[:12])}, or source.labels to 'none'."
            )
            return replace(found, warnings=[*found.warnings, warning])
    if name is None:
        return found
    labels = _labels(joins, name)
    rest = {each: cells for each, cells in further.items() if each != name}
    are_named = not all(each.isdigit() or is_no_class(each) for each in set(found.labels) - {""})
    if settings.label_column is None and found.has_classes and are_named:
        pairs = {pair for pair in zip(found.labels, labels.tolist(), strict=True) if all(pair)}
        if len(pairs) == len(dict(pairs)) == len({label for _, label in pairs}):
            return replace(found, user_columns=rest)  # They sort the images alike.
        if columns.fold(name) not in _SURELY_LABELS:
            return found
        doubt = (
            f"The folders and the column {name!r} of {where} give different labels. For the "
            f"column, use --set source.label_column={name}. For the folders, use --set "
            "source.labels=folders."
        )
        return replace(found, doubt=doubt)
    told = replace(found.read_as, labels=f"column {name!r} of {where.name} (source.label_column)")
    return replace(found, labels=labels.tolist(), user_columns=rest, read_as=told, doubt="")


def _label_name(names: list[str], wanted: str | None, where: Path) -> str | None:
    if wanted is None:
        names = [name for name in names if columns.fold(name) != "y"]
    return None if (at := columns.label_column(names, wanted, where)) is None else names[at]


def _labels(joins: list[Join], name: str) -> Array:
    labels: Array = np.full(len(joins[0].ids), "", TEXT)
    for join in (each for each in joins if name in each.table.names):
        given = join.labels(join.table.names.index(name))
        if (clash := (labels != "") & (given != "") & (labels != given)).any():
            raise InputError(
                f"{join.table.path} and another table give {join.ids[clash.argmax()]} different "
                "labels. Keep one of them."
            )
        labels = np.where(given != "", given, labels)
    return labels


def _id_name(table: LabelTable, settings: schema.Source) -> str | None:
    usual = [columns.fold(settings.id_column or "filename"), "filename"]
    return next((table.names[at] for at in columns.called(table.names, usual)), None)


def _repeats(values: Array) -> bool:
    """Whether the column's values recur, as classes do and captions do not."""
    filled = list(filter(None, values.tolist()))
    return 0 < 2 * len(set(filled)) <= len(filled)


def _is_fact(name: str, values: Array) -> bool:
    """Whether the column says something of the images, and is no file name, id or counter."""
    if columns.fold(name) in columns.ID_NAMES and not _repeats(values):
        return False
    cells = list(filter(None, values.tolist()))
    return not (holds_file_names(cells) or counts_rows(cells))


def _table(id_: str, content: Fetched, settings: schema.Source) -> LabelTable:
    if not isinstance(content, bytes):
        raise InputError(f"It cannot be read: {content}.")
    with TemporaryDirectory() as scratch:
        (path := Path(scratch, posixpath.basename(id_))).write_bytes(content)
        try:
            table = read_text_columns(path, columns.header_words(settings))
        except InputError as error:
            raise InputError(str(error).replace(str(path), id_)) from None
    if not table.numbers:
        raise InputError("It has no rows.")
    return replace(table, path=Path(id_), folder=posixpath.dirname(id_))
