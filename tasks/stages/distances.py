"""Each fitted sample's nearest candidates or, for a rule that looks at all, every distance."""

import logging
from dataclasses import replace

from anlle.lle_ops.blocks.rows import Rows
from anlle.lle_ops.blocks.samples import FEWEST_SAMPLES, lookup
from anlle.lle_ops.rules.adaptive import Adaptive
from anlle.lle_ops.search import growth
from anlle.lle_ops.search.approximate import WANTED_RECALL, find_approximately, recall
from anlle.lle_ops.search.candidates import Candidates, find
from anlle.lle_ops.search.exact import TREE_FEATURES
from anlle.lle_ops.search.intrinsic_dimension import probe_dimension
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.early_checks import require_feasible
from anlle.tasks.stages.stored import candidates_in

logger = logging.getLogger(__name__)

# Past this many samples, the quadratic cost of exact search outweighs all other stages.
MANY_SAMPLES = 200_000


def compute(context: Context) -> Result:
    split, family = context.input("split"), context.input("features").attrs["family"]
    points = context.store.segment_set(family).rows(split["hashes"])
    require_feasible(context)
    n, width = points.shape[0], None
    if context.settings["candidates"] == "nearest":
        pool = Adaptive().tuned(n, lambda: probe_dimension(points, context.runner)).pool
        width = min(max(pool, context.settings["at_least"]), n - 1)
    result = Result({"hashes": ("row byte", split["hashes"])}, {"family": family})
    if width is not None and context.config.neighbors.search == "approximate":
        found = find_approximately(points, width, context.runner)
        result.attrs["recall"] = share = recall(points, found, context.runner)
        if share < WANTED_RECALL:
            result.warnings.append(
                f"The approximate search found only {share:.1%} of the nearest neighbours on a "
                "sample. Set neighbors.search = 'exact' to find them all."
            )
    elif (updated := _updated(context, points, width)) is not None:
        found, result = updated, replace(result, updated=True)
    else:
        if width is not None and n > MANY_SAMPLES and points.shape[1] > TREE_FEATURES:
            logger.warning(
                "Exact search compares all pairs of %s samples, which is slow. "
                "--set neighbors.search=approximate is much faster, and reports its recall.",
                f"{n:,}",
            )
        found = find(points, width, context.runner)

    if found.indices is None:
        result.arrays["distances"] = ("row column", found.distances)
    else:
        result.arrays["distances"] = ("row rank", found.distances)
        result.arrays["indices"] = ("row rank", found.indices)
    return result


def _updated(context: Context, points: Rows, width: int | None) -> Candidates | None:
    """The earlier run's candidates brought up to date, if they are of the same kind."""
    earlier, family = context.earlier, context.input("features").attrs["family"]
    if earlier is None or "recall" in earlier.attrs or ("indices" in earlier) == (width is None):
        return None
    if (earlier.attrs["family"], earlier.attrs["version"]) != (family, context.recipe.version):
        return None
    now_at = lookup(context.input("split").hashes, earlier.hashes)
    if (now_at >= 0).sum() < FEWEST_SAMPLES:
        return None
    return growth.update(candidates_in(earlier), now_at, points, width, context.runner)
