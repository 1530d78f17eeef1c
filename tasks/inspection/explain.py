"""One sample through every stage."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import lookup
from anlle.tasks.inspection.suggestion import explain_suggestion
from anlle.tasks.results.cases import Cases
from anlle.tasks.results.matrices import neighbors_of
from anlle.tasks.results.names import Names, unknown_id
from anlle.tasks.results.predictions import votes_of
from anlle.tasks.results.queries import EXCLUDED, id_meant
from anlle.tasks.results.run import Run
from anlle.tasks.results.similar import distances_to
from anlle.tasks.results.table import Table
from anlle.tasks.stages.align import AlignView
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.convex import ConvexView
from anlle.tasks.stages.distances import DistancesView
from anlle.tasks.stages.evaluate import EvaluateView, leaves_one_out
from anlle.tasks.stages.neighbors import NeighborsView
from anlle.tasks.stages.project import ProjectView
from anlle.tasks.stages.split import Role, SplitView

_PASSED_OVER = 3
_ROLES = {
    Role.FITTED: "It is part of the graph that was fitted.",
    Role.HELD_OUT: "The split holds it out, so it was placed among the fitted samples.",
    Role.SET_ASIDE: "It lies in a tight group, so it was left out of the fit and placed later.",
    Role.PLACED: "It arrived after the last fit, and was placed in it.",
}


@dataclass(frozen=True)
class Absent:
    """An input that the run left out."""

    run: Run
    id: str
    role: str
    reason: str

    def document(self) -> dict[str, Any]:
        return {"run": self.run.record.run, "id": self.id, "role": self.role, "reason": self.reason}


@dataclass(frozen=True)
class Neighborhood:
    """The `chosen` rows of the graph, nearest first, and the `distances` to all of its rows.

    Only the embedding's graph has a `threshold`.
    """

    chosen: Array
    weights: Array
    threshold: float | None
    distances: Array

    @property
    def passed_over(self) -> Array:
        """The other rows, nearest first."""
        order = np.argsort(self.distances, kind="stable")
        return order[~np.isin(order, self.chosen) & np.isfinite(self.distances[order])]


def explain_sample(run: Run, id_: str, fold: int | None = None) -> "Explanation | Absent":
    """`id_` may be the path of its file. By default in the fold that tests the sample."""
    catalog, id_ = CatalogView.of(run), id_meant(run, id_) or id_
    ids, skipped = catalog.ids[:].tolist(), catalog.skipped_ids[:].tolist()
    if id_ in skipped:
        return Absent(run, id_, "skipped", str(catalog.skipped_reasons[skipped.index(id_)]))
    if id_ in catalog.excluded:
        return Absent(run, id_, "excluded", EXCLUDED)
    if id_ not in ids:
        raise unknown_id(id_, ids + skipped)
    input_ = ids.index(id_)
    run = replace(
        run,
        fold=int(SplitView.of(run).testing_folds(CatalogView.of(run))[input_])
        if fold is None
        else fold,
    )
    if input_ not in run.entries:
        reason = "its class already has as many samples as split.train and split.test ask for"
        return Absent(run, id_, "unused", reason)
    return Explanation(run, int(np.searchsorted(run.entries, input_)))


@dataclass(frozen=True)
class Explanation:
    """One input's way through the stages. `index` is its position in `run.ids`."""

    run: Run
    index: int

    @property
    def row(self) -> int:
        return int(self.run.rows[self.index])

    @cached_property
    def hashes(self) -> Array:
        """The sample's own, as an array of one."""
        return self.run.hashes[[self.row]]

    @cached_property
    def graph(self) -> NeighborsView | ConvexView:
        """The stage that holds its neighbours: the embedding's, if the run has that."""
        return NeighborsView.of(self.run) if self.run.has("embedding") else ConvexView.of(self.run)

    @cached_property
    def names(self) -> Names:
        return Names(CatalogView.of(self.run))

    @cached_property
    def vector(self) -> Array:
        return np.asarray(self.graph.points_of(self.hashes)[:][0], dtype=float)

    @cached_property
    def neighborhood(self) -> Neighborhood:
        """Distances are measured again: those of placed samples are not stored, and an approximate
        search may have missed a neighbour."""
        distances = distances_to(self.graph.points, self.vector)
        distances[self.graph.hashes == self.hashes[0]] = np.inf
        threshold: float | None = None
        if isinstance(self.graph, ConvexView):
            chosen, weights = self.graph.columns[self.row], self.graph.weights[self.row]
            chosen, weights = chosen[weights > 0], weights[weights > 0]
        else:
            chosen, weights, threshold = neighbors_of(self.run, self.row)
        order = np.argsort(distances[chosen], kind="stable")
        return Neighborhood(chosen[order], weights[order], threshold, distances)

    def document(self) -> dict[str, Any]:
        run, near, hashes, table = self.run, self.neighborhood, self.graph.hashes, Table(self.run)
        copies, others = np.flatnonzero(run.rows == self.row), near.passed_over[:_PASSED_OVER]
        return {
            "run": run.record.run,
            "fold": run.fold if run.n_folds > 1 else None,
            "id": run.ids[self.index],
            "label": run.labels[self.index],
            "part": table["part"].item(self.index) or None,
            "group": table["group"].item(self.index) or None,
            "columns": {
                name: table[name].item(self.index)
                for name, column in table.user_columns.items()
                if not column.is_blank(table[name])[self.index]
            },
            "arrival": table["arrival"].item(self.index) or None,
            "copies": [
                {"id": run.ids[i], "label": run.labels[i]} for i in copies if i != self.index
            ],
            "neighbors": self.names.rows(
                hashes[near.chosen], distance=near.distances[near.chosen], weight=near.weights
            ),
            "passed_over": self.names.rows(hashes[others], distance=near.distances[others]),
            "neighbor_labels": self._labels(hashes[near.chosen]),
            **(self._in_the_embedding() if run.has("embedding") else {}),
            "map": table["map"][self.index].tolist() if "map" in table else None,
            "suggestion": explain_suggestion(run, self.index, self.names)
            if "suggested" in table
            else None,
            "findings": self._findings() if run.has("findings") else None,
        }

    def _in_the_embedding(self) -> dict[str, Any]:
        run = self.run
        neighbors, project, align = NeighborsView.of(run), ProjectView.of(run), AlignView.of(run)
        role, errors, dims = (
            Role(int(project.role[self.row])),
            project.error[:],
            project.stored_dims,
        )
        return {
            "role": role.name.lower(),
            "reason": self._reason(role),
            "reliability": self._reliability(),
            "rule": neighbors.settings["neighbors.rule"],
            "threshold": self.neighborhood.threshold,
            "supervision": neighbors.supervision * (role == Role.FITTED),
            "median_nearest": float(np.median(neighbors.nearest[:])),
            "error": float(errors[self.row]),
            "median_error": float(np.median(errors)),
            "error_rank": int((errors > errors[self.row]).sum()) + 1,
            "coordinates": {str(d): align.coordinates(d)[self.row].tolist() for d in dims},
            "predictions": self._predictions(),
        }

    def _reason(self, role: Role) -> str:
        neighbors = NeighborsView.of(self.run)
        if role == Role.SET_ASIDE and neighbors.has_turned_away(self.hashes)[0]:
            what = neighbors.rule().turns_away
            return f"It is {what}, so it was left out of the fit and placed afterwards."
        return _ROLES[role]

    def _reliability(self) -> float | None:
        """None unless the rule rated this sample."""
        rated = NeighborsView.of(self.run).reliability
        if rated is None or (row := lookup(DistancesView.of(self.run).hashes, self.hashes)[0]) < 0:
            return None
        return None if np.isnan(value := float(rated[int(row)])) else value

    def _findings(self) -> list[dict[str, Any]]:
        """Each of its flags, with the reason and the inputs behind it."""
        cases = Cases(self.run)
        return [
            {
                "kind": kind,
                "reason": case.reason,
                "inputs": [
                    {name: cases.table[name].item(other) for name in ("id", "label", "part")}
                    for other in case.inputs + case.witnesses
                    if other != self.index
                ],
            }
            for kind, case in cases.of_input(self.index).items()
        ]

    def _labels(self, hashes: Array) -> list[dict[str, Any]]:
        labels, weights = self.names.labels(hashes), self.neighborhood.weights
        return [
            {"label": label, "neighbors": count, "weight": float(weights[labels == label].sum())}
            for label, count in Counter(labels.tolist()).most_common()
            if label
        ]

    def _predictions(self) -> list[dict[str, Any]]:
        """A row for each dimension, unless it is a training sample.

        `because_of` is the nearest sample that has a vote.
        """
        run, input_ = self.run, int(self.run.entries[self.index])
        evaluate, project = EvaluateView.of(run), ProjectView.of(run)
        if (
            evaluate.predicted_raw[input_] < 0
            or SplitView.of(run).testing_folds(CatalogView.of(run))[input_] != run.fold
        ):
            return []
        classes, voting = evaluate.classes[:], votes_of(run) >= 0
        voting[self.row] &= not leaves_one_out(SplitView.of(run), project)
        rows = []
        for column, d in enumerate(run.dims):
            points = project.coordinates(d)[:]
            nearest = distances_to(points[voting], points[self.row]).argmin()
            rows.append(
                {
                    "dimension": d,
                    "predicted": classes[evaluate.predicted[input_][column]],
                    "because_of": self.names.ids(project.hashes[voting][[nearest]])[0],
                    "raw_features": classes[int(evaluate.predicted_raw[input_])],
                    "PCA": classes[code]
                    if (code := evaluate.predicted_pca[input_][column]) >= 0
                    else None,
                }
            )
        return rows

    def neighbor_rows(self) -> Array:
        """The neighbours' rows in `run.hashes`, without any that were removed."""
        rows = lookup(self.run.hashes, self.graph.hashes[self.neighborhood.chosen])
        return rows[rows >= 0]
