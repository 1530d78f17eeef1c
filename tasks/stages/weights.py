"""W, and how well it reconstructs each row."""

from anlle.lle_ops.neighbors.weights import solve_weights
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.conventions import points_of, sparse_arrays
from anlle.tasks.stages.stored import graph_in, rule_in


def compute(context: Context) -> Result:
    neighbors = context.input("neighbors")
    graph, reg = graph_in(neighbors), context.settings.get("weights.reg", rule_in(neighbors).reg)
    solved = solve_weights(points_of(context.store, neighbors), graph, reg, context.runner)
    arrays = sparse_arrays("W", graph.matrix(solved.values), "row")
    return Result(arrays | {"error": ("row", solved.error)}, {"reg": reg})
