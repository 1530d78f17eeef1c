"""W, and how well it reconstructs each row."""

from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import lookup
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.fields import (
    Attribute,
    Sparse,
    Values,
)
from anlle.tasks.stages.measures import histogram, quantiles
from anlle.tasks.stages.neighbors import NeighborsView
from anlle.tasks.stages.stage import EMBEDDING_SECTIONS, Stage
from anlle.tasks.stages.view import Inspected, Statistics, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class WeightsView(View):
    """Rows and columns are those of `neighbors`."""

    W = Sparse("row")
    error = Values("row")
    reg = Attribute[float]()

    def statistics(self, run: Inspected) -> Statistics:
        neighbors, values, error = NeighborsView.of(run), self.W.data[:], self.error[:]
        starts = self.W.indptr[:-1]
        low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
        extreme = np.where(-low > high, low, high)
        return {
            "reg": self.reg,
            "error": quantiles(error),
            "relative_error": quantiles(self._relative_errors(neighbors)),
            "weight": quantiles(values),
            "negative_share": float((values < 0).mean()),
            "worst_reconstructed": neighbors.top(run, error, error=error),
            "extreme_weights": neighbors.top(run, np.abs(extreme), weight=extreme),
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        left, middle, right = figure.subplots(1, 3)
        histogram(left, self.error[:], "reconstruction error")
        relative = self._relative_errors(NeighborsView.of(run))
        histogram(middle, relative, "relative error")
        histogram(right, self.W.data[:], "weight", "edges")
        right.set_yscale("log")

    def _relative_errors(self, neighbors: NeighborsView) -> Array:
        """Each row's reconstruction error over its RMS distance to its neighbours."""
        errors: Array = self.error[:] / neighbors.reach[:].clip(min=np.finfo(float).tiny)
        return errors


def compute(context: Context) -> Result:
    from anlle.lle_ops.neighbors.weights import solve_weights, update_weights

    neighbors = context.input(NeighborsView)
    graph = neighbors.graph()
    reg = neighbors.rule().regulariser(context.settings.get("weights.reg"))
    earlier, before = context.earlier(WeightsView), None
    if earlier and (earlier.reg, earlier.version) == (reg, context.recipe.version):
        before = _rows_before(NeighborsView.behind(earlier), neighbors)
    if earlier and before is not None:
        known = earlier.W.load(), earlier.error[:]
        solved = update_weights(neighbors.points, graph, reg, context.runner, known, before)
    else:
        solved = solve_weights(neighbors.points, graph, reg, context.runner)
    return Result(
        {
            WeightsView.W: graph.matrix(solved.values),
            WeightsView.error: solved.error,
            WeightsView.reg: reg,
        },
        updated=before is not None,
    )


def _rows_before(then: NeighborsView, now: NeighborsView) -> Array | None:
    """Each row's earlier one, if the earlier graph is whole, alike, and of the same vectors."""
    if then.group.damage() or (then.family, then.settings) != (now.family, now.settings):
        return None
    # Where a neighbourhood is much of the collection, any change reaches it.
    if now.rule().width is None or then.key == now.key:
        return None
    return lookup(then.hashes, now.hashes)


STAGE = Stage(
    WeightsView,
    compute,
    1,
    [NeighborsView],
    lambda facts: facts.read("weights.reg"),
    per_fold=True,
    alike=EMBEDDING_SECTIONS,
)
