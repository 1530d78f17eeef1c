"""A run's findings under the user's decisions as they are now, which may be later than the run."""

from functools import cached_property

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.checks.check import Standing
from anlle.tasks.checks.registry import CHECKS
from anlle.tasks.decisions.applying import decisions_by_input, of_other_collections
from anlle.tasks.decisions.decision import Decision
from anlle.tasks.results.cases import Cases
from anlle.tasks.results.corrections import inputs_of, keeping_of
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.sources.base import TEXT


class Review:
    """An input is its position in `run.ids`. The run must have findings."""

    def __init__(self, run: StoredRun) -> None:
        self.run, self.cases, self.inputs = run, Cases(run), inputs_of(run)
        (keeping := keeping_of(run)).require_named_table()
        # By position in `inputs`, which also has those that the run excluded.
        self.decisions = decisions_by_input(ledger := keeping.read(self.inputs), self.inputs)
        self._keeping, self._ledger = keeping, ledger

    @property
    def elsewhere(self) -> list[str]:
        """Warnings of the decisions on these inputs that belong to other collections."""
        return list(of_other_collections(self._keeping, self._ledger, self.inputs))

    @property
    def unapplied(self) -> list[str]:
        """The ids of the decisions that found no input, but for exclusions of what is deleted."""
        applied, called = set(map(id, self.decisions.values())), self.inputs.called
        idle = (d for d in self._ledger.decisions if id(d) not in applied and not d.is_empty)
        return [
            each.subject.id
            for each in idle
            if each.subject.id not in self.inputs.unreadable
            if not (each.exclude and each.subject.contents and called(each.subject.id) is None)
        ]

    @cached_property
    def of_input(self) -> dict[int, Decision]:
        entries = enumerate(self.run.entries.tolist())
        return {at: self.decisions[entry] for at, entry in entries if entry in self.decisions}

    @cached_property
    def source_labels(self) -> Array:
        return np.array(self.inputs.labels, TEXT)[self.run.entries]

    @cached_property
    def standing(self) -> Standing:
        n = len(self.run.entries)
        standing = Standing(self.source_labels.copy(), np.ones(n, bool), np.zeros(n, bool), {})
        for at, decision in self.of_input.items():
            standing.labels[at] = decision.label or standing.labels[at]
            standing.is_kept[at], standing.is_confirmed[at] = (
                not decision.exclude,
                decision.label != "",
            )
            for kind in decision.dismiss:
                if kind not in standing.dismissed:
                    standing.dismissed[kind] = np.zeros(n, bool)
                standing.dismissed[kind][at] = True
        return standing

    def undecided(self, kind: str, standing: Standing | None = None) -> Array:
        """For each input, whether it still has this finding."""
        if (check := CHECKS[kind]) not in self.cases.stage.checks:
            return np.zeros(len(self.run.entries), bool)
        return check.undecided(self.cases.found, standing or self.standing)
