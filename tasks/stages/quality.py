"""How well the coordinates keep the features' neighbourhoods, on a sample of the first fold."""

from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.fields import (
    Attribute,
)
from anlle.tasks.stages.project import ProjectView
from anlle.tasks.stages.view import View


class QualityView(View):
    """`quality` has the measures of each dimension, taken among `n_measured` samples."""

    quality = Attribute[dict[str, dict[str, float]]]()
    n_measured = Attribute[int]()


def compute(context: Context) -> Result:
    from anlle.lle_ops.scores.quality import NeighborRanks

    project = context.inputs(ProjectView)[0]
    ranks = NeighborRanks.of(project.points, context.budget)
    n = len(ranks.ranks)
    quality = {str(d): ranks.measure(project.coordinates(d)[:n]) for d in project.stored_dims}
    return Result({QualityView.quality: quality, QualityView.n_measured: n})
