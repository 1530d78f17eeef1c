"""The cost: LLE's sparse factor A and, while it is small, M = AᵀA; or another method's M."""

from anlle.lle_ops.eigen.cost import Assembled
from anlle.lle_ops.methods.base import Local
from anlle.lle_ops.registry import METHODS
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.conventions import points_of, sparse_arrays, sparse_in, suffixes
from anlle.tasks.stages.stored import neighborhoods_in

# About 50 MB. No solver needs AᵀA, so past this it is assembled only for whoever asks.
M_ENTRIES = 4_000_000


def compute(context: Context) -> Result:
    neighbors, n = context.input("neighbors"), len(context.input("weights")["error"])
    points = points_of(context.store, neighbors)
    weights = sparse_in(context.input("weights"), "W", n)
    local = Local(points, neighborhoods_in(neighbors), weights, context.runner)
    method = METHODS.load(context.settings["embedding.method"])()
    result = Result({}, {"size": n})
    for dimension, suffix in suffixes(context.settings.get("dimensions", [0])).items():
        cost = method.cost(local, dimension)
        if isinstance(cost, Assembled):
            result.arrays["mass"] = ("row", cost.mass)
        else:
            result.arrays.update(sparse_arrays("A", cost.entries, "row"))
        if isinstance(cost, Assembled) or cost.most_entries <= M_ENTRIES:
            result.arrays.update(sparse_arrays(f"M{suffix}", cost.matrix(), "row"))
    return result
