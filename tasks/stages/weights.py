"""W, and how well it reconstructs each row."""

from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.fields import (
    Attribute,
    Sparse,
    Values,
)
from anlle.tasks.stages.neighbors import NeighborsView
from anlle.tasks.stages.view import View


class WeightsView(View):
    """Rows and columns are those of `neighbors`."""

    W = Sparse("row")
    error = Values("row")
    reg = Attribute[float]()


def compute(context: Context) -> Result:
    from anlle.lle_ops.neighbors.weights import solve_weights

    neighbors = context.input(NeighborsView)
    graph = neighbors.graph()
    reg = neighbors.rule().regulariser(context.settings.get("weights.reg"))
    solved = solve_weights(neighbors.points, graph, reg, context.runner)
    return Result(
        {
            WeightsView.W: graph.matrix(solved.values),
            WeightsView.error: solved.error,
            WeightsView.reg: reg,
        }
    )
