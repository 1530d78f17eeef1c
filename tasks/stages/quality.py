"""How well the coordinates keep the features' neighbourhoods, on a sample of the first fold."""

from anlle.lle_ops.scores.quality import NeighborRanks
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.conventions import MAP_DIMENSION, points_of


def compute(context: Context) -> Result:
    project = context.inputs("project")[0]
    neighbor_ranks = NeighborRanks.of(points_of(context.store, project), context.budget)
    n, dims = len(neighbor_ranks.ranks), sorted({MAP_DIMENSION, *project.attrs["dims"]})
    quality = {str(d): neighbor_ranks.measure(project[f"coordinates_{d}"][:n]) for d in dims}
    return Result({}, {"quality": quality, "n_measured": n})
