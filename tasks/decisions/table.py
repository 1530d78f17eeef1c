"""A table of decisions, as the report saves it, a person writes it, or a spreadsheet returns it."""

import csv
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from anlle.lle_ops.errors import InputError
from anlle.store.files import local_copy, replacing
from anlle.store.keys import digest
from anlle.store.locations import Location
from anlle.tasks.checks.registry import fault_kinds_in
from anlle.tasks.decisions.decision import Decision, Subject, in_words
from anlle.tasks.decisions.inputs import Inputs
from anlle.tasks.display.text import as_spreadsheet_text
from anlle.tasks.sources import columns
from anlle.tasks.sources.labels.matching import Directory
from anlle.tasks.sources.labels.table import read_text_columns

# Each column, and the folded names that it may go by.
_COLUMNS = {
    "id": columns.ID_NAMES,
    "label": columns.LABEL_NAMES,
    "exclude": ("exclude", "excluded"),
    "dismiss": ("dismiss", "dismissed"),
    "reason": ("reason",),
    "decided_at": ("decidedat",),
    "hash": ("hash",),
    "file_hash": ("filehash",),
    "saved_at": ("savedat",),
}
# A table with one of these is a list of results, in which most labels were never looked at.
_OF_RESULTS = ("suggested", "predicted", "mislabelscore", "ismislabel")
# Spreadsheets write a truth value in their own language.
_YES = {"true", "1", "1.0", "yes", "y", "x", "wahr", "vrai", "verdadero", "vero", "waar"}
_NO = {"false", "0", "0.0", "no", "n", "falsch", "faux", "falso", "onwaar"}
# Names that are this alike differ by one slip of the finger.
_A_SLIP = 0.8
_HASH = re.compile("[0-9a-f]{32}")


@dataclass(frozen=True)
class Row:
    """An empty cell says nothing. A row with nothing but a time withdraws what was decided."""

    subject: Subject
    label: str = ""
    exclude: bool | None = None
    dismiss: tuple[str, ...] = ()
    reason: str = ""
    decided_at: str = ""
    notes: dict[str, str] = field(default_factory=dict)
    where: str = ""

    @classmethod
    def of(cls, decision: Decision) -> "Row":
        label, exclude, dismiss = decision.effect
        said = label, exclude or None, tuple(dismiss), decision.reason, in_words(decision.time)
        return cls(decision.subject, *said, decision.notes)

    @property
    def said(self) -> dict[str, str | bool]:
        label = {"label": self.label} if self.label else {}
        exclude = {} if self.exclude is None else {"exclude": self.exclude}
        return {**label, **exclude, **dict.fromkeys(self.dismiss, True)}

    @cached_property
    def time(self) -> float | None:
        """None unless `decided_at` is a time that can be read in only one way."""
        with suppress(ValueError, OverflowError):
            return datetime.fromisoformat(self.decided_at).timestamp()
        from dateutil.parser import parse

        with suppress(ValueError, OverflowError):
            readings = {parse(self.decided_at, dayfirst=each) for each in (False, True)}
            return readings.pop().timestamp() if len(readings) == 1 else None
        return None

    @cached_property
    def occasion(self) -> str:
        """A key that a copy of this row keeps, even if someone edits what it says."""
        return digest(self.subject.id, self.subject.hash, self.time and round(self.time, 3))

    @cached_property
    def key(self) -> str:
        return f"{self.occasion}-{digest(self.label, bool(self.exclude), self.dismiss)}"


@dataclass(frozen=True)
class DecisionTable:
    """`time` stands for that of any row without its own. `saved_at` marks a report's download."""

    path: Location
    rows: list[Row]
    time: float
    saved_at: str = ""
    lists_results: bool = False


