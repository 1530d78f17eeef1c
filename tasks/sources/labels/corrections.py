"""`source.corrections`: a table of `id,label,exclude` that has the last word on the inputs."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from anlle.configs import schema
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.wording import counted
from anlle.store.files import local_copy
from anlle.store.locations import location
from anlle.tasks.display.text import as_spreadsheet_text
from anlle.tasks.sources import columns
from anlle.tasks.sources.base import TEXT, Correction, Scan, stamp
from anlle.tasks.sources.labels.matching import Directory
from anlle.tasks.sources.labels.table import LabelTable, read_text_columns

_EXCLUDE_NAMES = ("exclude", "excluded")
# Spreadsheets write a truth value in their own language.
_YES = {"true", "1", "1.0", "yes", "y", "x", "wahr", "vrai", "verdadero", "vero", "waar"}
_NO = {"false", "0", "0.0", "no", "n", "falsch", "faux", "falso", "onwaar"}
_MOST_LISTED = 20


def corrections_stamp(source: schema.Source) -> list[str]:
    """Return the table's size and times, so that a change to it calls for a new scan."""
    if source.corrections is None:
        return []
    if not (table := location(source.corrections)).is_file():
        raise InputError(
            f"There is no table of corrections at {source.corrections}. Save one there from the "
            "report, or unset source.corrections."
        )
    return [stamp(table)]


def corrected(scan: Scan, source: schema.Source) -> Scan:
    """`scan` with the table's labels, and without the inputs that it excludes."""
    if source.corrections is None:
        return scan
    ids, unreadable = scan.ids.tolist(), [each.id for each in scan.skipped]
    known = Directory([*ids, *unreadable], source.path)
    with local_copy(table := location(source.corrections)) as path:
        decided = _read(path, known, Directory(list(set(scan.labels.tolist()) - {""})))
    labels, kept = scan.labels.tolist(), np.ones(len(ids), bool)
    n_relabelled = 0
    for row, id_ in enumerate(ids):
        if correction := decided.get(id_):
            kept[row] = not correction["exclude"]
            n_relabelled += correction["label"] not in ("", labels[row])
            labels[row] = correction["label"] or labels[row]

    name, warnings = table.name, list(scan.warnings)
    if unknown := [id_ for id_ in decided if id_ not in known]:
        more = f" and {len(unknown) - _MOST_LISTED:,} more" if len(unknown) > _MOST_LISTED else ""
        listed = ", ".join(map(repr, unknown[:_MOST_LISTED]))
        warnings.append(
            f"{name} has {counted(len(unknown), 'id that names', 'ids that name')} no input: "
            f"{listed}{more}."
        )
    note = (
        f"{counted(n_relabelled, 'label')} changed and {counted((~kept).sum(), 'input')} "
        f"left out by {name} (source.corrections)"
    )
    if not kept.any():
        raise InputError(f"{source.corrections} excludes every input.")
    return replace(
        replace(scan, labels=np.array(labels, TEXT)).subset(kept),
        skipped=[
            each
            for each in scan.skipped
            if not (each.id in decided and decided[each.id]["exclude"])
        ],
        warnings=warnings,
        read_as=replace(scan.read_as, notes=(*scan.read_as.notes, note)),
        corrections=list(decided.values()),
    )


def _meant_by(cell: str, known: Directory) -> str:
    """Return the known text that `cell` stands for, or else the cell's own.

    Unlike in a label table, no folder may be left out: once its file is gone, an old exclusion
    would fall on a namesake.
    """
    plain = cell[1:] if as_spreadsheet_text(cell[1:]) == cell else cell
    if cell in known and plain not in known:
        return cell
    return known.find_whole(plain) or plain


def _read(path: Path, ids: Directory, labels: Directory) -> dict[str, Correction]:
    kinds = (columns.ID_NAMES, columns.LABEL_NAMES, _EXCLUDE_NAMES)
    table = read_text_columns(path, {name for names in kinds for name in names})
    at_id, at_label, at_exclude = (columns.called(table.names, names) for names in kinds)
    if not at_id or not (at_label or at_exclude):
        raise InputError(f"{path} needs the header id,label,exclude, as the report saves it.")
    blank = [""] * len(table.numbers)
    cells = [table.columns[at[0]] if at else blank for at in (at_id, at_label, at_exclude)]

    said: dict[tuple[str, str], tuple[int, str | bool]] = {}
    decided: dict[str, Correction] = {}
    for row, (name, label, exclude) in enumerate(zip(*cells, strict=True)):
        id_, label = _meant_by(name, ids), label and columns.as_label(_meant_by(label, labels))
        is_excluded = _truth(exclude, table, row)
        for column, value in (("label", label or None), ("exclude", is_excluded)):
            if (
                value is not None
                and (first := said.setdefault((id_, column), (row, value)))[1] != value
            ):
                raise InputError(
                    f"{path} contradicts itself about {id_!r}: its {column} is {first[1]!r} in "
                    f"{table.locate(first[0])}, and {value!r} in {table.locate(row)}. Keep one."
                )
        if label or is_excluded:
            own = decided.setdefault(id_, Correction(id=id_, label="", exclude=False))
            own["label"], own["exclude"] = label or own["label"], is_excluded or own["exclude"]
    return decided


def _truth(cell: str, table: LabelTable, row: int) -> bool | None:
    """Return what a cell of the column `exclude` says, or None if it is empty."""
    if cell and cell.casefold() not in _YES | _NO:
        raise InputError(
            f"In {table.locate(row)} of {table.path}, exclude is {cell!r}. Write true, or leave it "
            "empty."
        )
    return cell.casefold() in _YES if cell else None
