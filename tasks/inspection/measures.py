"""Per-row quantities that a stage's statistics and its plot share."""

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.scores.classes import class_codes
from anlle.tasks.results.run import Run
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.convex import ConvexView
from anlle.tasks.stages.distances import DistancesView
from anlle.tasks.stages.eigen import EigenView
from anlle.tasks.stages.map import MapView
from anlle.tasks.stages.neighbors import NeighborsView
from anlle.tasks.stages.split import Role, SplitView
from anlle.tasks.stages.suggest import SuggestView
from anlle.tasks.stages.weights import WeightsView

_DISTANCES_READ = 1 << 22
_CONFIDENCE_BANDS = 10


def spread(values: Array) -> dict[str, float]:
    if not len(values):
        return {}
    marks = np.quantile(values, [0, 0.05, 0.5, 0.95, 1], method="nearest").tolist()
    return dict(zip(("min", "p5", "median", "p95", "max"), marks, strict=True))


def largest(values: Array, count: int) -> Array:
    """The positions of the largest values, in falling order."""
    return np.argsort(-values, kind="stable")[:count]


def ranked_distances(distances: DistancesView) -> Array:
    """The rising distances of the first rows, which in hash order are a random sample."""
    stored = distances.distances
    rows = stored[: max(_DISTANCES_READ // stored.shape[1], 1)]
    # Where every distance is stored, the one to oneself is infinite.
    return rows if distances.indices is not None else np.sort(rows, axis=1)[:, :-1]


def times_chosen(neighbors: NeighborsView) -> Array:
    """For each row, how many others have it as a neighbour."""
    return np.bincount(neighbors.indices[:], minlength=len(neighbors.threshold))


def relative_errors(neighbors: NeighborsView, weights: WeightsView) -> Array:
    """Each row's reconstruction error over its RMS distance to its neighbours."""
    errors: Array = weights.error[:] / neighbors.reach[:].clip(min=np.finfo(float).tiny)
    return errors


def eigenvalues(eigen: EigenView) -> Array:
    """Those of the largest component, without the zeros that pad a small one."""
    n_rows = int((eigen.component(None)[:] == 0).sum())
    return eigen.values(None)[0][: n_rows - 1]


def radius(points: Array) -> float:
    return float(np.sqrt(points.var(axis=0).sum()))


def spans_on_map(convex: ConvexView, map_: MapView) -> Array:
    """Each row's distance on the map to its neighbours, averaged by weight, over the radius."""
    points, spans = map_.coordinates[:], np.zeros(len(convex.n_copies))
    for columns, weights in zip(convex.columns[:].T, convex.weights[:].T, strict=True):
        spans += weights * np.linalg.norm(points[columns] - points, axis=1)
    return spans / (radius(points) or 1)


def calibration(run: Run, suggest: SuggestView) -> list[dict[str, float]]:
    """In each band of confidence, its mean and how many of the scored suggestions are right."""
    catalog, split = CatalogView.of(run), SplitView.of(run)
    truth, suggested = class_codes(catalog.labels[:])[1], suggest.suggested[:]
    tested = split.is_unsplit | (split.roles_of_inputs(catalog) == Role.HELD_OUT).any(axis=0)
    scored = tested & (truth >= 0) & (suggested >= 0)
    confidence, right = suggest.confidence[:][scored], (suggested == truth)[scored]
    band = np.minimum(confidence * _CONFIDENCE_BANDS, _CONFIDENCE_BANDS - 1).astype(int)
    return [
        {
            "confidence": float(confidence[band == each].mean()),
            "accuracy": float(right[band == each].mean()),
            "samples": int((band == each).sum()),
        }
        for each in np.unique(band)
    ]
