"""W, and how well it reconstructs each row."""

from anlle.lle_ops.weights import solve_weights
from anlle.tasks.context import Context, Result
from anlle.tasks.layout import points_of, sparse_arrays
from anlle.tasks.stored import graph_in, rule_in


def compute(context: Context) -> Result:
    neighbors = context.input("neighbors")
    graph, reg = graph_in(neighbors), context.settings.get("weights.reg", rule_in(neighbors).reg)
    solved = solve_weights(points_of(context.store, neighbors), graph, reg, context.runner)
    arrays = sparse_arrays("W", graph.matrix(solved.values), "row")
    return Result(arrays | {"error": ("row", solved.error)}, {"reg": reg})
