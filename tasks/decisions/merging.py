"""What `anlle correct` does: merging tables into a collection's own."""

from collections.abc import Sequence
from dataclasses import dataclass

from anlle.lle_ops.errors import InputError
from anlle.store.locations import Location
from anlle.tasks.decisions.decision import Decision
from anlle.tasks.decisions.inputs import Inputs
from anlle.tasks.decisions.keeping import Keeping
from anlle.tasks.decisions.table import read_table, write_table


@dataclass(frozen=True)
class Merged:
    """`changed` has each decision that is new or differs, as it is now.

    `overruled` and `unknown` are the ids of rows that a later decision contradicts, and of changed
    decisions that are about no input of the run. `not_excluded` are the positions of the inputs
    of which a row says `exclude=false`, which leaves no trace in the collection's own table.
    """

    table: Location
    n_decisions: int
    changed: list[Decision]
    overruled: list[str]
    unknown: list[str]
    not_excluded: list[int]


def merge_tables(keeping: Keeping, inputs: Inputs, tables: Sequence[Location]) -> Merged:
    """Nothing is written unless every table can be read."""
    own = keeping.own_table
    _require_rewritable(own, inputs)
    if missing := [table for table in tables if not table.is_file()]:
        raise InputError(f"There is no table at {missing[0]}.")
    given = [read_table(table, inputs) for table in tables if table != own]
    read = [*given, *(read_table(table, inputs) for table in keeping.tables())]
    stay = dict.fromkeys(
        row.subject for table in read for row in table.rows if row.exclude is False
    )
    with keeping.store.writing() as writing:
        ledger = keeping.read(inputs)
        before = [each.effect for each in ledger.decisions]
        overruled = [row for table in given for row in ledger.merge(table, inputs, is_own=False)]
        places, decisions = ledger.follow(inputs), ledger.decisions
        # An empty decision is worth a row if it keeps a file that is identical to an excluded one.
        excluded = {each.subject.hash for each in decisions if each.exclude} - {""}
        shown = [n for n, d in enumerate(decisions) if not d.is_empty or d.subject.hash in excluded]
        writing.confirm()
        # The table goes first. If the ledger is then not written, its rows count as edited.
        write_table(own, (decisions[number] for number in shown))
        ledger.note_written(own, shown)
        keeping.save(ledger, inputs)
    changed = [
        number
        for number, each in enumerate(decisions)
        if (each.effect != before[number] if number < len(before) else not each.is_empty)
    ]
    unmet = (decisions[number].subject.id for number in changed if places[number] is None)
    return Merged(
        own,
        sum(not each.is_empty for each in decisions),
        [decisions[number] for number in changed],
        [row.subject.id for row in overruled],
        [id_ for id_ in unmet if id_ not in inputs.unreadable],
        [at for at in inputs.followed_by(list(stay)) if at is not None],
    )


def _require_rewritable(own: Location, inputs: Inputs) -> None:
    is_text = own.suffix.lower() in (".csv", ".tsv")
    if not is_text or (own.is_file() and read_table(own, inputs).lists_results):
        raise InputError(
            f"source.corrections names {own}, which would lose its other content if it were "
            "rewritten as a table of decisions. Name a new .csv file there, or unset it, and run "
            "again. The decisions so far stay."
        )
