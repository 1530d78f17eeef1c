"""The samples that an earlier run lacked, and how far each lies from those that it had."""

from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array, subset
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.scores.novelty import novelty, usual_distance
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.convex import ConvexView
from anlle.tasks.stages.fields import Attribute, Hashes, Values
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.measures import EXAMPLES, histogram, largest, quantiles
from anlle.tasks.stages.neighbors import NeighborsView
from anlle.tasks.stages.view import Inspected, Statistics, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ArrivalsView(View):
    """`rows` are the arrivals' in `convex`, and `distance` is to the nearest earlier sample.

    `hashes`, `family` and `usual_distance` describe this collection, for the next one's arrivals.
    """

    rows = Values("arrival")
    distance = Values("arrival")
    novelty = Values("arrival")
    hashes = Hashes("sample")
    family = Attribute[str]()
    usual_distance = Attribute[float]()

    def statistics(self, run: Inspected) -> Statistics:
        rows, novelty = self.rows[:], self.novelty[:]
        if not len(rows):
            return {"arrivals": 0}
        top = largest(novelty, EXAMPLES)
        return {
            "arrivals": len(rows),
            "novelty": quantiles(novelty),
            "most_novel": run.named(ConvexView.of(run).hashes[rows[top]], novelty=novelty[top]),
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        axes, novelty = figure.subplots(), self.novelty[:]
        axes.set(title=f"{len(novelty):,} arrivals")
        if len(novelty):
            histogram(axes, novelty, "novelty")


def compute(context: Context) -> Result:
    convex, key = context.input(ConvexView), context.settings.get("aligned_to")
    unit = usual = usual_distance(context.inputs(NeighborsView)[0].nearest[:])
    rows, distance = np.empty(0, np.int64), np.empty(0)
    if key:
        before = ArrivalsView.at(context.store, key)
        # Distances in other features are no measure of these.
        unit = before.usual_distance if before.family == convex.family else usual
        is_new = lookup(before.hashes, convex.hashes) < 0
        # A collection that was replaced as a whole has nothing to arrive in.
        if is_new.any() and not is_new.all():
            rows, distance = np.flatnonzero(is_new), _distances(context, convex, is_new)
    return Result(
        {
            ArrivalsView.rows: rows,
            ArrivalsView.distance: distance,
            ArrivalsView.novelty: novelty(distance, unit),
            ArrivalsView.hashes: context.input(IngestView).hashes,
            ArrivalsView.family: convex.family,
            ArrivalsView.usual_distance: usual,
        }
    )


def _distances(context: Context, convex: ConvexView, is_new: Array) -> Array:
    """Only an arrival whose candidates all arrived with it is searched for."""
    from anlle.lle_ops.search.candidates import find_for
    from anlle.lle_ops.search.exact import measure

    last = context.earlier(ArrivalsView)
    basis = context.recipe.version, context.settings, [convex.key]
    if last and (last.version, last.settings, last.inputs[ConvexView.stage]) == basis:
        return last.distance[:]

    rows, points = np.flatnonzero(is_new), convex.points
    columns, distance = convex.columns[rows], np.empty(len(rows))
    nearest = columns[np.arange(len(rows)), is_new[columns].argmin(axis=1)]
    for span in context.budget.spans(len(rows), 24 * points.shape[1]):
        listed = nearest[span, None]
        squared, _ = measure(points[rows[span]], points, listed, context.budget.job_memory)
        distance[span] = np.sqrt(squared[:, 0])
    if (surrounded := is_new[nearest]).any():
        queries, earlier = subset(points, rows[surrounded]), subset(points, np.flatnonzero(~is_new))
        distance[surrounded] = find_for(queries, earlier, 1, context.runner).distances[:, 0]
    return distance
