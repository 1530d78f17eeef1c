"""Every sample's convex weights, on which the map and the suggestions are built."""

from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.lle_ops.blocks.samples import lookup
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.distances import DistancesView
from anlle.tasks.stages.features import FeaturesView
from anlle.tasks.stages.fields import Values
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.measures import histogram, quantiles
from anlle.tasks.stages.split import SplitView
from anlle.tasks.stages.stage import Stage
from anlle.tasks.stages.view import Inspected, SampleView, Statistics

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from anlle.lle_ops.neighbors.convex_graph import ConvexGraph
    from anlle.lle_ops.search.candidates import Candidates


class ConvexView(SampleView):
    """A stored `ConvexGraph`. Rows are those of `project`: no label or role has a part in it."""

    columns = Values("sample rank")
    weights = Values("sample rank")
    n_copies = Values("sample")
    distances = Values("sample rank")

    def graph(self, rows: slice | Array = slice(None)) -> "ConvexGraph":
        from anlle.lle_ops.neighbors.convex_graph import ConvexGraph

        return ConvexGraph(self.columns[rows], self.weights[rows], self.n_copies[rows])

    def candidates(self) -> "Candidates":
        from anlle.lle_ops.search.candidates import Candidates

        return Candidates(self.distances[:], self.columns[:])

    @property
    def nearest(self) -> Array:
        """Each row's distance to its nearest that is no copy of it, if its candidates have one."""
        distances, n_copies = self.distances[:], self.n_copies[:]
        rows = np.flatnonzero(n_copies < distances.shape[1])
        return np.asarray(distances[rows, n_copies[rows]] if len(rows) else distances[:, -1])

    def statistics(self, run: Inspected) -> Statistics:
        columns, weights, n_copies = self.columns[:], self.weights[:], self.n_copies[:]
        received = np.bincount(columns.ravel(), weights.ravel(), minlength=len(columns))
        return {
            "rows": len(columns),
            "candidates": columns.shape[1],
            "neighbors": quantiles((weights > 0).sum(axis=1)),
            "largest_weight": quantiles(weights.max(axis=1)),
            "with_copies": int((n_copies > 0).sum()),
            "never_chosen": int((received == 0).sum()),
            "hubs": self.top(run, received, weight_received=received),
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        weights, (left, middle, right) = self.weights[:], figure.subplots(1, 3)
        histogram(left, (weights > 0).sum(axis=1), "neighbours with a weight")
        histogram(middle, weights.max(axis=1), "largest weight")
        right.bar(np.arange(weights.shape[1]) + 1, weights.mean(axis=0))
        right.set(xlabel="candidate's rank", ylabel="mean weight")


def compute(context: Context) -> Result:
    from anlle.lle_ops.neighbors.convex import convex_graph, still_valid

    used = context.input(SplitView).is_used
    features, hashes = context.input(FeaturesView), context.input(IngestView).hashes[used]
    points = features.points_of(hashes)
    candidates, known = _candidates(context, hashes, points), None
    earlier = context.earlier(ConvexView)
    if earlier and (earlier.family, earlier.version) == (features.family, context.recipe.version):
        known = still_valid(earlier.graph(), lookup(earlier.hashes, hashes), candidates.columns)
    updated = known is not None and not np.isnan(known).all()
    graph = convex_graph(points, candidates, context.runner, known)
    return Result(
        {
            ConvexView.hashes: hashes,
            ConvexView.family: features.family,
            ConvexView.columns: graph.columns,
            ConvexView.weights: graph.weights,
            ConvexView.n_copies: graph.n_copies,
            ConvexView.distances: candidates.distances,
        },
        updated=updated,
    )


def _candidates(context: Context, hashes: Array, points: Rows) -> "Candidates":
    """The candidates of `distances`, completed for samples that are held out or newly placed."""
    from anlle.lle_ops.neighbors.convex import CANDIDATES
    from anlle.lle_ops.neighbors.search_plan import search
    from anlle.lle_ops.search import growth

    searched, width = context.input(DistancesView), min(CANDIDATES, len(hashes) - 1)
    if searched.indices is not None:
        now_at = lookup(hashes, searched.hashes)
        if found := growth.update(searched.candidates(), now_at, points, width, context.runner):
            return found
    return search(points, width, context.runner, approximate=searched.recall is not None)


STAGE = Stage(ConvexView, compute, 2, [IngestView, SplitView, FeaturesView, DistancesView])
