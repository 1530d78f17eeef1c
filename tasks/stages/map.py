"""The picture of the collection: t-SNE on the convex weights or, for a sheet, its embedding."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.runner import ThreadRunner
from anlle.lle_ops.embedding.alignment import movement
from anlle.lle_ops.scores.sets import Sets
from anlle.tasks.stages.align import AlignView
from anlle.tasks.stages.catalog import rows_before
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.convex import ConvexView
from anlle.tasks.stages.fields import Attribute, Hashes, Maybe, Values
from anlle.tasks.stages.measures import quantiles, radius
from anlle.tasks.stages.neighbors import reads_labels
from anlle.tasks.stages.project import PLANE
from anlle.tasks.stages.sheet import SheetView
from anlle.tasks.stages.stage import Facts, Stage
from anlle.tasks.stages.view import HasStages, Inspected, Statistics, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from anlle.lle_ops.map.layout import Map


class MapView(View):
    """Rows are those of `convex`. `movement` is from the map that this one continues.

    `nearest` has a row for each set of copies, with the set that is nearest on the map.
    """

    hashes = Hashes("sample")
    coordinates = Values("sample axis")
    nearest = Maybe(Values("set rank"))
    unit = Attribute[float]()
    neighbor_recall = Attribute[float]()
    movement = Maybe(Attribute[dict[str, float]]())

    @property
    def is_embedding(self) -> bool:
        return bool(self.settings["map.method"] == "embedding")

    def map(self) -> "Map":
        from anlle.lle_ops.map.layout import Map

        return Map(self.coordinates[:], self.unit)

    def tell(self, run: HasStages) -> None:
        figures = {"method": self.settings["map.method"], "neighbor_recall": self.neighbor_recall}
        run.record.metrics["map"] = figures | ({"movement": self.movement} if self.movement else {})

    def statistics(self, run: Inspected) -> Statistics:
        convex = ConvexView.of(run)
        spans = self._spans(convex)
        return {
            "method": self.settings["map.method"],
            "neighbor_recall": self.neighbor_recall,
            "movement": self.movement,
            "distance_to_neighbors": quantiles(spans),
            "farthest_from_neighbors": convex.top(run, spans, distance=spans),
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        points, (left, right) = self.coordinates[:], figure.subplots(1, 2)
        run.draw_samples(left, points[run.rows], "map")
        spans = self._spans(ConvexView.of(run))
        dots = right.scatter(points[:, 0], points[:, 1], 8, spans, linewidths=0, rasterized=True)
        right.set_aspect("equal", adjustable="datalim")
        figure.colorbar(dots, label="distance to its neighbours, over the radius")

    def _spans(self, convex: ConvexView) -> Array:
        """Each row's distance on the map to its neighbours, averaged by weight, over the radius."""
        points, spans = self.coordinates[:], np.zeros(len(convex.columns))
        for columns, weights in zip(convex.columns[:].T, convex.weights[:].T, strict=True):
            spans += weights * np.linalg.norm(points[columns] - points, axis=1)
        return spans / (radius(points) or 1)


def compute(context: Context) -> Result:
    from anlle.lle_ops.map.descent import Descent
    from anlle.lle_ops.map.layout import Map, continued_map, fresh_map
    from anlle.lle_ops.scores.quality import NEIGHBORS, kept_share
    from anlle.lle_ops.search.candidates import find

    convex, earlier = context.input(ConvexView), context.continued(MapView)
    sets, points, graph = convex.sets, convex.points_of_sets, convex.graph_of_sets()
    descend, result = (
        Descent(context.budget.workers, context.progress, context.checkpoints),
        Result(),
    )
    if context.settings["map.method"] == "embedding":
        laid_out = Map(context.inputs(AlignView)[0].coordinates(PLANE)[:])
    else:
        if earlier is None:
            of_sets = fresh_map(points, graph, descend)
        else:
            before = rows_before(context, earlier.hashes, convex.hashes)
            was, set_before = _by_set(earlier.map(), before, sets)
            of_sets = continued_map(points, graph, was, set_before, descend)
        laid_out = Map(of_sets.coordinates[sets.of_row], of_sets.unit)
        if earlier and (shared := before >= 0).any():
            moved = movement(earlier.coordinates[:][before[shared]], laid_out.coordinates[shared])
            median, most = np.quantile(moved, [0.5, 0.95])
            result = Result({MapView.movement: {"median": median, "p95": most}}, updated=True)

    nearest = graph.columns[:, :NEIGHBORS]
    on_the_map = find(
        laid_out.coordinates[sets.rows], nearest.shape[1], ThreadRunner(context.budget)
    )
    result.values |= {
        MapView.hashes: convex.hashes,
        MapView.coordinates: laid_out.coordinates,
        MapView.nearest: on_the_map.columns[:, :1],
        MapView.unit: laid_out.unit,
        MapView.neighbor_recall: kept_share(nearest, on_the_map.columns),
    }
    return result


def _by_set(earlier: "Map", before: Array, sets: Sets) -> tuple["Map", Array]:
    """The earlier map with one row for each set of copies, and each set's row in it or -1.

    `before` is each sample's row in `earlier`. A set was wherever one of its members was, so a new
    copy moves nothing. The rows of removed samples come last.
    """
    row = np.full(len(sets.rows), -1)
    np.maximum.at(row, sets.of_row, before)
    removed = np.setdiff1d(np.arange(len(earlier.coordinates)), before)
    kept = earlier.coordinates[np.concatenate([row[row >= 0], removed])]
    return replace(earlier, coordinates=kept), np.where(row >= 0, np.cumsum(row >= 0) - 1, -1)


def _method(facts: Facts) -> str | None:
    """The kind of map; None while "auto" waits for the `sheet` stage."""
    if (method := facts.config.map.method) != "auto":
        return method
    if reads_labels(facts.config):  # Labels pull such an embedding out of the sheet's shape.
        return "neighbors"
    sheet = facts.result(SheetView)
    return None if sheet is None else "embedding" if sheet.is_sheet else "neighbors"


def _inputs(facts: Facts) -> list[type[View]]:
    """Only a map of the kind `embedding` joins the two branches of the graph."""
    further: dict[str | None, list[type[View]]] = {None: [SheetView], "embedding": [AlignView]}
    return [ConvexView, *further.get(_method(facts), [])]


STAGE = Stage(
    MapView,
    compute,
    2,
    _inputs,
    lambda facts: {"map.method": _method(facts) or "neighbors"},
    target="map",
    continues=lambda settings: settings["map.method"] == "neighbors",
)
