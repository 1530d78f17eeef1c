"""Which samples are copies of one another, found before anything that they would distort."""

from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.scores.sets import Sets
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.distances import DistancesView
from anlle.tasks.stages.features import FeaturesView
from anlle.tasks.stages.fields import Values
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.measures import histogram
from anlle.tasks.stages.split import SplitView
from anlle.tasks.stages.stage import Stage
from anlle.tasks.stages.view import Inspected, SampleView, Statistics

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from anlle.lle_ops.search.candidates import Candidates


class CopiesView(SampleView):
    """A row for each sample that the run uses, with its nearest `columns`, copies among them.

    `first_copy` is the row of the sample that represents its set of copies.
    """

    columns = Values("sample rank")
    distances = Values("sample rank")
    first_copy = Values("sample")

    def candidates(self) -> "Candidates":
        from anlle.lle_ops.search.candidates import Candidates

        return Candidates(self.distances[:], self.columns[:])

    def statistics(self, run: Inspected) -> Statistics:
        sizes = np.bincount(self.first_copy[:], minlength=len(self.hashes))
        return {
            "sets": int((sizes > 1).sum()),
            "samples_in_them": int(sizes[sizes > 1].sum()),
            "largest": self.top(run, sizes, samples=sizes)[: (sizes > 1).sum()],
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        histogram(figure.subplots(), self.distances[:, 0], "distance to the nearest sample")


def compute(context: Context) -> Result:
    features, used = context.input(FeaturesView), context.input(SplitView).is_used
    points = features.points_of(hashes := context.input(IngestView).hashes[used])
    candidates = _candidates(context, hashes, points)
    return Result(
        {
            CopiesView.hashes: hashes,
            CopiesView.family: features.family,
            CopiesView.columns: candidates.columns,
            CopiesView.distances: candidates.distances,
            CopiesView.first_copy: Sets.by_distance(points, candidates).first_copy,
        }
    )


def _candidates(context: Context, hashes: Array, points: Rows) -> "Candidates":
    """The candidates of `distances`, completed for samples that are held out or newly placed."""
    from anlle.lle_ops.neighbors.convex import CANDIDATES
    from anlle.lle_ops.neighbors.search_plan import search
    from anlle.lle_ops.search import growth

    searched, width = context.input(DistancesView), min(CANDIDATES, len(hashes) - 1)
    if searched.indices is not None:
        now_at = lookup(hashes, searched.hashes)
        if found := growth.update(searched.candidates(), now_at, points, width, context.runner):
            return found
    return search(points, width, context.runner, approximate=searched.recall is not None)


STAGE = Stage(CopiesView, compute, 1, [IngestView, SplitView, FeaturesView, DistancesView])
