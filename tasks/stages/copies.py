"""Which samples are copies of one another, found before anything that they would distort."""

from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.scores.sets import FEWEST_JUDGED, Sets
from anlle.store.groups import as_bytes
from anlle.tasks.sources.pictures import are_images
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.distances import DistancesView
from anlle.tasks.stages.features import FeaturesView
from anlle.tasks.stages.fields import Maybe, Values
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.measures import histogram
from anlle.tasks.stages.split import SplitView
from anlle.tasks.stages.stage import Stage
from anlle.tasks.stages.view import Inspected, SampleView, Statistics

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from anlle.lle_ops.search.candidates import Candidates
    from anlle.tasks.copies.greys import StoredPictures

# A smaller image has too little detail to tell a copy from a look-alike.
_SHORTEST_SIDE = 16


class CopiesView(SampleView):
    """A row for each sample that the run uses, with its nearest `columns`, copies among them.

    `first_copy` is the row of the sample that represents its set of copies.

    Of images, it also has the `pairs` of rows whose pictures were compared and their `agreement`.
    `is_checked` marks the members of sets that rest on those comparisons alone.
    """

    columns = Values("sample rank")
    distances = Values("sample rank")
    first_copy = Values("sample")
    is_checked = Values("sample")
    pairs = Maybe(Values("pair end"))
    agreement = Maybe(Values("pair"))

    def candidates(self) -> "Candidates":
        from anlle.lle_ops.search.candidates import Candidates

        return Candidates(self.distances[:], self.columns[:])

    def statistics(self, run: Inspected) -> Statistics:
        sizes = np.bincount(self.first_copy[:], minlength=len(self.hashes))
        return {
            "sets": int((sizes > 1).sum()),
            "samples_in_them": int(sizes[sizes > 1].sum()),
            "pairs_compared": 0 if self.pairs is None else len(self.pairs),
            "largest": self.top(run, sizes, samples=sizes)[: (sizes > 1).sum()],
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        histogram(figure.subplots(), self.distances[:, 0], "distance to the nearest sample")


def compute(context: Context) -> Result:
    features, used = context.input(FeaturesView), context.input(SplitView).is_used
    points = features.points_of(hashes := context.input(IngestView).hashes[used])
    candidates = _candidates(context, hashes, points)
    sets, ingest = Sets.by_distance(points, candidates), context.input(IngestView)
    result = Result(
        {
            CopiesView.hashes: hashes,
            CopiesView.family: features.family,
            CopiesView.columns: candidates.columns,
            CopiesView.distances: candidates.distances,
            CopiesView.first_copy: sets.first_copy,
            CopiesView.is_checked: np.zeros(len(hashes), bool),
        }
    )
    if len(hashes) < FEWEST_JUDGED or not (pictures := stored_pictures(ingest, hashes)):
        return result

    from anlle.tasks.copies.grouping import groups_of_copies
    from anlle.tasks.copies.verdicts import Verdicts

    verdicts = Verdicts(pictures, context.runner, _earlier_verdicts(context, hashes))
    has_model = "features.model" in features.settings
    groups = groups_of_copies(sets.first_copy, points, candidates, verdicts, has_model=has_model)
    pairs = sorted(verdicts.asked)
    result.values |= {
        CopiesView.first_copy: Sets.represented(groups.numbers, candidates).first_copy,
        CopiesView.is_checked: groups.is_checked,
        CopiesView.pairs: np.array(pairs, np.int64).reshape(-1, 2),
        CopiesView.agreement: np.array([verdicts.asked[pair] for pair in pairs], np.float32),
    }
    result.updated = any(pair in verdicts.earlier for pair in pairs)
    return result


def stored_pictures(ingest: IngestView, hashes: Array) -> "StoredPictures | None":
    """Return these samples' pictures, or None if they are not images that can be compared."""
    if not are_images(ingest.shape) or min(ingest.shape[:2]) < _SHORTEST_SIDE:
        return None

    from anlle.tasks.copies.greys import StoredPictures

    if ingest.pictures:
        return StoredPictures(ingest.pictures[0].rows(as_bytes(hashes)), None)
    return StoredPictures(ingest.points_of(hashes), tuple(ingest.shape))


def _earlier_verdicts(context: Context, hashes: Array) -> dict[tuple[int, int], float]:
    """The last run's agreements, by the rows that its samples have now."""
    earlier = context.earlier(CopiesView)
    if earlier is None or earlier.pairs is None or earlier.agreement is None:
        return {}
    if (earlier.family, earlier.version) != (
        context.input(FeaturesView).family,
        context.recipe.version,
    ):
        return {}
    pairs = lookup(hashes, earlier.hashes)[earlier.pairs[:]]
    kept = (pairs >= 0).all(axis=1)
    return dict(
        zip(map(tuple, pairs[kept].tolist()), earlier.agreement[:][kept].tolist(), strict=True)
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


STAGE = Stage(CopiesView, compute, 3, [IngestView, SplitView, FeaturesView, DistancesView])
