"""All decisions about one collection, and the rule by which a table's rows join them."""

import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import islice

from anlle.lle_ops.errors import InputError
from anlle.store.locations import Location
from anlle.tasks.decisions.decision import Decision, Subject
from anlle.tasks.decisions.inputs import Inputs
from anlle.tasks.decisions.table import DecisionTable, Row

_MOST_TWINS = 20
_SPARED = "It stays, though an identical file is excluded"


@dataclass
class Ledger:
    """A decision's number is its place in `decisions`, which it keeps even if it is withdrawn.

    `tables` has, for each table that was merged, the rows that it had then and their decisions'
    numbers. That ties a row written by hand to the content that it first met, and shows which rows
    were edited or deleted since. `merged` has the key of every dated row that was ever merged.
    """

    decisions: list[Decision] = field(default_factory=list)
    tables: dict[str, dict[str, int]] = field(default_factory=dict)
    merged: set[str] = field(default_factory=set)
    # The collection's own table, as it was last read or written.
    own_table: str = ""
    # If the collection is named for its path: that path, and a few of its `Inputs.marks`.
    source: str = ""
    marks: list[str] = field(default_factory=list)
    # The state of each moved collection's files when its decisions were last taken over.
    adopted: dict[str, str] = field(default_factory=dict)

    def follow(self, inputs: Inputs) -> list[int | None]:
        """Return the input that each decision is about, and note where it is now."""
        # If one of several identical files is left, it is the one that was to stay.
        order = sorted(range(len(self.decisions)), key=lambda each: self.decisions[each].exclude)
        found = inputs.followed_by([self.decisions[number].subject for number in order])
        places: list[int | None] = [None] * len(order)
        for number, at in zip(order, found, strict=True):
            if at is not None:
                places[number], self.decisions[number].subject = at, inputs.subjects[at]
        return places + self._spare_twins(places, inputs)

    def merge(self, table: DecisionTable, inputs: Inputs, *, is_own: bool) -> list[Row]:
        """Take in a table's new rows, and return those that a later decision overrules.

        The collection's own table is the whole truth about its rows: to edit one is to decide anew,
        and to delete one withdraws it. A report's download that is put in its place is not, since
        the report may not know of the other decisions.
        """
        origin = f"{table.path}#{table.saved_at}" if is_own else f"given:{table.path}"
        earlier, is_edited = self.tables.get(origin, {}), is_own and origin in self.tables
        rows = _with_new_labels_only(table.rows, inputs) if table.lists_results else table.rows
        rows = [row for row in rows if is_own or not (row.decided_at and row.key in self.merged)]
        numbers = self._met_before(rows, earlier, inputs, table, is_edited=is_edited)
        new = [row for row in rows if row.key not in earlier or row.key not in numbers]
        self._require_one_input_each(new, rows, inputs)
        numbers |= self._numbers_for([row for row in new if row.key not in numbers], inputs)
        if is_edited:
            touched = {numbers[row.key] for row in new}
            touched |= {number for key, number in earlier.items() if key not in numbers}
            self._rewrite(touched, rows, numbers, table.time)
        overruled = [] if is_edited else self._take(new, numbers, table)
        for row in rows if is_own else new:
            decision = self.decisions[numbers[row.key]]
            if row.said.items() <= Row.of(decision).said.items():
                decision.reason, decision.notes = (
                    row.reason or decision.reason,
                    decision.notes | row.notes,
                )
        self.merged.update(row.key for row in rows if row.decided_at)
        if is_own:
            self._note_own(table.path, table.saved_at, numbers)
        else:
            self.tables[origin] = {row.key: numbers[row.key] for row in rows if not row.decided_at}
        return overruled

    def adopt(self, other: "Ledger", inputs: Inputs) -> None:
        """Take over the decisions that were made on these inputs under another name."""
        other.follow(inputs)
        self.follow(inputs)
        own = {each.subject: each for each in self.decisions}
        for decision in other.decisions:
            if decision.subject in own:
                own[decision.subject].absorb(decision)
            else:
                self.decisions.append(decision)
        self.merged |= other.merged

    def note_written(self, path: Location, numbers: list[int]) -> None:
        """Note that the collection's own table now holds just these decisions."""
        self._note_own(path, "", {Row.of(self.decisions[each]).key: each for each in numbers})

    def note_shown(self) -> None:
        """Note the rows that a report saves back unchanged, so that they are never news."""
        self.merged.update(Row.of(decision).key for decision in self.decisions)

    def _note_own(self, path: Location, saved_at: str, numbers: dict[str, int]) -> None:
        others = {k: v for k, v in self.tables.items() if not k.startswith(f"{path}#")}
        self.tables, self.own_table = others | {f"{path}#{saved_at}": numbers}, str(path)

    def _met_before(
        self,
        rows: list[Row],
        earlier: dict[str, int],
        inputs: Inputs,
        table: DecisionTable,
        *,
        is_edited: bool,
    ) -> dict[str, int]:
        """Return the decision of each row that the table had before, perhaps with other cells."""
        places, keys = self.follow(inputs), {row.key for row in rows}
        if not is_edited:
            # A table that is written anew, after a row's image has gone, means the present one.
            return {
                key: number
                for key, number in earlier.items()
                if key in keys
                if places[number] is not None or table.time <= self.decisions[number].time
            }
        gone = {k.partition("-")[0]: n for k, n in earlier.items() if k not in keys}
        edited = {row.key: gone[row.occasion] for row in rows if row.occasion in gone}
        present = {key: number for key, number in edited.items() if places[number] is not None}
        return present | {key: number for key, number in earlier.items() if key in keys}

    def _require_one_input_each(self, new: list[Row], rows: list[Row], inputs: Inputs) -> None:
        """Refuse a row that was copied and given another id, but still has its original's hash."""
        known = {(each.subject.id, each.subject.hash) for each in self.decisions}
        ids_of = defaultdict(set)
        for row in rows:
            ids_of[row.subject.hash].add(row.subject.id)
        for row in new:
            own, at = row.subject, inputs.called(row.subject.id)
            if at is None or (own.id, own.hash) in known or own.hash == inputs.subjects[at].hash:
                continue
            alike = inputs.holding(own)
            if alike and {inputs.subjects[each].id for each in alike} < ids_of[own.hash]:
                raise InputError(
                    f"In {row.where}, the id is {own.id}, but the hash is that of "
                    f"{inputs.subjects[alike[0]].id}. If you mean the id, empty the row's hash "
                    "and file_hash."
                )

    def _take(self, rows: list[Row], numbers: dict[str, int], table: DecisionTable) -> list[Row]:
        occasions, now, overruled = {key.partition("-")[0] for key in self.merged}, time.time(), []
        for row in sorted(rows, key=lambda row: row.time or table.time):
            if row.decided_at and row.key in self.merged:
                continue
            decision = self.decisions[numbers[row.key]]
            _require_a_time(row, decision)
            # Whoever edits a saved row leaves its time as it was. The file's own says when.
            is_edit = row.time is not None and row.occasion in occasions
            when = table.time if is_edit or row.time is None else min(row.time, now)
            if is_edit or not row.said:
                decision.withdraw(when)
            agrees = [decision.say(about, value, when) for about, value in row.said.items()]
            if not all(agrees):
                overruled.append(row)
            elif row.time is not None:
                decision.times |= {k: max(when, decision.times.get(k, 0)) for k in row.said}
        return overruled

    def _rewrite(
        self, touched: set[int], rows: list[Row], numbers: dict[str, int], edited: float
    ) -> None:
        own, now = defaultdict(list), time.time()
        for row in rows:
            own[numbers[row.key]].append(row)
        for number in touched:
            decision = self.decisions[number]
            stated = min(max((row.time or 0 for row in own[number]), default=0), now)
            when = stated if stated > decision.time else max(edited, decision.time)
            said = {k: value for row in own[number] for k, value in row.said.items() if value}
            if said != Row.of(decision).said:
                was_excluded = decision.exclude
                decision.withdraw(when)
                for about, value in said.items():
                    decision.say(about, value, when)
                decision.spares_twins &= not was_excluded

    def _numbers_for(self, rows: list[Row], inputs: Inputs) -> dict[str, int]:
        """Return the number of each row's decision, which is added if there is none yet."""
        by_subject = {(d.subject.id, d.subject.hash): n for n, d in enumerate(self.decisions)}
        of_input = {at: n for n, at in enumerate(self.follow(inputs)) if at is not None}
        subjects = list(dict.fromkeys(row.subject for row in rows))
        numbers: dict[Subject, int] = {}
        for subject, at in zip(subjects, inputs.followed_by(subjects), strict=True):
            # An input that is gone must not pass its decision on to an identical one.
            number = (
                by_subject.get((subject.id, subject.hash)) if subject.hash or at is None else None
            )
            if number is None and at is not None:
                number = of_input.get(at)
            if number is None:
                number = len(self.decisions)
                self.decisions.append(Decision(subject if at is None else inputs.subjects[at]))
                of_input |= {} if at is None else {at: number}
            numbers[subject] = number
        return {row.key: numbers[row.subject] for row in rows}

    def _spare_twins(self, places: list[int | None], inputs: Inputs) -> list[int | None]:
        """Add an empty decision on each input that is identical to a newly excluded one.

        Otherwise the exclusion would pass to one of them as soon as its own file is deleted.
        Returns those inputs.
        """
        decided, twins, seen = set(places), list[int | None](), set[str]()
        for decision, place in list(zip(self.decisions, places, strict=True)):
            if decision.spares_twins and place is not None:
                decision.spares_twins = False
                alike = () if decision.subject.hash in seen else inputs.holding(decision.subject)
                seen.add(decision.subject.hash)
                for at in islice((at for at in alike if at not in decided), _MOST_TWINS):
                    decided.add(at)
                    twins.append(at)
                    times = {"spared": decision.time}
                    self.decisions.append(
                        Decision(inputs.subjects[at], reason=_SPARED, times=times)
                    )
        return twins


def _with_new_labels_only(rows: list[Row], inputs: Inputs) -> list[Row]:
    """In a list of results, a label that is merely the source's is no decision."""
    places = inputs.followed_by([row.subject for row in rows])
    rows = [
        replace(row, label="") if at is None or row.label == inputs.labels[at] else row
        for row, at in zip(rows, places, strict=True)
    ]
    return [row for row in rows if row.said]


def _require_a_time(row: Row, decision: Decision) -> None:
    """Only a row that contradicts a decision needs its time, and may not have an odd one."""
    is_odd = row.decided_at and row.time is None
    if is_odd and decision.times and not row.said.items() <= Row.of(decision).said.items():
        raise InputError(
            f"In {row.where}, decided_at is {row.decided_at!r}, which is no date or could be two. "
            "Write it as 2026-03-31 14:30, or leave it empty to decide now."
        )
