"""Whether the samples lie on a curve or a sheet, which decides the kind of map."""

from anlle.lle_ops.blocks.runner import ThreadRunner
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.convex import ConvexView
from anlle.tasks.stages.fields import Attribute
from anlle.tasks.stages.stage import Stage
from anlle.tasks.stages.view import Inspected, Statistics, View


class SheetView(View):
    is_sheet = Attribute[bool]()

    def statistics(self, run: Inspected) -> Statistics:
        return {"is_sheet": self.is_sheet}


def compute(context: Context) -> Result:
    from anlle.lle_ops.map.sheets import is_sheet

    convex, runner = context.input(ConvexView), ThreadRunner(context.budget)
    points, candidates = convex.points_of_sets, convex.candidates_of_sets()
    return Result({SheetView.is_sheet: is_sheet(points, candidates, runner)})


STAGE = Stage(SheetView, compute, 2, [ConvexView])
