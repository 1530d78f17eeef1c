"""Where a collection's decisions are kept: a ledger in the store, and one table for people."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property

from anlle.configs import schema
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

    def read(self, inputs: Inputs) -> Ledger:
        """Return the ledger with all that has since been edited in the tables."""
        ledger = read_ledger(self.ledger_file) if self.ledger_file.is_file() else Ledger()
        for table in self.tables():
            ledger.merge(read_table(table, inputs), inputs, is_own=True)
        return ledger

    def save(self, ledger: Ledger) -> None:
        """The caller holds the store's lock."""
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
    return Ledger(decisions, stored["tables"], set(stored["merged"]), stored["own_table"])
