"""The tables that `source.labels` and `source.metadata` name, joined to a source's inputs."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from anlle.configs import schema
from anlle.lle_ops.errors import InputError
from anlle.store.files import local_copy
from anlle.store.locations import Location, location
from anlle.tasks.sources import columns
from anlle.tasks.sources.base import TEXT, Scan, stamp
from anlle.tasks.sources.formats.npy import map_npy
from anlle.tasks.sources.labels.id_column import counts_rows
from anlle.tasks.sources.labels.joining import Join, with_own_header
from anlle.tasks.sources.labels.matching import Directory
from anlle.tasks.sources.labels.one_hot import folded_into_labels
from anlle.tasks.sources.labels.table import LabelTable, read_text_columns


def labels_stamp(source: schema.Source) -> list[str]:
    """Return the tables' sizes and times, which are part of the source's fingerprint."""
    return [stamp(path) for path in (_label_table(source), _metadata(source)) if path]


def relabelled(
    scan: Scan, source: schema.Source, *, are_files: bool = False, left_out: Collection[str] = ()
) -> Scan:
    """Return `scan` with the labels and the further columns that the config asks for.

    `left_out` are the ids that the source holds but does not use, which a table may still name.
    """
    if source.labels == "folders" and not are_files:
        scan = scan.warning("source.labels = 'folders' has no effect: the source has no folders.")
    elif not source.has_own_labels:
        none = np.full(len(scan.ids), "", TEXT)
        scan = replace(scan, labels=none, read_as=replace(scan.read_as, labels=""))
    labels, metadata = _label_table(source), _metadata(source)
    if not (labels or metadata):
        return scan
    directory = Directory(scan.ids.astype(TEXT).tolist(), source.path, left_out)
    ordered = not are_files or directory.is_numbered
    if labels:
        with local_copy(labels) as path:
            scan = _with_labels(scan, path, source, directory, ordered)
    if metadata:
        with local_copy(metadata) as path:
            table = _read(path, source, directory)
            is_own = columns.called(table.names, [columns.fold(source.id_column or "?")])
            wanted = source.id_column if is_own else None
            join = Join.of(table, directory, None, wanted, ordered=ordered)
        # A warning would be part of the catalog, and mending its cause would repeat the findings.
        unused = (sentence.rstrip(".") for sentence in join.unused_rows())
        scan = scan.with_columns(join.further_columns()).noting(join.matched_by, *unused)
    return scan


def _label_table(source: schema.Source) -> Location | None:
    path = location(source.label_table) if source.label_table else None
    if path and not path.is_file():
        raise InputError(
            f"There is no label table at {path}. Set source.labels to a table's path, "
            "'folders' or 'none'."
        )
    return path


def _metadata(source: schema.Source) -> Location | None:
    path = location(source.metadata) if source.metadata else None
    if path and not path.is_file():
        raise InputError(f"There is no table at {path}. Correct source.metadata, or unset it.")
    return path


def _read(path: Path, source: schema.Source, directory: Directory) -> LabelTable:
    if not (table := read_text_columns(path, columns.header_words(source))).numbers:
        raise InputError(f"The table {path} has no rows. Fill it, or leave it out of the config.")
    by_number = any((name or "").isdigit() for name in (source.id_column, source.label_column))
    return table if by_number else with_own_header(table, directory)


def _with_labels(
    scan: Scan,
    path: Path,
    source: schema.Source,
    directory: Directory,
    ordered: bool,
) -> Scan:
    origin = f"{path.name} (source.labels)"
    if path.suffix.lower() == ".npy" and ordered:
        labels = columns.label_vector(np.array(map_npy(path)), len(scan.ids), str(path))
        return replace(scan, labels=labels, read_as=replace(scan.read_as, labels=origin))
    table = _read(path, source, directory)
    label = columns.label_column(table.names, source.label_column, path)
    one_hot = folded_into_labels(table, is_expected=True) if label is None else None
    if one_hot:
        table, label = one_hot, len(one_hot.names) - 1
    join = Join.of(table, directory, label, source.id_column, ordered=ordered)
    if label is None:
        label = _only_other_column(join.table, join.key, source)
    name, cells = join.table.names[label], join.table.columns[label]
    origin = f"{'the one-hot columns' if one_hot else f'column {name!r}'} of {origin}"
    scan = replace(scan, labels=join.labels(label), read_as=replace(scan.read_as, labels=origin))
    scan = scan.with_columns(join.further_columns(label)).noting(join.matched_by)
    return scan.warning(*columns.if_all_empty(cells, name, path), *join.unused_rows())


def _only_other_column(table: LabelTable, key: int | None, source: schema.Source) -> int:
    taken = columns.called(table.names, ("", *columns.INDEX_NAMES, *columns.role_names(source)))
    others = [index for index in range(len(table.names)) if index != key and index not in taken]
    if len(others) > 1 or set(others) & set(columns.called(table.names, columns.ID_NAMES)):
        others = [index for index in others if not counts_rows(table.columns[index])]
    # Beside several others, a column whose values all differ is more likely a date or a caption.
    if len(table.names) > 3:
        others = [at for at in others if 1 < len(set(table.columns[at])) < len(table.numbers)]
    if len(others) != 1:
        raise InputError(
            f"Cannot tell which column of {table.path} holds the labels: it has "
            f"{', '.join(map(repr, table.names[:12]))}. Call one 'label', or set "
            "source.label_column. If it holds no labels, give it as source.metadata."
        )
    return others[0]
