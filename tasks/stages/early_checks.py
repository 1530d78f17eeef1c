"""Refusals that later stages would make too, but only after the expensive work."""

from anlle.lle_ops.neighbors.selection import make_rule
from anlle.lle_ops.search.ivf import require_faiss
from anlle.lle_ops.spectrum import require_dimension
from anlle.tasks.stages.context import Context


def require_feasible(context: Context) -> None:
    neighbors, dims = context.config.neighbors, context.config.embedding.dims
    n_fitted = context.run.stage("split").attrs["fewest_fitted"]
    make_rule(neighbors.rule, **neighbors.model_dump()).tuned(n_fitted, lambda: 1.0)
    require_dimension(max(dims or [1]), n_fitted)
    if neighbors.search == "approximate":
        require_faiss()
