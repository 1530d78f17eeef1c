"""Faults that could cost the user's decisions, on disk or in a bucket. None may lose one."""

from collections.abc import Iterator
from functools import partial

from anlle.store.files import remove
from anlle.store.locations import Location
from anlle.store.store import Store
from anlle.tasks.decisions.keeping import ledger_files, table_beside
from anlle.tasks.maintenance.verify import verify_store
from benchmarks.faults import DAMAGES
from benchmarks.rig import (
    ANLLE,
    LATER_DECISIONS,
    Rig,
    State,
    Trial,
    Unsurvived,
    attempt,
    finish,
    killed_at,
)

# Each step in replacing a file on disk. In a bucket it is one request.
_WRITES = r"decisions/\.draft|'PUT \S*/decisions/"


def trials(steps_of_a_write: int) -> Iterator[Trial]:
    for step in range(1, 2 * steps_of_a_write + 1):
        yield "`kill -9` as `correct` writes", partial(killed_merging, step=step)
    for step in range(1, steps_of_a_write + 1):
        yield "`kill -9` as a run takes in an edited table", partial(killed_applying, step=step)
    for damage in ("flipped bit", "truncated chunk"):
        yield "A damaged ledger of decisions", partial(damaged_ledger, damage=damage)
    for ending in (".json", ".csv"):
        yield "A deleted ledger or table of decisions", partial(deleted, ending=ending)


def killed_merging(rig: Rig, step: int) -> None:
    """The new decisions count all or not at all, and the command can be repeated."""
    store = _at_home(rig, rig.updated)
    killed_at(rig.correct(store), _WRITES, step)
    finish(rig.run(store))
    rig.require_readable(store, rig.updated, rig.decided)
    finish(rig.correct(store))
    rig.require_recovery(store, rig.decided)


def killed_applying(rig: Rig, step: int) -> None:
    table = table_beside(_ledger(store := _at_home(rig, rig.updated)))
    rows = "".join(f"{row},,,,\r\n" for row in LATER_DECISIONS)
    table.write_bytes(table.read_bytes() + rows.encode())
    killed_at(rig.run(store), _WRITES, step)
    rig.require_readable(store, rig.updated)
    rig.require_recovery(store, rig.decided)


def damaged_ledger(rig: Rig, damage: str) -> None:
    """No run goes on without the decisions, and the message's advice brings them all back."""
    DAMAGES[damage](ledger := _ledger(store := _at_home(rig, rig.decided)))
    named = [each.path for each in verify_store(Store(store))]
    refused = attempt(rig.run(store))
    rig.require_readable(store, rig.decided)
    remove(ledger)
    rig.require_recovery(store, rig.decided)
    if named != [str(ledger)] or refused.returncode != 1 or "Or delete it" not in refused.stderr:
        raise Unsurvived(f"verify named {named}, and the run said: {refused.stderr}")


def deleted(rig: Rig, ending: str) -> None:
    ledger = _ledger(store := _at_home(rig, rig.decided))
    remove(ledger.parent / f"{ledger.stem}{ending}")
    rig.require_recovery(store, rig.decided)


def _at_home(rig: Rig, state: State) -> Location:
    """A copy whose ledger knows the table at its new place, so that it sees changes as edits."""
    store: Location = rig.copy(state)
    finish([*ANLLE, "correct", "--store", str(store)])
    return store


def _ledger(store: Location) -> Location:
    return next(ledger_files(Store(store)))
