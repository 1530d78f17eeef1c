"""Each fitted sample's nearest candidates or, for a rule that looks at all, every distance."""

from anlle.lle_ops.dimension import probe_dimension
from anlle.lle_ops.neighborhoods import make_rule
from anlle.lle_ops.rules.adaptive import Adaptive
from anlle.lle_ops.search.candidates import find
from anlle.lle_ops.spectrum import require_dimension
from anlle.tasks.context import Context, Result


def compute(context: Context) -> Result:
    split, family = context.input("split"), context.input("ingest").attrs["family"]
    points = context.store.shelf(family).rows(split["hashes"])
    _refuse_early(context, split.attrs["fewest_fitted"])
    n, width = points.shape[0], None
    if context.settings["candidates"] == "nearest":
        pool = Adaptive().tuned(n, lambda: probe_dimension(points, context.runner)).pool
        width = min(max(pool, context.settings["at_least"]), n - 1)
    found = find(points, width, context.runner)

    result = Result({"hashes": ("row byte", split["hashes"])}, {"family": family})
    if found.indices is None:
        result.arrays["distances"] = ("row column", found.distances)
    else:
        result.arrays["distances"] = ("row rank", found.distances)
        result.arrays["indices"] = ("row rank", found.indices)
    return result


def _refuse_early(context: Context, n_fitted: int) -> None:
    """Later stages would refuse these too, but only after the search."""
    neighbors, dims = context.config.neighbors, context.config.embedding.dims
    make_rule(neighbors.rule, k=neighbors.k).tuned(n_fitted, lambda: 1.0)
    require_dimension(max(dims or [1]), n_fitted)
