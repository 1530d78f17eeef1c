"""The sparse factor A, and M = AᵀA while it is small."""

from anlle.lle_ops.registry import METHODS
from anlle.tasks.context import Context, Result
from anlle.tasks.layout import sparse_arrays, sparse_in

# About 50 MB. No solver needs M, so past this it is assembled only for whoever asks.
M_ENTRIES = 4_000_000


def compute(context: Context) -> Result:
    weights = context.input("weights")
    method = METHODS.load(context.settings["embedding.method"])()
    cost = method.cost(sparse_in(weights, "W", len(weights["error"])))
    arrays = sparse_arrays("A", cost.factor, "row")
    if cost.most_entries <= M_ENTRIES:
        arrays |= sparse_arrays("M", cost.matrix(), "row")
    return Result(arrays, {"size": cost.size})
