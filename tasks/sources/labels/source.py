"""Labels that `source.labels` gives, instead of a source's own."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from anlle.configs import schema
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.wording import counted
from anlle.store.files import local_copy
from anlle.store.locations import Location, location
from anlle.tasks.sources import columns
from anlle.tasks.sources.base import TEXT, ReadAs, Scan, stamp
from anlle.tasks.sources.formats.npy import map_npy
from anlle.tasks.sources.labels.id_column import IdColumn, id_column, is_counter
from anlle.tasks.sources.labels.matching import Directory
from anlle.tasks.sources.labels.table import LabelTable, read_label_table


def label_table(source: schema.Source) -> Location | None:
    path = location(source.label_table) if source.label_table else None
    if path and not path.is_file():
        raise InputError(
            f"There is no label table at {path}. Set source.labels to a table's path, "
            "'folders' or 'none'."
        )
    return path


def labels_stamp(source: schema.Source) -> str | None:
    """Return the label table's size and times, which are part of the source's fingerprint."""
    path = label_table(source)
    return stamp(path) if path else None


def relabelled(scan: Scan, source: schema.Source) -> Scan:
    """The scan of an array or a table, with the labels that the config asks for."""
    labels, warnings = scan.labels, list[str]()
    if source.labels == "folders":
        warnings = ["source.labels = 'folders' has no effect: the source has no folders."]
    elif source.labels is not None:
        labels, read_as, warnings = labels_from_table(source, scan.ids, scan.read_as, ordered=True)
        scan = replace(scan, read_as=read_as)
    return replace(scan, labels=labels, warnings=scan.warnings + warnings)


def labels_from_table(
    source: schema.Source, ids: Array, read_as: ReadAs, *, ordered: bool = False
) -> tuple[Array, ReadAs, list[str]]:
    """Return a label for each id (empty for none), `read_as` with their origin, and warnings.

    Only where the user chose the samples' order, as in an array, may the table leave out the ids.
    """
    if (table := label_table(source)) is None:
        return np.full(len(ids), "", TEXT), replace(read_as, labels=""), []
    with local_copy(table) as path:
        labels, notes, warnings = _labels_in(path, source, ids, ordered)
    origin = f"{table.name} (source.labels)"
    read_as = replace(read_as, labels=origin, notes=(*read_as.notes, *notes))
    return labels, read_as, [each.replace(str(path), str(table)) for each in warnings]


def _labels_in(
    path: Path, source: schema.Source, ids: Array, ordered: bool
) -> tuple[Array, list[str], list[str]]:
    """Return the labels, notes on how the rows were matched, and warnings."""
    names = ids.astype(TEXT).tolist()
    directory = Directory(names, source.path)
    ordered = ordered or directory.is_numbered
    if path.suffix.lower() == ".npy" and ordered:
        return columns.label_vector(np.array(map_npy(path)), len(ids), str(path)), [], []
    table = read_label_table(path, source)
    label = columns.label_column(table.names, source.label_column, path)
    key = id_column(table, label, source.id_column, directory)
    if key and ordered and label is not None and _matches_by_chance(table, key, source):
        key = None
    if label is None:
        label = _only_other_column(table, key.index if key else None)
    warnings = columns.if_all_empty(table.columns[label], table.names[label], path)
    if key is None:
        note = f"rows of {path.name} taken in order (source.id_column)"
        return _by_position(table, label, len(ids), ordered), [note], warnings
    name, cells = table.names[key.index], table.columns[key.index]
    if (
        directory.is_numbered
        and [0] not in key.meant
        and Directory(cells).find_whole(str(len(ids)))
    ):
        raise InputError(
            f"{path} numbers the samples up to {len(ids)}, but rows count from 0 to "
            f"{len(ids) - 1}. Subtract 1 from its column {name!r}."
        )
    if not key.n_matched:
        raise InputError(
            f"No row of {path} names exactly one sample: its column {name!r} holds "
            f"{cells[-1]!r}, and ids look like {names[0] if names else ''!r}. "
            "Correct the names, or choose their column with source.id_column."
        )
    labels, unused = labels_by_name(table, key, label, names)
    return labels, [matched_by(table, key)], warnings + unused


def labels_by_name(
    table: LabelTable, key: IdColumn, label: int, ids: list[str]
) -> tuple[Array, list[str]]:
    """Return a label for each id, and warnings about the rows that were not used."""
    return _by_name(table, label, key.meant, ids), _unused_rows(table, key.index, key.meant, ids)


def matched_by(table: LabelTable, key: IdColumn) -> str:
    """Return the clause of `Read as` that names the table's column of ids."""
    column = repr(table.names[key.index]) if table.names[key.index] else key.index + 1
    return f"rows of {table.path.name} matched by column {column} (source.id_column)"


