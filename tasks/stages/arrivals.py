"""The samples that an earlier run lacked, and how far each lies from those that it had."""

from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array, subset
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.scores.novelty import novelty, usual_distance
from anlle.store.records import RunRecord
from anlle.store.store import Store
from anlle.tasks.stages.catalog import rows_before
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.convex import ConvexView
from anlle.tasks.stages.copies import CopiesView
from anlle.tasks.stages.fields import Attribute, Hashes, Values
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.measures import EXAMPLES, LISTED, histogram, largest, quantiles
from anlle.tasks.stages.stage import Stage
from anlle.tasks.stages.view import HasStages, Inspected, Statistics, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ArrivalsView(View):
    """`rows` are the arrivals' in `convex`, and `distance` is to the nearest earlier sample.

    `hashes`, `family` and `usual_distance` describe this collection, for the next one's arrivals.
    `runs[arrival]` is the first run that had each of `hashes`.
    """

    rows = Values("arrival")
    distance = Values("arrival")
    novelty = Values("arrival")
    hashes = Hashes("sample")
    arrival = Values("sample")
    runs = Attribute[list[str]]()
    family = Attribute[str]()
    usual_distance = Attribute[float]()

    @property
    def first_run(self) -> Array:
        """For each of `hashes`, the id of the first run that had it."""
        return np.asarray(np.array(self.runs)[self.arrival[:]])

    def statistics(self, run: Inspected) -> Statistics:
        rows, novelty = self.rows[:], self.novelty[:]
        counts = zip(*np.unique(first_runs(run, self.hashes), return_counts=True), strict=True)
        latest = [{"run": str(id_), "samples": int(count)} for id_, count in counts][-LISTED:]
        if not len(rows):
            return {"arrivals": 0, "latest_arrivals": latest}
        top = largest(novelty, EXAMPLES)
        return {
            "arrivals": len(rows),
            "novelty": quantiles(novelty),
            "latest_arrivals": latest,
            "most_novel": run.named(ConvexView.of(run).hashes[rows[top]], novelty=novelty[top]),
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        axes, novelty = figure.subplots(), self.novelty[:]
        axes.set(title=f"{len(novelty):,} arrivals")
        if len(novelty):
            histogram(axes, novelty, "novelty")


def first_runs(run: HasStages, hashes: Array) -> Array:
    """The id of the first run that had each of these samples of `run`; empty if it is unknown."""
    if (view := _with_first_runs(run.store, run.record)) is None:
        return np.full(len(hashes), "")
    return np.asarray(view.first_run[lookup(view.hashes, hashes)])


def _with_first_runs(store: Store, record: RunRecord) -> ArrivalsView | None:
    """The result of that run which says when each sample first came, if it has one.

    Stores from anlle 0.1 have `hashes`, `arrival` and `runs` in their `align` stage instead.
    """
    for name in (ArrivalsView.stage, "align"):
        for group in (store.stage(name, each.key) for each in record.stages if each.name == name):
            if not group.damage() and ArrivalsView.runs.name in group.attrs:
                return ArrivalsView(store, group)
    return None


def compute(context: Context) -> Result:
    convex, earlier = context.input(ConvexView), context.continued(ArrivalsView)
    hashes = context.input(IngestView).hashes
    unit = usual = usual_distance(convex.nearest)
    rows, distance = np.empty(0, np.int64), np.empty(0)
    if earlier:
        # Distances in other features are no measure of these.
        unit = earlier.usual_distance if earlier.family == convex.family else usual
        is_new = _is_new(context, earlier, hashes)[lookup(hashes, convex.hashes)]
        # A collection that was replaced as a whole has nothing to arrive in.
        if is_new.any() and not is_new.all():
            rows, distance = (
                np.flatnonzero(is_new),
                _distances(context, context.input(CopiesView), is_new),
            )
    runs, arrival = np.unique(_first_runs_now(context, earlier, hashes), return_inverse=True)
    return Result(
        {
            ArrivalsView.rows: rows,
            ArrivalsView.distance: distance,
            ArrivalsView.novelty: novelty(distance, unit),
            ArrivalsView.hashes: hashes,
            ArrivalsView.arrival: arrival,
            ArrivalsView.runs: runs.tolist(),
            ArrivalsView.family: convex.family,
            ArrivalsView.usual_distance: usual,
        }
    )


def _is_new(context: Context, earlier: ArrivalsView, hashes: Array) -> Array:
    """Which samples are arrivals. Until the samples change again, the same ones stay so."""
    if not np.array_equal(earlier.hashes, hashes):
        return rows_before(context, earlier.hashes, hashes) < 0
    then = ConvexView.behind(earlier)
    if then.group.damage():
        return np.zeros(len(hashes), bool)
    return lookup(then.hashes[earlier.rows[:]], hashes) >= 0


def _first_runs_now(context: Context, earlier: ArrivalsView | None, hashes: Array) -> Array:
    if not (earlier and ArrivalsView.runs.name in earlier.group.attrs):
        earlier = _with_first_runs(context.store, context.previous) if context.previous else None
    if earlier is None:
        return np.full(len(hashes), context.record.run)
    before = rows_before(context, earlier.hashes, hashes)
    return np.where(before < 0, context.record.run, earlier.first_run[before])


def _distances(context: Context, copies: CopiesView, is_new: Array) -> Array:
    """Each arrival's distance to the nearest earlier sample.

    That is usually one of its candidates. A search is needed only if all of those are new too.
    """
    from anlle.lle_ops.search.candidates import find_for
    from anlle.lle_ops.search.exact import measure

    rows, points = np.flatnonzero(is_new), copies.points
    columns, distance = copies.columns[rows], np.empty(len(rows))
    nearest = columns[np.arange(len(rows)), is_new[columns].argmin(axis=1)]
    for span in context.budget.spans(len(rows), 24 * points.shape[1]):
        listed = nearest[span, None]
        squared, _ = measure(points[rows[span]], points, listed, context.budget.job_memory)
        distance[span] = np.sqrt(squared[:, 0])
    if (surrounded := is_new[nearest]).any():
        queries, earlier = subset(points, rows[surrounded]), subset(points, np.flatnonzero(~is_new))
        distance[surrounded] = find_for(queries, earlier, 1, context.runner).distances[:, 0]
    return distance


STAGE = Stage(
    ArrivalsView,
    compute,
    2,
    [IngestView, CopiesView, ConvexView],
    target="findings",
    alike=(),
    continues=lambda settings: True,
)
