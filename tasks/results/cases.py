"""The inputs that have each kind of finding, worst first, and the reason for each.

An input is its position in `run.ids`.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.results.answers import with_answers
from anlle.tasks.results.findings import findings
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.stages.convex import ConvexView
from anlle.tasks.stages.findings import FindingsView
from anlle.tasks.stages.suggest import SuggestView

Kind = Literal["mislabels", "duplicates", "leaks", "outliers", "new", "label-next"]
KINDS: tuple[Kind, ...] = get_args(Kind)
TITLES: dict[Kind, str] = {
    "mislabels": "Likely wrong labels",
    "duplicates": "Duplicates",
    "leaks": "Leaks between parts",
    "outliers": "Outliers",
    "new": "New in this run",
    "label-next": "Worth labelling next",
}
_MOST_WITNESSES = 4


@dataclass(frozen=True)
class Case:
    """One finding. `inputs` have it: one, or a group of copies. `witnesses` are to compare with."""

    inputs: list[int]
    reason: str
    witnesses: list[int]


@dataclass(frozen=True)
class Cases:
    run: StoredRun

    @cached_property
    def table(self) -> dict[str, Array]:
        return findings(self.run)

    @cached_property
    def stage(self) -> FindingsView:
        return FindingsView.of(with_answers(self.run))

    def worst_first(self, kind: Kind) -> Array:
        """The inputs that have this kind of finding. Copies stay together, large groups first."""
        table = self.table
        group, rank = table["duplicate_group"], np.ma.filled(table["label_next"], 0)
        flagged, by = {
            "mislabels": (table["is_mislabel"], -table["mislabel_score"]),
            "duplicates": (group >= 0, group),
            "leaks": (table["is_leak"], group),
            "outliers": (table["is_outlier"], -table["outlier_score"]),
            "new": (~np.isnan(table["novelty"]), -table["novelty"]),
            "label-next": (rank > 0, rank),
        }[kind]
        inputs = np.flatnonzero(flagged)
        return inputs[np.argsort(by[inputs], kind="stable")]

    def of_kind(self, kind: Kind, most: int | None = None) -> list[Case]:
        inputs = self.worst_first(kind)
        if kind in ("duplicates", "leaks"):
            inputs = inputs[np.unique(self.table["duplicate_group"][inputs], return_index=True)[1]]
        return [self._case(kind, each) for each in inputs[:most].tolist()]

    def of_input(self, input_: int) -> dict[Kind, Case]:
        return {
            kind: self._case(kind, input_) for kind in KINDS if input_ in self.worst_first(kind)
        }

    def rows(self, case: Case) -> list[dict[str, Any]]:
        """A case as rows of a table, one for each of its inputs."""
        shown = ("id", "label", "path")
        return [
            {name: self.table[name].item(each) for name in shown} | {"reason": case.reason}
            for each in case.inputs
        ]

    def _case(self, kind: Kind, input_: int) -> Case:
        if kind in ("duplicates", "leaks"):
            return self._group(input_)
        if kind == "mislabels":
            return self._mislabel(input_)
        table, nearest = self.table, self._nearest(input_)
        if kind == "outliers":
            reason = (
                f"{table['outlier_score'][input_]:.2f} times as far from its neighbours as is "
                f"usual, where {self.stage.outlier_threshold:.2f} is flagged"
            )
        elif kind == "new":
            nearest = nearest[np.isnan(table["novelty"][nearest])]
            reason = (
                f"{table['novelty'][input_]:.2f} times the usual distance from the nearest earlier "
                "sample"
            )
        else:
            reason = f"Number {table['label_next'][input_]} to label"
            if suggested := table["suggested"][input_]:
                reason += f"; perhaps {suggested} (confidence {table['confidence'][input_]:.2f})"
        return Case([input_], reason, nearest[:_MOST_WITNESSES].tolist())

    def _mislabel(self, input_: int) -> Case:
        labels, copies = self.table["label"], self._copies(input_)
        rival, against, own = self._votes
        other = self._classes[rival[input_]] if rival[input_] >= 0 else "others"
        reason = (
            f"Labelled {labels[input_]}, but the samples around it give {against[input_]:.0%} of "
            f"their vote to {other} and {own[input_]:.0%} to {labels[input_]}"
        )
        suggested, nearest = self.table["suggested"][input_], self._nearest(input_)
        if len(dissenting := copies[labels[copies] == suggested][:1]):
            reason += f"; a copy of it is labelled {suggested}"
        outvoting = nearest[(labels[nearest] == other) & ~np.isin(nearest, copies)]
        return Case([input_], reason, [*dissenting.tolist(), *outvoting.tolist()][:_MOST_WITNESSES])

    def _group(self, input_: int) -> Case:
        members = self._copies(input_)
        are_identical = len(set(self.run.rows[members].tolist())) == 1
        reason = f"{len(members):,} {'identical' if are_identical else 'nearly identical'}"
        for column, lead in (("part", "across"), ("label", "labelled")):
            counts = Counter(filter(None, self.table[column][members].tolist()))
            if len(counts) > 1:
                listed = " and ".join(f"{name} ({count:,})" for name, count in counts.items())
                reason += f", {lead} {listed}"
        return Case(members.tolist(), reason, [])

    def _copies(self, input_: int) -> Array:
        """Its duplicate group, itself included; nothing if it is in none."""
        (members, groups), own = self._grouped, self.table["duplicate_group"][input_]
        return np.asarray(members[slice(*np.searchsorted(groups, [own, own + 1]))])

    def _nearest(self, input_: int) -> Array:
        """Its candidates, nearest first, each as the first input that holds it."""
        return np.asarray(self._first_inputs[self._candidates[self.run.rows[input_]]])

    @cached_property
    def _grouped(self) -> tuple[Array, Array]:
        members = self.worst_first("duplicates")
        return members, self.table["duplicate_group"][members]

    @cached_property
    def _first_inputs(self) -> Array:
        return np.unique(self.run.rows, return_index=True)[1]

    @cached_property
    def _candidates(self) -> Array:
        return ConvexView.of(with_answers(self.run)).columns[:]

    @cached_property
    def _classes(self) -> Array:
        return SuggestView.of(with_answers(self.run)).classes[:]

    @cached_property
    def _votes(self) -> tuple[Array, Array, Array]:
        return self.stage.rival[:], self.stage.rival_support[:], self.stage.own_support[:]