def _matches_by_chance(table: LabelTable, key: IdColumn, source: schema.Source) -> bool:
    """Whether `key` is a column such as ages, of which some happen to be row numbers."""
    usual = columns.called(table.names, (*columns.ID_NAMES, *columns.INDEX_NAMES))
    return not (usual or source.id_column) and key.n_matched < len(table.numbers) - 1


def _only_other_column(table: LabelTable, key: int | None) -> int:
    ids = columns.called(table.names, ("", *columns.INDEX_NAMES))
    others = [index for index in range(len(table.names)) if index != key and index not in ids]
    if len(others) > 1 or set(others) & set(columns.called(table.names, columns.ID_NAMES)):
        others = [index for index in others if not counts_rows(table.columns[index])]
    if len(others) != 1:
        raise InputError(
            f"Cannot tell which column of {table.path} holds the labels: it has "
            f"{', '.join(map(repr, table.names[:12]))}. Call one 'label', or set "
            "source.label_column."
        )
    return others[0]


def counts_rows(cells: list[str]) -> bool:
    """Whether a column gives each row a number of its own, and so cannot hold classes."""
    return is_counter(cells) and len(set(cells)) == len(cells)


def _by_position(table: LabelTable, label: int, n_samples: int, ordered: bool) -> Array:
    if not ordered:
        raise InputError(
            f"{table.path} does not say which file each label is for. Add a column called 'file'."
        )
    values, numbers = table.columns[label], table.numbers
    if not table.has_header and len(values) == n_samples + 1 and values[0] not in values[1:]:
        values, numbers = values[1:], numbers[1:]
    if len(table.names) == 1 and len(values) < n_samples == numbers[-1] - numbers[0] + 1:
        # In a single column, a missing label is a blank line.
        filled = dict(zip(numbers, values, strict=True))
        values = [filled.get(numbers[0] + row, "") for row in range(n_samples)]
    if len(values) != n_samples:
        raise InputError(
            f"{table.path} has {len(values):,} labels for {n_samples:,} samples. Give one for "
            "each, or add a column called 'id' that says which sample each is for."
        )
    return np.array([columns.as_label(value) for value in values], TEXT)


def _by_name(table: LabelTable, label: int, meant: list[list[int]], ids: list[str]) -> Array:
    labels = [""] * len(ids)
    given_in: dict[int, int] = {}
    for row, samples in enumerate(meant):
        if len(samples) != 1 or not (value := columns.as_label(table.columns[label][row])):
            continue
        [sample] = samples
        first = given_in.setdefault(sample, row)
        if first != row and labels[sample] != value:
            raise InputError(
                f"{table.path} labels {ids[sample]} as {labels[sample]!r} in {table.locate(first)} "
                f"and as {value!r} in {table.locate(row)}. Keep one of them."
            )
        labels[sample] = value
    return np.array(labels, TEXT)


def _unused_rows(table: LabelTable, key: int, meant: list[list[int]], ids: list[str]) -> list[str]:
    names, warnings = table.paths(key), []
    # Leading rows that name nothing, not even a missing file, are a header in the user's words.
    start = 0
    while not (table.has_header or meant[start] or set(names[start]) & set("./\\0123456789")):
        start += 1
    if unmatched := [row for row in range(start, len(meant)) if not meant[row]]:
        warnings.append(
            f"{table.path.name} has {counted(len(unmatched), 'row')} matching no sample, "
            f"such as {names[unmatched[0]]!r} in {table.locate(unmatched[0])}."
        )
    if ambiguous := [row for row, samples in enumerate(meant) if len(samples) > 1]:
        row = ambiguous[0]
        warnings.append(
            f"{table.path.name} has {counted(len(ambiguous), 'row')} matching several samples, "
            "and so not used: "
            f"{names[row]!r} in {table.locate(row)} could be {ids[meant[row][0]]} or "
            f"{ids[meant[row][1]]}. Give the whole path."
        )
    return warnings
