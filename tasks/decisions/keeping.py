"""Where a collection's decisions are kept: a ledger in the store, and one table for people."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from heapq import nsmallest
from pathlib import Path

from anlle.configs import schema
from anlle.configs.loading import name_from_path
from anlle.lle_ops.errors import InputError
from anlle.store.files import write_text
from anlle.store.groups import DamagedError, checksum
from anlle.store.keys import digest
from anlle.store.locations import Location, location
from anlle.store.store import Store
from anlle.tasks.decisions.decision import Decision, Subject
from anlle.tasks.decisions.inputs import Inputs
from anlle.tasks.decisions.ledger import Ledger
from anlle.tasks.decisions.table import read_table

_FOLDER = "decisions"
_N_MARKS = 32


class _DamagedLedgerError(DamagedError):
    def __str__(self) -> str:
        return (
            f"{self.path} {self.problem}. It holds your decisions, so restore it. Or delete it, to "
            "go on with those that the collection's table of corrections holds."
        )


@dataclass(frozen=True)
class Keeping:
    """The decisions of the collection `name`, whose config has these `source` settings."""

    store: Store
    name: str
    source: schema.Source

    @cached_property
    def ledger_file(self) -> Location:
        slug = re.sub(r"[^A-Za-z0-9_-]", "-", self.name)[:64]
        return self.store.path / _FOLDER / f"{slug}-{digest(self.name)[:6]}.json"

    @property
    def own_table(self) -> Location:
        """The table that `anlle correct` writes: the config's, or else one in the store."""
        named = self.source.corrections
        return location(named) if named else table_beside(self.ledger_file)

    def tables(self) -> list[Location]:
        """The tables that count as the collection's own, if they exist."""
        both = dict.fromkeys([table_beside(self.ledger_file), self.own_table])
        return [table for table in both if table.is_file()]

    def require_named_table(self) -> None:
        if self.source.corrections and not self.own_table.is_file():
            raise InputError(
                f"There is no table of corrections at {self.own_table}. Write it with `anlle "
                "correct`, or unset source.corrections."
            )

    def others(self) -> Iterator[tuple[Location, Ledger]]:
        """The ledgers of the store's other collections."""
        for file in sorted(set(ledger_files(self.store)) - {self.ledger_file}, key=str):
            with suppress(DamagedError):
                yield file, read_ledger(file)

    def orphans(self) -> dict[Location, str]:
        """The ledgers that this collection may have had before it moved, and their files' states.

        A folder that is run without a config is named for its path, so a move changes its name.
        """
        states = {}
        for file, ledger in self.others() if self._named_for else ():
            # `Path.exists` would raise for a folder that only someone else may enter.
            if ledger.source and not os.path.exists(ledger.source):  # noqa: PTH110
                own = (each for each in (file, table_beside(file)) if each.is_file())
                states[file] = digest([checksum(each.read_bytes()) for each in own])
        return states

    @property
    def _named_for(self) -> str:
        """The path on disk that gave the collection its name, if one did."""
        path = str(self.source.path)
        return path if self.name == name_from_path(path) and Path(path).is_absolute() else ""

    def read(self, inputs: Inputs) -> Ledger:
        """Return the ledger with all that has since been edited in the tables.

        It adopts the decisions of any orphan that was about mostly these inputs and labels.
        """
        ledger = read_ledger(self.ledger_file) if self.ledger_file.is_file() else Ledger()
        for table in self.tables():
            ledger.merge(read_table(table, inputs), inputs, is_own=True)
        for file, state in self.orphans().items():
            if ledger.adopted.get(file.name) == state:
                continue
            other = read_ledger(file)
            if 2 * len(inputs.marks.intersection(other.marks)) > len(other.marks):
                if (table := table_beside(file)).is_file():
                    other.merge(read_table(table, inputs), inputs, is_own=True)
                ledger.adopt(other, inputs)
                ledger.adopted[file.name] = state
        return ledger

    def save(self, ledger: Ledger, inputs: Inputs) -> None:
        """The caller holds the store's lock."""
        if self._named_for:
            # Marks start with a hash, so the smallest are a random sample.
            ledger.source, ledger.marks = self._named_for, nsmallest(_N_MARKS, inputs.marks)
        ledger.note_shown()
        content = json.dumps(asdict(ledger) | {"merged": sorted(ledger.merged)})
        text = f"{checksum(content.encode())}\n{content}"
        if not self.ledger_file.is_file() or self.ledger_file.read_bytes() != text.encode():
            self.ledger_file.parent.mkdir(parents=True, exist_ok=True)
            write_text(self.ledger_file, text)


def table_beside(ledger_file: Location) -> Location:
    return ledger_file.parent / f"{ledger_file.stem}.csv"


def ledger_files(store: Store) -> Iterator[Location]:
    yield from (store.path / _FOLDER).glob("[!.]*.json")


def read_ledger(file: Location) -> Ledger:
    stated, _, content = file.read_bytes().partition(b"\n")
    if stated != checksum(content).encode():
        raise _DamagedLedgerError(file, "is damaged")
    stored = json.loads(content)
    decisions = [
        Decision(**each | {"subject": Subject(**each["subject"])}) for each in stored["decisions"]
    ]
    return Ledger(**stored | {"decisions": decisions, "merged": set(stored["merged"])})
