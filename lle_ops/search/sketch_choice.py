"""Which sketches bounded search should use, if any: a sample of the points decides."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, slices
from anlle.lle_ops.blocks.runner import Block, Runner, joined, single_threaded_blas
from anlle.lle_ops.search import exact
from anlle.lle_ops.search.leaves import boxes, rounding, spatial_order
from anlle.lle_ops.search.sketch import Coded, Sketcher, Whole, principal_axes, shortened
from anlle.lle_ops.search.tiles import Frame

# Below these, the whole product is done before the sketches would have paid for themselves.
_FEWEST_ROWS, _LEAST_WORK = 2_000, 3e11
# Without codes there is less to pay for.
_LEAST_PAIRS = 5e8
# With more features, a distance between codes could overflow 32 bits.
_CODED_FEATURES = range(64, 66_000)
_WHOLE_FEATURES = range(exact.TREE_FEATURES + 1, _CODED_FEATURES.start)
_SAMPLE_ROWS, _SAMPLE_VALUES, _SAMPLE_QUERIES = 1_536, 1 << 21, 192
_SHORT_LENGTHS = (32, 64, 128)
# Costs, in units of one feature of a matrix product, as measured. A pair's: scanning its product
# and, for its codes, each feature and the rest, which allows for roots that are not yet final.
_SCAN, _CODE_FEATURE, _CODE_PAIR = 16, 2.5, 1_000
# The share of a short product that is paid for: leaves are skipped, but small products are slow.
_SHORT_SHARE = 0.8
# Sketching one feature of one point.
_SKETCH = 2_500
# The estimate is rough, so the route must promise this share of the product's cost.
_WORTHWHILE = 0.7
# Rounding to codes widens the shortlists. Beyond this factor the codes are too coarse.
_WIDEST = 2.5
# Leaves are split along this many principal axes. On later ones their boxes would all overlap.
_BOX_AXES = 12
# Without codes, and in units of the product: a leaf that is not skipped, and a row searched again.
_LEAF_COST, _RETRY_COST = 1.5, 3
# A k-d tree pays this much for such a leaf. But it works in float64, so it searches no row again.
_TREE_COST = 50
_PROBES = 32
# Squares of values up to this stay far within float32.
_LARGEST = 1e15


@dataclass(frozen=True)
class Arranged:
    """Rows on the axes along which leaves are split, and their `order` in those leaves."""

    leading: Array
    order: Array

    @classmethod
    def of(cls, surveyed: list[Block]) -> "Arranged":
        return cls(leading := joined(surveyed, "leading"), spatial_order(leading))


@dataclass(frozen=True)
class Choice:
    """How to sketch, how long a shortlist to make, and in which order to take the rows."""

    sketcher: Sketcher
    width: int
    points: Arranged
    queries: Arranged


@dataclass(frozen=True)
class _Sample:
    """A few points, and for some of them the distances to all, and to their k-th neighbour.

    That neighbour's rank is scaled to the sample: among it, the share of near pairs is the same.
    """

    centre: Array
    centred: Array
    distances: Array
    reach: Array

    @classmethod
    def of(cls, points: Rows, k: int) -> "_Sample":
        # Rows are in hash order, so the first are a random sample.
        values = points[: _sample_rows(points.shape[1])].astype(float)
        centred = values - (centre := values.mean(axis=0))
        centred /= np.abs(centred).max() or 1
        distances = _first_to_all(centred)
        rank = -(-k * len(values) // points.shape[0])
        return cls(centre, centred, distances, np.partition(distances, rank - 1)[:, [rank - 1]])

    def share_within(self, distances: Array, margin: float = 0) -> float:
        return float((distances <= self.reach + margin).mean())


def choose(queries: Rows, points: Rows, k: int, runner: Runner) -> Choice | Literal["tree"] | None:
    """Return how to sketch the points, unless a k-d tree or (None) the product promises more."""
    (n, n_features), n_queries, memory = points.shape, queries.shape[0], runner.budget.memory
    if min(n_queries, n) < _FEWEST_ROWS:
        return None
    # Among one set of points, each product serves two rows.
    allowed = _WORTHWHILE / (2 if queries is points else 1)
    if n_features in _WHOLE_FEATURES and n_queries * n >= _LEAST_PAIRS:
        fits = 32 * max(n, n_queries) * max(n_features, _PROBES) <= memory
        return _whole(queries, points, k, runner, allowed) if fits else None
    if n_features in _CODED_FEATURES and n_queries * n * n_features >= _LEAST_WORK:
        fits = 32 * _sample_rows(n_features) * n_features <= memory
        return _coded(queries, points, k, runner, allowed) if fits else None
    return None


def _whole(
    queries: Rows, points: Rows, k: int, runner: Runner, allowed: float
) -> Choice | Literal["tree"] | None:
    frame, width = Frame.around(points), min(k + exact.SPARE + 1, points.shape[0])
    survey = partial(_survey, frame.centre, frame.scale * np.eye(points.shape[1]), runner)
    arranged = Arranged.of(survey(points))
    probes = (queries[:_PROBES] - frame.centre) * frame.scale
    if not _fits_float32(arranged.leading) or not _fits_float32(probes):
        return None
    with single_threaded_blas():
        visited, retried = _shares_of_whole(probes, arranged, k, width)
    by_leaves, by_tree = _LEAF_COST * visited + _RETRY_COST * retried, _TREE_COST * visited
    if min(by_leaves, by_tree) > allowed:
        return None
    if by_tree < by_leaves:
        return "tree"
    asked = arranged if queries is points else Arranged.of(survey(queries))
    return Choice(Whole(frame), width, arranged, asked) if _fits_float32(asked.leading) else None


def _fits_float32(values: Array) -> bool:
    return bool(max(values.max(), -values.min()) < _LARGEST)


def _shares_of_whole(probes: Array, points: Arranged, k: int, width: int) -> tuple[float, float]:
    """Estimate the shares of leaves that a row visits, and of rows that float32 leaves in doubt."""
    own, others = (np.einsum("ij,ij->i", each, each) for each in (probes, points.leading))
    squared = zip(own, -2 * probes @ points.leading.T, strict=True)
    nearest = np.sort(
        [length + np.partition(row + others, width - 1)[:width] for length, row in squared]
    )
    low, high, _ = boxes(points.leading.astype(np.float32)[points.order], probes.shape[1])
    gaps = np.array([np.square(probe - probe.clip(low, high)).sum(axis=1) for probe in probes])
    reach = nearest[:, -1] - 2 * rounding(probes.shape[1]) * own
    retried = (reach <= nearest[:, min(k, width - 1)]).mean()
    return float((gaps <= nearest[:, -1:]).mean()), float(retried)


def _coded(queries: Rows, points: Rows, k: int, runner: Runner, allowed: float) -> Choice | None:
    n_features = points.shape[1]
    with single_threaded_blas():
        sample, sketching = _Sample.of(points, k), _SKETCH * n_features / queries.shape[0]
        axes = _best_axes(sample, allowed * (n_features + _SCAN) - sketching)
    if axes is None:
        return None
    survey = partial(_survey, sample.centre, axes[:, :_BOX_AXES], runner)
    surveyed = survey(points)
    low, high = joined(surveyed, "low").min(axis=0), joined(surveyed, "high").max(axis=0)
    sketcher = Coded.spanning(low, high, sample.centre, axes)
    if (width := _width(sample, sketcher, points, k)) is None:
        return None
    arranged = Arranged.of(surveyed)
    asked = arranged if queries is points else Arranged.of(survey(queries))
    return Choice(sketcher, width, arranged, asked)


def _sample_rows(n_features: int) -> int:
    return max(
        min(_SAMPLE_ROWS, _SAMPLE_VALUES // n_features), _SAMPLE_QUERIES + max(_SHORT_LENGTHS)
    )


def _first_to_all(vectors: Array) -> Array:
    """Distances from the first few rows to every row; infinite to themselves."""
    rows = vectors.astype(np.float32)
    lengths, first = np.einsum("ij,ij->i", rows, rows), slice(_SAMPLE_QUERIES)
    squared = lengths[first, None] + lengths - 2 * rows[first] @ rows.T
    np.fill_diagonal(squared, np.inf)
    return np.asarray(np.sqrt(squared.clip(min=0)))


def _best_axes(sample: _Sample, allowed: float) -> Array | None:
    """Return the axes of the cheapest short vectors, or None if a pair costs over `allowed`."""
    n_features = sample.centred.shape[1]
    lengths = [length for length in _SHORT_LENGTHS if length <= n_features // 2]
    # From the rows that are not asked about: axes flatter those that they were fitted to.
    axes = principal_axes(sample.centred[_SAMPLE_QUERIES:], lengths[-1] - 1)

    def cost(length: int) -> float:
        bounds = _first_to_all(shortened(sample.centred, axes[:, : length - 1]))
        measured = sample.share_within(bounds) * (_CODE_FEATURE * n_features + _CODE_PAIR)
        return float(_SHORT_SHARE * (length + _SCAN) + measured)

    least, best = min((cost(length), length) for length in lengths)
    return axes[:, : best - 1].copy() if least < allowed else None


def _width(sample: _Sample, sketcher: Coded, points: Rows, k: int) -> int | None:
    """How long a shortlist must be to reach past the k-th neighbour by the codes' rounding."""
    if not 0 < sketcher.step < np.inf:
        return None
    first = points[:_SAMPLE_QUERIES]
    unit = np.abs(sample.centred[: len(first)]).max() / (np.abs(first - sample.centre).max() or 1)
    margin = 2 * sketcher(first)["error"].max() * sketcher.step * unit
    growth = sample.share_within(sample.distances, margin) / sample.share_within(sample.distances)
    spare = exact.SPARE + round(2 * k * (growth - 1))
    return min(k + spare + 1, points.shape[0]) if growth <= _WIDEST else None


def _survey(centre: Array, axes: Array, runner: Runner, points: Rows) -> list[Block]:
    spans = runner.budget.spans(points.shape[0], 2 * points.shape[1] * points.dtype.itemsize)
    return runner.run([partial(_survey_span, centre, axes, points, span) for span in spans])


def _survey_span(centre: Array, axes: Array, points: Rows, span: slice) -> dict[str, Array]:
    """Each feature's range, and the rows on the leading axes."""
    block = points[span]
    return {
        "low": block.min(axis=0, keepdims=True).astype(float),
        "high": block.max(axis=0, keepdims=True).astype(float),
        "leading": np.vstack([(block[part] - centre) @ axes for part in slices(len(block), 128)]),
    }
