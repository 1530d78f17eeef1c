"""One sample through every stage."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array, slices
from anlle.lle_ops.blocks.samples import lookup
from anlle.store.groups import as_bytes
from anlle.tasks.results.matrices import neighbors_of
from anlle.tasks.results.names import Names, unknown_id
from anlle.tasks.results.predictions import predicting_folds, votes
from anlle.tasks.results.run import Run
from anlle.tasks.stages.conventions import MAP_DIMENSION, Role, leaves_one_out, points_of

_PASSED_OVER = 3
_BATCH_VALUES = 1 << 22
_ROLES = {
    Role.FITTED: "It is part of the graph that was fitted.",
    Role.HELD_OUT: "The split holds it out, so it was placed among the fitted samples.",
    Role.SET_ASIDE: "It is a near-duplicate, so it was left out of the fit and placed afterwards.",
    Role.PLACED: "It arrived after the last fit, and was placed in it.",
}


@dataclass(frozen=True)
class Absent:
    """An input that has no place in the embedding."""

    run: Run
    id: str
    role: str
    reason: str

    def document(self) -> dict[str, Any]:
        return {"run": self.run.record.run, "id": self.id, "role": self.role, "reason": self.reason}


@dataclass(frozen=True)
class Neighborhood:
    """The `chosen` rows of the graph, nearest first, and the `distances` to all of its rows."""

    chosen: Array
    weights: Array
    threshold: float
    distances: Array

    @property
    def passed_over(self) -> Array:
        """The other rows, nearest first."""
        order = np.argsort(self.distances, kind="stable")
        return order[~np.isin(order, self.chosen) & np.isfinite(self.distances[order])]


def explain_sample(run: Run, id_: str, fold: int | None = None) -> "Explanation | Absent":
    """By default in the fold that tests the sample."""
    catalog = run.stage("catalog")
    ids, skipped = catalog["ids"][:].tolist(), catalog["skipped_ids"][:].tolist()
    if id_ in skipped:
        return Absent(run, id_, "skipped", str(catalog["skipped_reasons"][skipped.index(id_)]))
    if id_ not in ids:
        raise unknown_id(id_, ids + skipped)
    entry = ids.index(id_)
    run = replace(run, fold=int(predicting_folds(run)[entry]) if fold is None else fold)
    if entry not in run.entries:
        reason = "its class already has as many samples as split.train and split.test ask for"
        return Absent(run, id_, "unused", reason)
    return Explanation(run, int(np.searchsorted(run.entries, entry)))


@dataclass(frozen=True)
class Explanation:
    """`place` is the sample's among the run's ids."""

    run: Run
    place: int

    @property
    def row(self) -> int:
        return int(self.run.rows[self.place])

    @cached_property
    def hashes(self) -> Array:
        """The sample's own, as an array of one."""
        return self.run.stage("project").hashes[[self.row]]

    @cached_property
    def names(self) -> Names:
        return Names(self.run.stage("catalog"))

    @cached_property
    def vector(self) -> Array:
        segment_set = self.run.store.segment_set(self.run.stage("neighbors").attrs["family"])
        return np.asarray(segment_set.rows(as_bytes(self.hashes))[:][0], dtype=float)

    @cached_property
    def neighborhood(self) -> Neighborhood:
        """Distances are measured again: those of placed samples are not stored, and an approximate
        search may have missed a neighbour."""
        neighbors = self.run.stage("neighbors")
        points = points_of(self.run.store, neighbors)
        batches = slices(points.shape[0], _BATCH_VALUES // points.shape[1])
        distances = np.concatenate([_distances(points[rows], self.vector) for rows in batches])
        distances[neighbors.hashes == self.hashes[0]] = np.inf
        chosen, weights, threshold = neighbors_of(self.run, self.row)
        order = np.argsort(distances[chosen], kind="stable")
        return Neighborhood(chosen[order], weights[order], threshold, distances)

    def document(self) -> dict[str, Any]:
        run, near, project = self.run, self.neighborhood, self.run.stage("project")
        role, errors = Role(int(project["role"][self.row])), project["error"][:]
        hashes, others = run.stage("neighbors").hashes, near.passed_over[:_PASSED_OVER]
        copies = np.flatnonzero(run.rows == self.row)
        align, dims = run.stage("align"), sorted({MAP_DIMENSION, *run.dims})
        return {
            "run": run.record.run,
            "fold": run.fold if run.n_folds > 1 else None,
            "id": run.ids[self.place],
            "label": run.labels[self.place],
            "role": role.name.lower(),
            "reason": _ROLES[role],
            "arrival": align.attrs["runs"][int(align["arrival"][self.row])],
            "copies": [
                {"id": run.ids[i], "label": run.labels[i]} for i in copies if i != self.place
            ],
            "rule": run.stage("neighbors").attrs["settings"]["neighbors.rule"],
            "threshold": near.threshold,
            "supervision": self.run.stage("neighbors").attrs["supervision"] * (role == Role.FITTED),
            "median_nearest": float(np.median(run.stage("neighbors")["nearest"][:])),
            "neighbors": self.names.rows(
                hashes[near.chosen], distance=near.distances[near.chosen], weight=near.weights
            ),
            "passed_over": self.names.rows(hashes[others], distance=near.distances[others]),
            "neighbor_labels": self._labels(hashes[near.chosen]),
            "error": float(errors[self.row]),
            "median_error": float(np.median(errors)),
            "error_rank": int((errors > errors[self.row]).sum()) + 1,
            "coordinates": {str(d): align[f"coordinates_{d}"][self.row].tolist() for d in dims},
            "predictions": self._predictions(),
        }

    def _labels(self, hashes: Array) -> list[dict[str, Any]]:
        labels, weights = self.names.labels(hashes), self.neighborhood.weights
        return [
            {"label": label, "neighbors": count, "weight": float(weights[labels == label].sum())}
            for label, count in Counter(labels.tolist()).most_common()
            if label
        ]

    def _predictions(self) -> list[dict[str, Any]]:
        """None for a training sample. `because_of` is the nearest sample that has a vote."""
        run, entry = self.run, int(self.run.entries[self.place])
        evaluate, project = run.stage("evaluate"), run.stage("project")
        if evaluate["predicted_raw"][entry] < 0 or predicting_folds(run)[entry] != run.fold:
            return []
        classes, voting = evaluate["classes"][:], votes(run) >= 0
        voting[self.row] &= not leaves_one_out(run.stage("split"), project)
        rows = []
        for column, d in enumerate(run.dims):
            points = project[f"coordinates_{d}"][:]
            nearest = _distances(points[voting], points[self.row]).argmin()
            rows.append(
                {
                    "dimension": d,
                    "predicted": classes[evaluate["predicted"][entry][column]],
                    "because_of": self.names.ids(project.hashes[voting][[nearest]])[0],
                    "raw_features": classes[int(evaluate["predicted_raw"][entry])],
                    "PCA": classes[evaluate["predicted_pca"][entry][column]],
                }
            )
        return rows

    def neighbor_rows(self) -> Array:
        """The neighbours' rows in `project`, without any that were removed."""
        hashes = self.run.stage("neighbors").hashes[self.neighborhood.chosen]
        rows = lookup(self.run.stage("project").hashes, hashes)
        return rows[rows >= 0]


def _distances(points: Array, origin: Array) -> Array:
    offsets = points - origin
    distances: Array = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    return distances
