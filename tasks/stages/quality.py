"""How well the coordinates keep the features' neighbourhoods, on a sample of the first fold."""

from typing import TYPE_CHECKING

from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.fields import (
    Attribute,
)
from anlle.tasks.stages.project import PLANE, ProjectView
from anlle.tasks.stages.stage import Stage
from anlle.tasks.stages.view import HasStages, Inspected, Statistics, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class QualityView(View):
    """`quality` has the measures of each dimension, taken among `n_measured` samples."""

    quality = Attribute[dict[str, dict[str, float]]]()
    n_measured = Attribute[int]()

    def tell(self, run: HasStages) -> None:
        run.record.metrics["quality"] = self.quality

    def statistics(self, run: Inspected) -> Statistics:
        by_dimension = [{"dimension": int(d), **each} for d, each in self.quality.items()]
        return {"measured_on": self.n_measured, "quality": by_dimension}

    def plot(self, figure: "Figure", run: Inspected) -> None:
        quality, axes = self.quality, figure.subplots()
        for measure in quality[str(PLANE)]:
            axes.plot(
                list(quality), [each[measure] for each in quality.values()], "o-", label=measure
            )
        axes.set(xlabel="dimension", ylim=(0, 1.02))
        axes.legend()


def compute(context: Context) -> Result:
    from anlle.lle_ops.scores.quality import NeighborRanks

    project = context.inputs(ProjectView)[0]
    ranks = NeighborRanks.of(project.points, context.budget)
    n = len(ranks.ranks)
    quality = {str(d): ranks.measure(project.coordinates(d)[:n]) for d in project.stored_dims}
    return Result({QualityView.quality: quality, QualityView.n_measured: n})


STAGE = Stage(QualityView, compute, 1, [ProjectView], target="embedding")
