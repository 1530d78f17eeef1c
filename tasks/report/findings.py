"""Every finding and alert of a run, as the page lists them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.checks.check import Case, Remedy, Standing
from anlle.tasks.checks.registry import CHECKS
from anlle.tasks.display.text import one_line
from anlle.tasks.results.cases import Cases
from anlle.tasks.results.stored_run import StoredRun

# So many cases of each kind get their pictures before any kind's later ones do.
_FIRST_CASES = 200


@dataclass(frozen=True)
class Findings:
    run: StoredRun

    @cached_property
    def featured(self) -> Array:
        """The inputs that the lists show, in the order in which they get pictures."""
        shown = [
            each
            for part in (slice(_FIRST_CASES), slice(_FIRST_CASES, None))
            for cases in self._by_kind.values()
            for case in cases[part]
            for each in (*case.inputs, *case.witnesses)
        ]
        alerted = [inputs[inputs >= 0] for inputs in self._alerted]
        first = [inputs[:_FIRST_CASES] for inputs in alerted]
        return pd.unique(np.concatenate([*first, np.array(shown, int), *alerted]))

    def lists(self, point_of: Array) -> list[dict[str, Any]]:
        """`point_of` has the page's number for each input."""
        return [self._list(kind, point_of) for kind in self._by_kind]

    def alerts(self, point_of: Array) -> list[dict[str, Any]]:
        """`absent` are the ids that the run does not hold, such as removed ones."""
        return [
            {
                "message": one_line(alert.message),
                "points": point_of[inputs[inputs >= 0]].tolist(),
                "absent": [alert.ids[i] for i in np.flatnonzero(inputs < 0)],
            }
            for alert, inputs in zip(self.run.record.alerts, self._alerted, strict=True)
        ]

    def _list(self, kind: str, point_of: Array) -> dict[str, Any]:
        counted = set(self.cases.worst_first(kind).tolist())

        remedies = {each.input: each.label for each in self._remedies(kind)}

        def row(case: Case) -> dict[str, Any]:
            # A group may have members that the count leaves out: a leak's originals.
            flagged = [each for each in case.inputs if each in counted]
            return {
                "points": point_of[case.inputs].tolist(),
                "reason": one_line(case.reason),
                "witnesses": point_of[case.witnesses].tolist(),
                "remedy": [
                    (int(point_of[at]), remedies[at]) for at in case.inputs if at in remedies
                ],
                "best": None if case.best is None else int(point_of[case.best]),
                "certainty": case.certainty,
            } | ({} if flagged == case.inputs else {"flagged": point_of[flagged].tolist()})

        return {
            "kind": kind,
            "title": CHECKS[kind].title,
            "about": CHECKS[kind].about,
            "isFault": CHECKS[kind].is_fault,
            "settledBy": CHECKS[kind].settled_by,
            "count": len(counted),
            "unjudged": self.cases.stage.unjudged.get(kind),
            "cases": [row(case) for case in self._by_kind[kind]],
        }

    def _remedies(self, kind: str) -> Iterable[Remedy]:
        if not (CHECKS[kind].is_fault and self._by_kind[kind]):
            return ()
        n = len(self.run.ids)
        as_it_is = Standing(self.run.labels, np.ones(n, bool), np.zeros(n, bool), {})
        return CHECKS[kind].accept(self.cases.evidence, as_it_is)

    @cached_property
    def cases(self) -> Cases:
        return Cases(self.run)

    @cached_property
    def _by_kind(self) -> dict[str, list[Case]]:
        kinds = CHECKS if self.run.has("findings") else ()
        return {kind: self.cases.of_kind(kind) for kind in kinds}

    @cached_property
    def _alerted(self) -> list[Array]:
        """For each alert, the input behind each of its ids, or -1."""
        run = self.run
        ids = pd.Index(run.ids.tolist())
        return [ids.get_indexer(pd.Index(alert.ids)) for alert in run.record.alerts]
