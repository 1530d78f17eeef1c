"""Each fitted sample's nearest candidates or, for a rule that looks at all, every distance."""

import logging
from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.lle_ops.blocks.samples import FEWEST_SAMPLES, lookup
from anlle.lle_ops.valid_settings import ALL_PAIRS_RULES, rules_with
from anlle.store.records import RunRecord
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.early_checks import require_feasible
from anlle.tasks.stages.features import FeaturesView
from anlle.tasks.stages.fields import (
    Attribute,
    Hashes,
    Maybe,
    Values,
)
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.measures import histogram, quantiles
from anlle.tasks.stages.recipe import Settings
from anlle.tasks.stages.split import SplitView
from anlle.tasks.stages.stage import Facts, Stage
from anlle.tasks.stages.view import HasStages, Inspected, SampleView, Statistics

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from anlle.lle_ops.search.candidates import Candidates

logger = logging.getLogger(__name__)

# Past this many samples, the quadratic cost of exact search outweighs all other stages.
MANY_SAMPLES = 200_000
_DISTANCES_READ = 1 << 22


class DistancesView(SampleView):
    """Without `indices`, `distances` holds every pair. Approximate search adds its `recall`."""

    hashes = Hashes("row")
    distances = Values("row rank")
    all_distances = Values("row column", stored_as="distances")
    indices = Maybe(Values("row rank"))
    recall = Maybe(Attribute[float]())

    def candidates(self) -> "Candidates":
        from anlle.lle_ops.search.candidates import Candidates

        return Candidates(self.distances[:], None if self.indices is None else self.indices[:])

    def vectors_in_use(self, record: RunRecord) -> dict[str, Array]:
        """A fit that is kept still leans on samples that have left the collection.

        Their pictures stay as well, since `explain` shows them as neighbours.
        """
        ingest = IngestView.at(self.store, record.stage_keys[IngestView.stage, None])
        return dict.fromkeys([self.family, *ingest.vectors_in_use(record)], self.hashes)

    def tell(self, run: HasStages) -> None:
        if self.recall:
            run.record.metrics["recall"] = self.recall

    def statistics(self, run: Inspected) -> Statistics:
        ranked = self._ranked()
        return {
            "rows": len(self.distances),
            "rows_examined": len(ranked),
            "candidates": ranked.shape[1],
            **({"recall": self.recall} if self.recall is not None else {}),
            "nearest": quantiles(ranked[:, 0]),
            "farthest_candidate": quantiles(ranked[:, -1]),
            "closest_to_another": self.top(run, -ranked[:, 0], nearest=ranked[:, 0]),
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        ranked, (left, right) = self._ranked(), figure.subplots(1, 2)
        histogram(left, ranked[:, 0], "distance to the nearest sample")
        ranks, (low, median, high) = (
            np.arange(ranked.shape[1]) + 1,
            np.quantile(ranked, [0.05, 0.5, 0.95], axis=0),
        )
        right.plot(ranks, median, label="median")
        right.fill_between(ranks, low, high, alpha=0.25, label="5% to 95%")
        right.set(xlabel="candidate's rank", ylabel="distance")
        right.legend()

    def _ranked(self) -> Array:
        """The rising distances of the first rows, which in hash order are a random sample."""
        stored = self.distances
        rows = stored[: max(_DISTANCES_READ // stored.shape[1], 1)]
        # Where every distance is stored, the one to oneself is infinite.
        return rows if self.indices is not None else np.sort(rows, axis=1)[:, :-1]


def compute(context: Context) -> Result:
    from anlle.lle_ops.neighbors.search_plan import search, search_width
    from anlle.lle_ops.rules.adaptive import Adaptive
    from anlle.lle_ops.search.approximate import WANTED_RECALL, recall
    from anlle.lle_ops.search.exact import TREE_FEATURES

    require_feasible(context)
    split, family = context.input(SplitView), context.input(FeaturesView).family
    points = context.store.segment_set(family).rows(split.group[SplitView.hashes.name])
    width, (n, n_features) = None, points.shape
    nearest = context.settings["candidates"] == "nearest"
    approximate = nearest and context.config.neighbors.search == "approximate"
    found = _updated(context, points, nearest=nearest, approximate=approximate)
    if nearest:
        # The default rule's width, so that one search serves every rule of a narrow pool.
        at_least = context.settings["at_least"]
        width = search_width(Adaptive(), points, context.runner, at_least, found)
        found = found and found.first(width)
    share = recall(points, found, context.runner) if approximate and found else None
    if share is not None and share < WANTED_RECALL:
        found = None  # The misses of many updates have added up.
    result = Result(updated=found is not None)
    if found is None:
        if width and not approximate and n > MANY_SAMPLES and n_features > TREE_FEATURES:
            logger.warning(
                "Exact search compares all pairs of %s samples, which is slow. "
                "--set neighbors.search=approximate is much faster, and reports its recall.",
                f"{n:,}",
            )
        found = search(points, width, context.runner, approximate=approximate)
        share = recall(points, found, context.runner) if approximate else None
    if share is not None and share < WANTED_RECALL:
        result.warnings.append(
            f"The approximate search found only {share:.1%} of the nearest neighbours on a "
            "sample. Set neighbors.search = 'exact' to find them all."
        )
    result.values = {
        DistancesView.hashes: split.hashes,
        DistancesView.family: family,
        DistancesView.distances if width else DistancesView.all_distances: found.distances,
        DistancesView.indices: found.indices,
        DistancesView.recall: share,
    }
    return result


def _updated(
    context: Context, points: Rows, *, nearest: bool, approximate: bool
) -> "Candidates | None":
    """The earlier run's candidates brought up to date, if they are of the same kind."""
    from anlle.lle_ops.search import growth

    earlier = context.continued(DistancesView) if approximate else context.earlier(DistancesView)
    family = context.input(FeaturesView).family
    if (
        not earlier
        or (earlier.recall is not None) != approximate
        or (earlier.indices is None) == nearest
    ):
        return None
    if (earlier.family, earlier.version) != (family, context.recipe.version):
        return None
    now_at = lookup(context.input(SplitView).hashes, earlier.hashes)
    if (now_at >= 0).sum() < FEWEST_SAMPLES:
        return None
    width = min(earlier.distances.shape[1], points.shape[0] - 1) if nearest else None
    return growth.update(
        earlier.candidates(), now_at, points, width, context.runner, approximate=approximate
    )


def _settings(facts: Facts) -> Settings:
    """Rules that look at few candidates share one search, so changing the rule reuses it."""
    neighbors = facts.config.neighbors
    if neighbors.rule in ALL_PAIRS_RULES:
        return {"candidates": "all"}
    k = neighbors.k if neighbors.rule in rules_with("k") and neighbors.k else 0
    search = {} if neighbors.search == "exact" else facts.read("neighbors.search")
    return {"candidates": "nearest", "at_least": max(32, 1 << (k - 1).bit_length()), **search}


STAGE = Stage(
    DistancesView,
    compute,
    1,
    [FeaturesView, SplitView],
    _settings,
    alike=("features", "split"),
    # Which neighbours an approximate search misses depends on the one that it brings up to date.
    continues=lambda settings: "neighbors.search" in settings,
)
