"""A run's findings as cases, worst first. An input is its position in `run.ids`."""

from collections import ChainMap
from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.checks.check import Case
from anlle.tasks.checks.evidence import Evidence
from anlle.tasks.checks.registry import CHECKS, fault_kinds
from anlle.tasks.results.arrivals import is_arrival
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.results.table import Table
from anlle.tasks.stages.convex import ConvexView
from anlle.tasks.stages.suggest import SuggestView


class Cases:
    """Puts the checks' questions to a stored run, which must have findings."""

    def __init__(self, run: StoredRun) -> None:
        self.run, self.table = run, Table(run)
        self.stage = self.table.stage

    def worst_first(self, kind: str) -> Array:
        """The inputs that have this kind of finding. The members of a group stay together."""
        if (check := CHECKS[kind]) not in self.stage.checks:
            return np.empty(0, np.intp)
        return check.worst_first(self.found)

    def is_judged(self, kind: str) -> Array:
        """For each input, whether it could have this kind of finding."""
        if (check := CHECKS[kind]) not in self.stage.checks:
            return np.zeros(len(self.run.entries), bool)
        return check.is_judged(self.found)

    def case_numbers(self, kind: str) -> Array:
        """For each of `worst_first`, a number that it shares with the other inputs of its case."""
        check, inputs = CHECKS[kind], self.worst_first(kind)
        return check.order(self.found)[inputs] if check.finds_groups and len(inputs) else inputs

    def count_text(self, kind: str, noun: str) -> str:
        """Return how many inputs have this kind of finding, or why none could be judged."""
        why = self.stage.unjudged.get(kind)
        if why and not len(self.worst_first(kind)):
            return f"not judged: {why}"
        return CHECKS[kind].count_text(self.found, noun) + (f" ({why})" if why else "")

    def unjudged_among(self, kinds: Collection[str]) -> dict[str, str]:
        """Why each of these kinds was not judged. Of all kinds, only those count that can apply."""
        is_all = set(kinds) >= set(fault_kinds())
        return {
            kind: why
            for kind, why in self.stage.unjudged.items()
            if kind in kinds and (not is_all or CHECKS[kind].applies(self.found))
        }

    def of_kind(self, kind: str, most: int | None = None, among: Array | None = None) -> list[Case]:
        """The cases, worst first. `among` marks inputs, and keeps only the cases that have one."""
        inputs, numbers = self.worst_first(kind), self.case_numbers(kind)
        if among is not None:
            inputs, numbers = inputs[among[inputs]], numbers[among[inputs]]
        inputs = inputs[np.sort(np.unique(numbers, return_index=True)[1])[:most]]
        return [CHECKS[kind].case(self.evidence, each) for each in inputs.tolist()]

    def of_input(self, input_: int) -> dict[str, Case]:
        """The findings of one input, by their kind."""
        return {
            check.kind: check.case(self.evidence, input_)
            for check in self.stage.checks
            if check.flag(self.found)[input_]
        }

    def rows(self, case: Case) -> list[dict[str, Any]]:
        """A case as rows of a table: for each of its inputs, what names it, and the reason."""
        return [
            {name: self.table[name].item(each) for name in ("id", "label", "path")}
            | {"reason": case.reason}
            for each in case.inputs
        ]

    @cached_property
    def found(self) -> ChainMap[str, Any]:
        arrivals = {"is_arrival": is_arrival(self.run)}
        return ChainMap(self.stage.found, arrivals, self.table)  # type: ignore[arg-type]  # It is only read.

    @cached_property
    def evidence(self) -> Evidence:
        candidates, classes = ConvexView.of(self.run).columns, SuggestView.of(self.run).classes
        return Evidence(self.found, self.run.rows, candidates[:], classes[:])
