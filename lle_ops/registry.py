"""The tables of rules and methods. Entries load on use, so checking a name imports nothing."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from anlle.lle_ops.errors import unknown


@dataclass(frozen=True)
class Registry:
    kind: str
    entries: dict[str, str]

    def check(self, name: str) -> str:
        if name not in self.entries:
            raise unknown(self.kind, str(name), self.entries)
        return name

    def load(self, name: str) -> Any:
        return resolve_name(self.entries[self.check(name)])


RULES = Registry(
    "neighbour rule",
    {
        "adaptive": "anlle.lle_ops.rules.adaptive:Adaptive",
        "knn": "anlle.lle_ops.rules.knn:Knn",
        "paper": "anlle.lle_ops.rules.paper:Paper",
    },
)

METHODS = Registry(
    "embedding method",
    {
        "lle": "anlle.lle_ops.methods.lle:Lle",
    },
)
