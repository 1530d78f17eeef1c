"""Coordinates of every sample: the fitted ones, and the others by way of their neighbours."""

from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.samples import lookup
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.distances import DistancesView
from anlle.tasks.stages.eigen import EigenView
from anlle.tasks.stages.fields import (
    Attribute,
    PerDimension,
    Sparse,
    Values,
)
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.measures import quantiles
from anlle.tasks.stages.neighbors import NeighborsView
from anlle.tasks.stages.split import Role, SplitView
from anlle.tasks.stages.stage import EMBEDDING_SECTIONS, Stage
from anlle.tasks.stages.view import Inspected, SampleView, Statistics
from anlle.tasks.stages.weights import WeightsView

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Every run has coordinates in two dimensions, whatever else was asked for.
PLANE = 2


class ProjectView(SampleView):
    """A row for each sample that the fold uses.

    `graph_row` is its row in `neighbors`, or -1 if it was placed out of sample. `placed` holds the
    weights of those, in their order, on the rows of `neighbors`.
    """

    role = Values("sample")
    graph_row = Values("sample")
    error = Values("sample")
    placed_threshold = Values("placed")
    placed = Sparse("placed")
    coordinates = PerDimension(Values("sample dimension{}"))
    dims = Attribute[list[int]]()
    scale = Attribute[bool]()
    supervised = Attribute[bool]()

    @property
    def stored_dims(self) -> list[int]:
        return sorted({PLANE, *self.dims})

    def statistics(self, run: Inspected) -> Statistics:
        role, error, neighbors = self.role[:], self.error[:], NeighborsView.of(run)
        placed = self.graph_row[:] < 0
        # A placed row's neighbours come nearest first under the rules that set rows aside.
        beside = self.placed.indices[:][self.placed.indptr[:-1]]
        is_copy = (role == Role.SET_ASIDE) & ~neighbors.has_turned_away(self.hashes)
        groups = np.bincount(beside[is_copy[placed]], minlength=1)
        return {
            "dims": self.dims,
            "scale": self.scale,
            "roles": {each.name.lower(): int((role == each).sum()) for each in list(Role)[1:]},
            "error_in_graph": quantiles(error[~placed]),
            "error_out_of_sample": quantiles(error[placed]),
            "bursts": neighbors.top(run, groups, set_aside_beside_it=groups)[: (groups > 0).sum()],
            "worst_placed": self.top(run, np.where(placed, error, -1), error=error)[: placed.sum()],
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        points, role, error = self.coordinates(PLANE)[:], self.role[:], self.error[:]
        left, right = figure.subplots(1, 2)
        for each in map(Role, np.unique(role).tolist()):
            x, y = points[role == each].T
            name = each.name.lower().replace("_", " ")
            left.scatter(x, y, 8, linewidths=0, rasterized=True, label=f"{name} ({len(x):,})")
        left.set(xlabel="dimension 1", ylabel="dimension 2")
        left.legend(loc="upper right")
        dots = right.scatter(points[:, 0], points[:, 1], 8, error, linewidths=0, rasterized=True)
        figure.colorbar(dots, label="reconstruction error")


def compute(context: Context) -> Result:
    from anlle.lle_ops.embedding.coordinates import coordinates
    from anlle.lle_ops.embedding.placement import locate, place

    neighbors, weights = context.input(NeighborsView), context.input(WeightsView)
    eigen, role = context.input(EigenView), context.input(SplitView).role[context.fold]
    hashes, role = context.input(IngestView).hashes[role != Role.UNUSED], role[role != Role.UNUSED]
    graph_row = lookup(neighbors.hashes, hashes)
    outside = graph_row < 0
    since_the_fit = lookup(context.input(DistancesView).hashes, hashes) < 0
    role[since_the_fit & (role == Role.FITTED)] = Role.PLACED
    role[outside & (role == Role.FITTED)] = Role.SET_ASIDE

    rule, queries = neighbors.rule(), neighbors.points_of(hashes[outside])
    placed = place(queries, neighbors.points, rule, weights.reg, context.runner)
    error = weights.error[graph_row]
    error[outside] = placed.error

    dims = context.settings.get("embedding.dims", [eigen.vectors(None).shape[1]])
    scale, located = rule.scales(context.settings.get("embedding.scale")), {}
    for d in sorted({PLANE, *dims}):
        spectrum = eigen.spectrum(d)
        fitted = coordinates(spectrum, d, scale=scale, sheet=eigen.sheet)
        located[d] = locate(spectrum, fitted, fitted, graph_row, queries, placed.weights)
    return Result(
        {
            ProjectView.hashes: hashes,
            ProjectView.role: role,
            ProjectView.graph_row: graph_row,
            ProjectView.error: error,
            ProjectView.placed_threshold: placed.threshold,
            ProjectView.placed: placed.weights,
            ProjectView.coordinates: located,
            ProjectView.family: neighbors.family,
            ProjectView.dims: dims,
            ProjectView.scale: scale,
            ProjectView.supervised: bool(neighbors.supervision),
        }
    )


STAGE = Stage(
    ProjectView,
    compute,
    1,
    [IngestView, SplitView, DistancesView, NeighborsView, WeightsView, EigenView],
    lambda facts: facts.read("embedding.dims", "embedding.scale"),
    per_fold=True,
    alike=EMBEDDING_SECTIONS,
)
