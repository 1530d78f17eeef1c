"""How often a sample's nearest on the map has its label. The map itself reads no label."""

import numpy as np

from anlle.lle_ops.blocks.runner import ThreadRunner
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.scores.classes import class_codes
from anlle.lle_ops.scores.sets import mean_by_set
from anlle.tasks.stages.align import AlignView
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.convex import ConvexView
from anlle.tasks.stages.evaluate import Fold
from anlle.tasks.stages.fields import Attribute, Maybe
from anlle.tasks.stages.map import MapView
from anlle.tasks.stages.project import ProjectView
from anlle.tasks.stages.split import SplitView
from anlle.tasks.stages.stage import Stage
from anlle.tasks.stages.view import HasStages, Inspected, Statistics, View


class MapAccuracyView(View):
    """Without labels to score, there is no `accuracy`."""

    accuracy = Maybe(Attribute[float]())

    def tell(self, run: HasStages) -> None:
        if self.accuracy is not None:
            run.record.metrics["map"]["accuracy"] = self.accuracy

    def statistics(self, run: Inspected) -> Statistics:
        return {"accuracy": self.accuracy}


def compute(context: Context) -> Result:
    catalog, split, map_ = (
        context.input(CatalogView),
        context.input(SplitView),
        context.input(MapView),
    )
    sets, truth = context.input(ConvexView).sets, class_codes(catalog.labels[:])[1]
    set_of, points = (
        sets.of_inputs(lookup(map_.hashes, catalog.hashes)),
        map_.coordinates[:][sets.rows],
    )
    predicted, runner = np.full(len(truth), -1, np.int32), ThreadRunner(context.budget)
    known = None if map_.nearest is None else map_.nearest[:]
    for number, role in enumerate(split.roles_of_inputs(catalog), start=1):
        fold = Fold.of(role, set_of, truth, leave_one_out=split.is_unsplit)
        if len(fold.inputs) and _is_fair_test(context, map_, number):
            predicted[fold.inputs] = fold.predict(points, runner, known)
    scored = (truth >= 0) & (predicted >= 0)
    return Result(
        {MapAccuracyView.accuracy: mean_by_set((predicted == truth)[scored], set_of[scored])}
    )


def _is_fair_test(context: Context, map_: MapView, fold: int) -> bool:
    """A map of the kind `embedding` is the first fold's, whose labels supervision may have seen."""
    if not map_.is_embedding:
        return True
    project = ProjectView.behind(AlignView.at(context.store, map_.inputs[AlignView.stage][0]))
    return not project.supervised or (fold == 1 and not context.input(SplitView).is_unsplit)


STAGE = Stage(
    MapAccuracyView, compute, 1, [CatalogView, SplitView, ConvexView, MapView], target="map"
)
