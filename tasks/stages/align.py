"""The coordinates that users get: those of `project`, moved onto the previous run's."""

from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import FEWEST_SAMPLES
from anlle.lle_ops.embedding.alignment import Motion, movement
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.fields import (
    Attribute,
    Hashes,
    PerDimension,
    Values,
)
from anlle.tasks.stages.matching import rows_before
from anlle.tasks.stages.measures import LISTED
from anlle.tasks.stages.project import PLANE, ProjectView
from anlle.tasks.stages.view import Inspected, Statistics, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class AlignView(View):
    """Rows are those of `project`. `runs[arrival]` is the first run that had the sample."""

    hashes = Hashes("sample")
    arrival = Values("sample")
    coordinates = PerDimension(Values("sample dimension{}"))
    rotation = PerDimension(Values("unaligned{} dimension{}"))
    shift = PerDimension(Values("dimension{}"))
    runs = Attribute[list[str]]()
    n_shared = Attribute[int]()
    movement = Attribute[dict[str, dict[str, float]]]()

    def motion(self, dimension: int) -> Motion:
        return Motion(self.rotation(dimension)[:], self.shift(dimension)[:])

    def statistics(self, run: Inspected) -> Statistics:
        arrivals = zip(self.runs, np.bincount(self.arrival[:]).tolist(), strict=True)
        return {
            "shared_with_earlier_map": self.n_shared,
            "movement": [{"dimension": int(d), **each} for d, each in self.movement.items()],
            "latest_arrivals": [{"run": id_, "samples": count} for id_, count in arrivals][
                -LISTED:
            ],
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        from matplotlib.ticker import MaxNLocator

        left, right = figure.subplots(1, 2)
        run.draw_samples(left, self.coordinates(PLANE)[run.rows], "dimension")
        x, y = self.coordinates(PLANE)[:].T
        dots = right.scatter(x, y, 8, self.arrival[:] + 1, linewidths=0, rasterized=True)
        right.set_aspect("equal", adjustable="datalim")
        ticks = MaxNLocator(integer=True, min_n_ticks=1)
        figure.colorbar(dots, label="run of arrival, oldest first", ticks=ticks)


def compute(context: Context) -> Result:
    project, key = context.input(ProjectView), context.settings.get("aligned_to")
    onto = AlignView.at(context.store, key) if key else None
    before = rows_before(context, onto.hashes if onto else project.hashes[:0], project.hashes)
    shared = before >= 0

    runs = [*(onto.runs if onto else []), context.record.run]
    arrival = np.full(len(before), len(runs) - 1)
    if onto:
        arrival[shared] = onto.arrival[before[shared]]
    present, arrival = np.unique(arrival, return_inverse=True)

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
            AlignView.arrival: arrival,
            AlignView.coordinates: aligned,
            AlignView.rotation: {d: motion.rotation for d, motion in motions.items()},
            AlignView.shift: {d: motion.shift for d, motion in motions.items()},
            AlignView.runs: [runs[i] for i in present],
            AlignView.n_shared: int(shared.sum()),
            AlignView.movement: moved,
        }
    )


def _in_dimension(onto: AlignView, d: int) -> Array:
    """Its coordinates, cut or padded if need be: a small collection's dimension grows with it."""
    if AlignView.coordinates.has(onto.group, d):
        return onto.coordinates(d)[:]
    stored = (name.rpartition("_") for name in onto.group)
    largest = max(int(end) for name, _, end in stored if name == AlignView.coordinates.name)
    return np.pad(onto.coordinates(largest)[:, :d], [(0, 0), (0, max(d - largest, 0))])
