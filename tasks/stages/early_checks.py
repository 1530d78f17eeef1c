"""Refusals that later stages would make too, but only after the expensive work."""

from anlle.tasks.stages.context import Context
from anlle.tasks.stages.split import SplitView


def require_feasible(context: Context) -> None:
    from anlle.lle_ops.neighbors.selection import make_rule
    from anlle.lle_ops.spectrum import require_dimension

    neighbors, dims = context.config.neighbors, context.config.embedding.dims
    split = SplitView.at(context.store, context.record.stage_keys[SplitView.stage, None])
    make_rule(neighbors.rule, **neighbors.model_dump()).tuned(split.fewest_fitted, lambda: 1.0)
    if "embedding" in context.config.stages.targets:
        require_dimension(max(dims or [1]), split.fewest_fitted)