def read_table(table: Location, inputs: Inputs) -> DecisionTable:
    with local_copy(table) as path:
        words = {name for names in _COLUMNS.values() for name in names}
        text = read_text_columns(path, words)
    found = {name: columns.called(text.names, usual)[:1] for name, usual in _COLUMNS.items()}
    if not (found["id"] or found["hash"]) or not any(map(found.get, list(_COLUMNS)[1:4])):
        raise InputError(f"{table} needs the header id,label,exclude, as the report saves it.")
    lists_results = bool(columns.called(text.names, _OF_RESULTS))
    if lists_results:
        found["reason"] = []  # There it says why the input was flagged.
    further = [at for at, name in enumerate(text.names) if name and [at] not in found.values()]
    for name in () if lists_results else (text.names[at] for at in further):
        absent = [each for each in ("label", "exclude", "dismiss") if not found[each]]
        if meant := get_close_matches(columns.fold(name), absent, 1, _A_SLIP):
            raise InputError(f"{table} has a column {name!r}. If you mean {meant[0]}, call it so.")
    rows, saved_at = [], ""
    for number in range(len(text.numbers)):
        cells = {name: text.columns[at[0]][number] if at else "" for name, at in found.items()}
        notes = {text.names[at]: _plain(text.columns[at][number]) for at in further}
        where, saved_at = f"{text.locate(number)} of {table}", saved_at or cells["saved_at"]
        row = _row(cells, {} if lists_results else notes, where, inputs)
        if (row.subject.id or row.subject.contents) and (row.said or row.decided_at):
            rows.append(row)
    _require_agreement(rows, table)
    now = time.time()
    changed = min(table.stat().st_mtime, now) if isinstance(table, Path) else now
    return DecisionTable(table, rows, changed, saved_at, lists_results)


def write_table(table: Location, decisions: Iterable[Decision]) -> None:
    rows = sorted(map(Row.of, decisions), key=lambda row: row.subject.id)
    further = list(dict.fromkeys(name for row in rows for name in row.notes))
    table.parent.mkdir(parents=True, exist_ok=True)
    # Without the byte order mark, Excel would misread every name beyond ASCII.
    with replacing(table) as draft, draft.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file, delimiter="\t" if table.suffix.lower() == ".tsv" else ",")
        writer.writerow([*list(_COLUMNS)[:-1], *map(as_spreadsheet_text, further)])
        for row in rows:
            said = row.label, "true" * bool(row.exclude), ",".join(row.dismiss), row.reason
            cells = row.subject.id, *said, row.decided_at, row.subject.hash, row.subject.file_hash
            notes = (row.notes.get(name, "") for name in further)
            writer.writerow(map(as_spreadsheet_text, [*cells, *notes]))


def _row(cells: dict[str, str], notes: dict[str, str], where: str, inputs: Inputs) -> Row:
    exclude = cells["exclude"].casefold()
    if exclude and exclude not in _YES | _NO:
        raise InputError(
            f"In {where}, exclude is {cells['exclude']!r}. Write true, or leave it empty."
        )
    # A spreadsheet turns the rare hash that looks like a number into another. The id then decides.
    hashes = (cells[name].lower() for name in ("hash", "file_hash"))
    contents = (each * bool(_HASH.fullmatch(each)) for each in hashes)
    return Row(
        Subject(cells["id"] and _meant_by(cells["id"], inputs.directory), *contents),
        cells["label"] and columns.as_label(_meant_by(cells["label"], inputs.classes)),
        exclude in _YES if exclude else None,
        tuple(sorted(fault_kinds_in(cells["dismiss"], f"dismiss, in {where}"))),
        _plain(cells["reason"]),
        cells["decided_at"],
        notes,
        where,
    )


def _plain(cell: str) -> str:
    """Return a cell without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if as_spreadsheet_text(cell[1:]) == cell else cell


def _meant_by(cell: str, known: Directory) -> str:
    """Return the known text that `cell` stands for, or else the cell's own.

    Unlike in a label table, no folder may be left out: an exclusion must not fall on a namesake.
    """
    if cell in known and _plain(cell) not in known:
        return cell
    return known.find_whole(_plain(cell)) or _plain(cell)


def _require_agreement(rows: list[Row], table: Location) -> None:
    first: dict[tuple[str, str], Row] = {}
    for row in rows:
        for about, value in row.said.items():
            if (other := first.setdefault((row.occasion, about), row)).said[about] != value:
                one, another = (each.where.partition(" of ")[0] for each in (other, row))
                raise InputError(
                    f"{table} contradicts itself about {row.subject.id!r}: its {about} is "
                    f"{other.said[about]!r} in {one}, and {value!r} in {another}. Keep one."
                )
