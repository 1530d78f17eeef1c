"""What changed from one run to another."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from anlle.configs.loading import flatten
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import FEWEST_SAMPLES
from anlle.lle_ops.embedding.alignment import Motion, movement
from anlle.tasks.graph import STAGES
from anlle.tasks.results.changes import Changes, changes_between
from anlle.tasks.results.run import Run
from anlle.tasks.results.table import Table
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.measures import largest, quantiles, radius
from anlle.tasks.stages.project import PLANE, ProjectView

_EXAMPLES = 5


def difference(a: Run, b: Run) -> dict[str, Any]:
    """A part is None if a run did not get that far, or if the runs share too few samples."""

    def both_have(stage: str) -> bool:
        return bool(a.key(stage) and b.key(stage))

    changes = pairs = None
    if both_have("catalog"):
        changes = changes_between(CatalogView.of(a), CatalogView.of(b))
        pairs = _Pairs.between(a, b, changes) if both_have("split") else None
    stages = [{"name": name, "a": a.key(name), "b": b.key(name)} for name in STAGES]
    # A stage that a finished run was not asked for is no difference in results.
    not_stored = [
        name
        for name in STAGES
        if (a.key(name) or b.key(name))
        and any(run.record.outcome == "finished" and not run.key(name) for run in (a, b))
    ]
    differing = (n for n in _running_order(a, b) if a.key(n) != b.key(n) and n not in not_stored)
    return {
        "a": a.record.run,
        "b": b.record.run,
        "settings": _differing(flatten(a.record.config), flatten(b.record.config)),
        "versions": _differing(a.record.versions, b.record.versions),
        "samples": asdict(changes) if changes else None,
        "stages": stages,
        "first_difference": next(differing, None),
        "not_compared": not_stored,
        "shared": len(pairs.in_a) if pairs else None,
        "neighbors": pairs.overlap() if pairs and both_have("project") else None,
        "movement": pairs.movement() if pairs and both_have("project") else None,
        "accuracy": _accuracy(a, b),
        "predictions": pairs.flips() if pairs and both_have("evaluate") else None,
        "map": pairs.map_movement() if pairs and both_have("map") else None,
        "suggestions": pairs.suggestions() if pairs and both_have("suggest") else None,
    }


def _running_order(a: Run, b: Run) -> list[str]:
    """Return the stages in the order in which they ran, by the run that got further.

    Each then follows its inputs, so the first that differs is a cause and not an effect. `STAGES`
    does not promise that: it lists the map before the embedding, which the map of a sheet reads.
    """
    records = sorted((a.record, b.record), key=lambda record: -len(record.stages))
    ran = dict.fromkeys(stage.name for record in records for stage in record.stages)
    return [name for name in ran if name in STAGES]


def _differing(a: dict[str, Any], b: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"key": k, "a": a.get(k), "b": b.get(k)} for k in a | b if a.get(k) != b.get(k)]


def _accuracy(a: Run, b: Run) -> list[dict[str, Any]]:
    first, second = (run.record.metrics.get("accuracy", {}) for run in (a, b))
    dims = sorted(first | second, key=int)
    return [{"dimension": int(d), "a": first.get(d), "b": second.get(d)} for d in dims]


@dataclass(frozen=True)
class _Pairs:
    """The inputs that both runs have, as positions among the ids of each."""

    a: Run
    b: Run
    in_a: Array
    in_b: Array

    @classmethod
    def between(cls, a: Run, b: Run, changes: Changes) -> Self | None:
        # An edited file is still that file, but row 7 of another source is not row 7.
        origins = [[r.record.config["source"][key] for key in ("path", "dataset")] for r in (a, b)]
        new = {*changes.added, *([] if origins[0] == origins[1] else changes.changed)}
        positions = {id_: at for at, id_ in enumerate(a.ids.tolist())}
        in_a = np.array(
            [
                -1 if id_ in new else positions.get(changes.renamed.get(id_, id_), -1)
                for id_ in b.ids.tolist()
            ]
        )
        in_b = np.flatnonzero(in_a >= 0)
        return cls(a, b, in_a[in_b], in_b) if len(in_b) >= FEWEST_SAMPLES else None

    def overlap(self) -> dict[str, Any]:
        """For each sample, the neighbours that it has in both runs over those it has in either."""
        rows_a, rows_b = self.a.rows[self.in_a], self.b.rows[self.in_b]
        first, second = _edges(self.a), _edges(self.b)
        known, one_each = np.unique(rows_b, return_index=True)
        shape = second.shape[1], first.shape[1]
        to_a = csr_array((np.ones(len(known), bool), (known, rows_a[one_each])), shape=shape)
        first, second = first[rows_a], second[rows_b]
        common = first.multiply(second @ to_a).sum(axis=1)
        either = first.sum(axis=1) + second.sum(axis=1) - common
        overlap = np.divide(common, either, out=np.ones(len(common)), where=either > 0)
        return {
            "mean_overlap": float(overlap.mean()),
            "overlap": quantiles(overlap),
            "unchanged": int((overlap == 1).sum()),
            "most_changed": [
                self._named(i) | {"overlap": float(overlap[i])}
                for i in largest(-overlap, _EXAMPLES)
                if overlap[i] < 1
            ],
        }

    def movement(self) -> dict[str, Any]:
        """As a share of the embedding's radius, once B is turned, shifted and scaled onto A."""
        rows, moved = [], {}
        for d in sorted({PLANE, *set(self.a.dims) & set(self.b.dims)}):
            before = ProjectView.of(self.a).coordinates(d)[self.a.rows[self.in_a]]
            after = ProjectView.of(self.b).coordinates(d)[self.b.rows[self.in_b]]
            moved[d], size = _moved(before, after)
            rows.append({"dimension": d, **quantiles(moved[d]), "size_ratio": size})
        # The field is named from when the 2-D embedding was the map.
        return {"by_dimension": rows, "moved_most": self._moved_most(moved[PLANE], "on_the_map")}

    def map_movement(self) -> dict[str, Any]:
        """Measured as that of the embedding is."""
        moved, _ = _moved(self.a.map()[self.in_a], self.b.map()[self.in_b])
        return {"movement": quantiles(moved), "moved_most": self._moved_most(moved, "movement")}

    def suggestions(self) -> dict[str, Any]:
        before, after = Table(self.a)["suggested"], Table(self.b)["suggested"]
        return self._flips(before[self.in_a], after[self.in_b])

    def flips(self) -> dict[str, Any]:
        """In the largest dimension that both runs scored, or else in each one's largest."""
        common = max(set(self.a.dims) & set(self.b.dims), default=None)
        before, after = self.a.predictions(common)[self.in_a], self.b.predictions(common)[self.in_b]
        dimensions = {"a": common or self.a.dims[-1], "b": common or self.b.dims[-1]}
        return {"dimensions": dimensions, **self._flips(before, after)}

    def _flips(self, before: Array, after: Array) -> dict[str, Any]:
        labels, compared = self.b.labels[self.in_b], (before != "") & (after != "")
        flipped = compared & (before != after)
        return {
            "compared": int(compared.sum()),
            "now_right": int((flipped & (after == labels)).sum()),
            "now_wrong": int((flipped & (before == labels)).sum()),
            "flipped": [
                self._named(i) | {"a": before[i], "b": after[i]}
                for i in np.flatnonzero(flipped).tolist()
            ],
        }

    def _moved_most(self, moved: Array, field: str) -> list[dict[str, Any]]:
        most = (i for i in largest(moved, _EXAMPLES) if moved[i] > 1e-6)
        return [self._named(i) | {field: float(moved[i])} for i in most]

    def _named(self, pair: int) -> dict[str, Any]:
        return {"id": self.b.ids[self.in_b[pair]], "label": self.b.labels[self.in_b[pair]]}


def _edges(run: Run) -> csr_array:
    weights = run.neighbor_weights()
    return csr_array((np.ones(weights.nnz, bool), weights.indices, weights.indptr), weights.shape)


def _moved(before: Array, after: Array) -> tuple[Array, float]:
    """Each row's movement once `after` is laid onto `before`, and the ratio of their radii."""
    size = (radius(after) or 1) / (radius(before) or 1)
    return movement(before, Motion.between(after / size, before)(after / size)), size
