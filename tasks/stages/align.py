"""The coordinates that users get: those of `project`, moved onto the previous run's."""

from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import FEWEST_SAMPLES
from anlle.lle_ops.embedding.alignment import Motion, movement
from anlle.tasks.stages.catalog import rows_before
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.fields import (
    Attribute,
    Hashes,
    PerDimension,
    Values,
)
from anlle.tasks.stages.project import PLANE, ProjectView
from anlle.tasks.stages.stage import EMBEDDING_SECTIONS, Stage
from anlle.tasks.stages.view import HasStages, Inspected, Statistics, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class AlignView(View):
    """Rows are those of `project`. `movement` is from the embedding that this one continues."""

    hashes = Hashes("sample")
    coordinates = PerDimension(Values("sample dimension{}"))
    rotation = PerDimension(Values("unaligned{} dimension{}"))
    shift = PerDimension(Values("dimension{}"))
    n_shared = Attribute[int]()
    movement = Attribute[dict[str, dict[str, float]]]()

    def motion(self, dimension: int) -> Motion:
        return Motion(self.rotation(dimension)[:], self.shift(dimension)[:])

    def tell(self, run: HasStages) -> None:
        if self.movement:
            run.record.metrics["movement"] = self.movement

    def statistics(self, run: Inspected) -> Statistics:
        return {
            "shared_with_earlier_map": self.n_shared,
            "movement": [{"dimension": int(d), **each} for d, each in self.movement.items()],
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        run.draw_samples(figure.subplots(), self.coordinates(PLANE)[run.rows], "dimension")


def compute(context: Context) -> Result:
    project, onto = context.input(ProjectView), context.continued(AlignView)
    before = rows_before(context, onto.hashes if onto else project.hashes[:0], project.hashes)
    shared = before >= 0

    aligned, motions, moved = {}, {}, {}
    for d in project.stored_dims:
        aligned[d], motions[d] = project.coordinates(d)[:], Motion.none(d)
        if onto and shared.sum() >= FEWEST_SAMPLES:
            target = _in_dimension(onto, d)[before[shared]]
            motions[d] = Motion.between(aligned[d][shared], target)
            aligned[d] = motions[d](aligned[d])
            median, most = np.quantile(movement(target, aligned[d][shared]), [0.5, 0.95])
            moved[str(d)] = {"median": median, "p95": most}
    return Result(
        {
            AlignView.hashes: project.hashes,
            AlignView.coordinates: aligned,
            AlignView.rotation: {d: motion.rotation for d, motion in motions.items()},
            AlignView.shift: {d: motion.shift for d, motion in motions.items()},
            AlignView.n_shared: int(shared.sum()),
            AlignView.movement: moved,
        }
    )


def _in_dimension(onto: AlignView, d: int) -> Array:
    """The earlier coordinates in `d` dimensions, cut or padded with zeros if need be.

    The default dimension of a small collection grows with its number of samples.
    """
    if AlignView.coordinates.has(onto.group, d):
        return onto.coordinates(d)[:]
    stored = (name.rpartition("_") for name in onto.group)
    largest = max(int(end) for name, _, end in stored if name == AlignView.coordinates.name)
    return np.pad(onto.coordinates(largest)[:, :d], [(0, 0), (0, max(d - largest, 0))])


STAGE = Stage(
    AlignView,
    compute,
    1,
    [ProjectView],
    target="embedding",
    per_fold=True,
    alike=EMBEDDING_SECTIONS,
    continues=lambda settings: True,
)
