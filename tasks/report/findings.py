"""The samples that deserve a look. A sample is its position in `run.ids`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.neighbors.largest_weights import LargestWeights, first_samples
from anlle.lle_ops.neighbors.selection import outliers
from anlle.lle_ops.scores.classes import class_codes
from anlle.lle_ops.scores.diagnostics import near_duplicates
from anlle.lle_ops.scores.mislabels import CONSENSUS, LabelVote
from anlle.tasks.results.run import Run
from anlle.tasks.stages.neighbors import NeighborsView
from anlle.tasks.stages.project import ProjectView

_MOST_CASES = 12
_MOST_COPIES = 3


@dataclass(frozen=True)
class Case:
    """The sample in question comes first, and then those to compare it with."""

    samples: list[int]
    verdict: str


@dataclass(frozen=True)
class Gallery:
    """The first `cases` of `total`."""

    title: str
    explanation: str
    cases: list[Case]
    total: int


@dataclass(frozen=True)
class Findings:
    run: Run
    table: pd.DataFrame
    strongest: LargestWeights

    def galleries(self) -> list[Gallery]:
        labelled = (
            [self.mistakes(), self.mislabels()] if self.run.record.metrics["n_scored"] else []
        )
        return [*labelled, self.duplicates(), self.outliers()]

    def mistakes(self) -> Gallery:
        labels, predicted = self.run.labels, self.run.predictions()
        wrong = np.flatnonzero((labels != predicted) & (labels != "") & (predicted != ""))
        codes = class_codes(np.concatenate([labels, predicted]))[1][len(labels) :]
        margin = self._vote.support(codes) - self._vote.support(self._vote.truth)
        shown_apart = np.isin(wrong, self._vote.suspects[:_MOST_CASES])
        cases = [
            Case(self._vote.beside(i, codes[i]), f"Taken for {predicted[i]}")
            for i in wrong[np.lexsort((-margin[wrong], shown_apart))][:_MOST_CASES].tolist()
        ]
        explanation = (
            f"Wrong predictions at d = {self.run.dims[-1]}, each beside a neighbour of the "
            "predicted label. Those whose neighbours lean most that way come first."
        )
        return Gallery("Worst mistakes", explanation, cases, len(wrong))

    def mislabels(self) -> Gallery:
        favourite, cases = self._vote.favourite, []
        share = self._vote.support(favourite)
        for i in self._vote.suspects[:_MOST_CASES].tolist():
            pair = self._vote.beside(i, favourite[i])
            cases.append(Case(pair, f"{share[i]:.0%} for {self.run.labels[pair[1]]}"))
        explanation = (
            f"At least {CONSENSUS:.0%} of the weight of the strongest neighbours goes to one "
            "other label. Each is beside one of them."
        )
        return Gallery("Likely mislabels", explanation, cases, len(self._vote.suspects))

    def duplicates(self) -> Gallery:
        rows, found = self.run.rows, NeighborsView.of(self.run).neighborhoods()
        near = self.run.roles == "set_aside"
        if not found.rule.repairs:
            near[self._fitted[near_duplicates(found) & (self._fitted >= 0)]] = True
        n, closest = len(rows), self.strongest.samples[:, 0]
        twin = np.where(near & (closest >= 0), closest, first_samples(rows)[rows])
        links = coo_array((np.ones(n), (np.arange(n), twin)), shape=(n, n))
        group = connected_components(links, directed=False)[1]
        sizes, cases = np.bincount(group), []
        total = int((sizes > 1).sum())
        for number in np.argsort(-sizes, kind="stable")[: min(total, _MOST_CASES)]:
            members = np.flatnonzero(group == number)
            kind = "nearly identical" if near[members].any() else "identical"
            n_labels = len(set(self.run.labels[members].tolist()) - {""})
            conflict = f", under {n_labels} labels" if n_labels > 1 else ""
            cases.append(
                Case(members[:_MOST_COPIES].tolist(), f"{len(members):,} {kind}{conflict}")
            )
        explanation = "Groups of identical or nearly identical samples, the largest first."
        return Gallery("Duplicates", explanation, cases, total)

    def outliers(self) -> Gallery:
        nearest, error = NeighborsView.of(self.run).nearest[:], self.table["error"].to_numpy()
        far = np.flatnonzero(outliers(nearest) & (self._fitted >= 0))
        usual = np.median(nearest)
        verdicts = {
            int(self._fitted[row]): f"{nearest[row] / usual:,.0f}× the usual distance"
            for row in far[np.argsort(-nearest[far])][:_MOST_CASES]
        }
        distinct = first_samples(self.run.rows)
        # In a handful of samples, not all are to be called outliers.
        room = min(_MOST_CASES, 1 + len(distinct) // 10)
        for i in distinct[np.argsort(-error[distinct])][:room].tolist():
            if len(verdicts) < room:
                verdicts.setdefault(i, f"Error {_rounded(error[i])}")
        explanation = (
            f"Samples that lie far from all others ({len(far) or 'none'} here), then those that "
            f"their neighbours reconstruct worst. The median error is {_rounded(np.median(error))}."
        )
        cases = [Case([i], verdict) for i, verdict in verdicts.items()]
        return Gallery("Outliers", explanation, cases, max(len(cases), len(far)))

    @cached_property
    def _fitted(self) -> Array:
        """The sample in each row of the graph, or -1 if it was removed since the fit."""
        rows = lookup(ProjectView.of(self.run).hashes, NeighborsView.of(self.run).hashes)
        return np.asarray(np.append(first_samples(self.run.rows), -1)[rows])

    @cached_property
    def _vote(self) -> LabelVote:
        return LabelVote(class_codes(self.run.labels)[1], self.strongest)


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e6 else f"{value:.3g}"
