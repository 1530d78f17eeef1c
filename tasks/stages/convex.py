"""Every sample's convex weights, on which the map and the suggestions are built."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, subset
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.scores.sets import Sets
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.copies import CopiesView
from anlle.tasks.stages.distances import DistancesView
from anlle.tasks.stages.fields import Maybe, Values
from anlle.tasks.stages.measures import histogram, quantiles
from anlle.tasks.stages.stage import Stage
from anlle.tasks.stages.view import HasStages, Inspected, SampleView, Statistics

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from anlle.lle_ops.neighbors.convex_graph import ConvexGraph
    from anlle.lle_ops.search.candidates import Candidates


class ConvexView(SampleView):
    """A stored `ConvexGraph`, with a row for each sample that the run uses.

    Columns name only the representatives of other sets of copies, and the members of a set all have
    the row of its representative, `first_copy`. Results of anlle 0.1 have `n_copies` instead: so
    many of a row's first columns are its copies, and have no say.
    """

    columns = Values("sample rank")
    weights = Values("sample rank")
    distances = Values("sample rank")
    first_copy = Maybe(Values("sample"))
    n_copies = Maybe(Values("sample"))

    @cached_property
    def sets(self) -> Sets:
        return Sets(np.arange(len(self.columns)) if self.first_copy is None else self.first_copy[:])

    def graph(self) -> "ConvexGraph":
        from anlle.lle_ops.neighbors.convex_graph import ConvexGraph

        weights = self.weights[:]
        if self.n_copies is not None:
            weights[np.arange(weights.shape[1]) < self.n_copies[:][:, None]] = 0
        return ConvexGraph(self.columns[:], weights)

    def graph_of_sets(self) -> "ConvexGraph":
        """The graph with a row for each set of copies."""
        graph = self.graph()
        return replace(
            graph,
            columns=self.sets.for_each_set(graph.columns),
            weights=graph.weights[self.sets.rows],
        )

    def candidates(self) -> "Candidates":
        from anlle.lle_ops.search.candidates import Candidates

        return Candidates(self.distances[:], self.columns[:])

    def candidates_of_sets(self) -> "Candidates":
        from anlle.lle_ops.search.candidates import Candidates

        return Candidates(
            self.distances[:][self.sets.rows], self.sets.for_each_set(self.columns[:])
        )

    @property
    def points_of_sets(self) -> Rows:
        return subset(self.points, self.sets.rows)

    @property
    def nearest(self) -> Array:
        """Each set's distance to its nearest other."""
        return np.asarray(self.distances[:, 0][self.sets.rows])

    def tell(self, run: HasStages) -> None:
        """Copies lower the intrinsic dimension that `neighbors` measures, so this one counts."""
        if len(self.sets.rows) < len(self.columns):
            from anlle.lle_ops.search.intrinsic_dimension import intrinsic_dimension

            run.record.metrics["intrinsic_dimension"] = intrinsic_dimension(
                self.candidates_of_sets()
            )

    def statistics(self, run: Inspected) -> Statistics:
        columns, weights = self.columns[:], self.weights[:]
        received = np.bincount(columns.ravel(), weights.ravel(), minlength=len(columns))
        return {
            "rows": len(columns),
            "candidates": columns.shape[1],
            "neighbors": quantiles((weights > 0).sum(axis=1)),
            "largest_weight": quantiles(weights.max(axis=1)),
            "with_copies": int((np.bincount(self.sets.of_row)[self.sets.of_row] > 1).sum()),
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

    copies, earlier, known = context.input(CopiesView), context.earlier(ConvexView), None
    sets = Sets(copies.first_copy[:]).unless_too_few()
    # The search may have listed a few more, which spare most rows beside a copy another search.
    searched, width = DistancesView.behind(copies), copies.columns.shape[1]
    is_wider = searched.indices is not None and searched.indices.shape[1] > width
    is_alike = is_wider and np.array_equal(searched.hashes, copies.hashes)
    listed = (searched if is_alike else copies).candidates()
    spare = listed.distances.shape[1] - width
    points, candidates = sets.among(copies.points, listed, context.runner, spare)
    if earlier and (earlier.family, earlier.version) == (copies.family, context.recipe.version):
        before = lookup(earlier.hashes[earlier.sets.rows], copies.hashes[sets.rows])
        known = still_valid(earlier.graph_of_sets(), before, candidates.columns)
    updated = known is not None and not np.isnan(known).all()
    graph = convex_graph(points, candidates, context.runner, known)
    return Result(
        {
            ConvexView.hashes: copies.hashes,
            ConvexView.family: copies.family,
            ConvexView.columns: sets.for_each_sample(graph.columns),
            ConvexView.weights: graph.weights[sets.of_row],
            ConvexView.distances: candidates.distances[sets.of_row],
            ConvexView.first_copy: sets.first_copy,
        },
        updated=updated,
    )


STAGE = Stage(ConvexView, compute, 3, [CopiesView])
