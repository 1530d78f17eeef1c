"""Exact search that skips most pairs, by bounding their distances from below.

It makes shortlists from the points' sketches, where `exact` makes them from the whole matrix
product, and has them measured and checked in the same way. The result is therefore the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, slices
from anlle.lle_ops.blocks.runner import Block, Runner, joined, single_threaded_blas
from anlle.lle_ops.search import exact
from anlle.lle_ops.search.leaves import BOX_AXES, LEAF_ROWS, search_leaves, spatial_order
from anlle.lle_ops.search.sketch import Sketcher, principal_axes, shortened

# Below these, the whole product is done before the sketches would have paid for themselves.
_FEWEST_ROWS, _LEAST_WORK = 2_000, 3e11
# With more features, a distance between codes could overflow 32 bits.
_FEATURES = range(64, 66_000)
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


def search(
    queries: Rows, points: Rows, k: int, runner: Runner, own: Array | None
) -> dict[str, Array] | None:
    """What `exact.search_block` would give, or None if the matrix product promises to be faster."""
    (n, n_features), n_queries = points.shape, queries.shape[0]
    is_large = min(n_queries, n) >= _FEWEST_ROWS and n_queries * n * n_features >= _LEAST_WORK
    sample_bytes = 32 * _sample_rows(n_features) * n_features
    if not is_large or n_features not in _FEATURES or sample_bytes > runner.budget.memory:
        return None
    with single_threaded_blas():
        sample = _Sample.of(points, k)
        # Among one set of points, each product serves two rows.
        product = (n_features + _SCAN) / (2 if queries is points else 1)
        axes = _best_axes(sample, _WORTHWHILE * product - _SKETCH * n_features / n_queries)
    if axes is None:
        return None

    survey = partial(_survey, sample.centre, axes[:, :BOX_AXES], runner)
    surveyed = survey(points)
    low, high = joined(surveyed, "low").min(axis=0), joined(surveyed, "high").max(axis=0)
    sketcher = Sketcher.spanning(low, high, sample.centre, axes)
    if (width := _width(sample, sketcher, points, k)) is None:
        return None
    order = spatial_order(leading := joined(surveyed, "leading"))
    spans = _whole_leaves(runner, n, (points.dtype.itemsize + 2) * n_features)
    blocks = runner.run([partial(_sketch, sketcher, points, order[span]) for span in spans])
    centres = np.array([leading[order[span]].mean(axis=0) for span in spans])
    if queries is not points:
        order = spatial_order(leading := joined(survey(queries), "leading"))

    error = max(float(block["error"][:].max()) for block in blocks)
    job = partial(
        _search_rows, queries, points, k, sketcher, width, error, runner.budget.job_memory
    )
    jobs = []
    for span in _whole_leaves(runner, n_queries, exact.row_bytes(points, width)):
        apart = np.linalg.norm(centres - leading[rows := order[span]].mean(axis=0), axis=1)
        near_first = [blocks[number] for number in np.argsort(apart)]
        jobs.append(partial(job, near_first, rows, None if own is None else own[rows]))
    found, back = runner.run(jobs), np.argsort(order)
    return {name: joined(found, name)[back] for name in ("indices", "distances")}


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
    """Those of the cheapest short vectors, if a pair then costs less than is `allowed`."""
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


def _width(sample: _Sample, sketcher: Sketcher, points: Rows, k: int) -> int | None:
    """How long a shortlist must be to reach past the k-th neighbour by the codes' rounding."""
    if not 0 < sketcher.step < np.inf:
        return None
    first = points[:_SAMPLE_QUERIES]
    unit = np.abs(sample.centred[: len(first)]).max() / (np.abs(first - sample.centre).max() or 1)
    margin = 2 * sketcher(first)["error"].max() * sketcher.step * unit
    growth = sample.share_within(sample.distances, margin) / sample.share_within(sample.distances)
    spare = exact.SPARE + round(2 * k * (growth - 1))
    return min(k + spare + 1, points.shape[0]) if growth <= _WIDEST else None


def _whole_leaves(runner: Runner, n_rows: int, row_bytes: int) -> list[slice]:
    size = runner.budget.spans(n_rows, row_bytes, most=16_384)[0].stop
    return list(slices(n_rows, size // LEAF_ROWS * LEAF_ROWS or size))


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


def _sketch(sketcher: Sketcher, points: Rows, rows: Array) -> dict[str, Array]:
    return sketcher(points[rows]) | {"numbers": rows.astype(np.int32)}


def _search_rows(
    queries: Rows,
    points: Rows,
    k: int,
    sketcher: Sketcher,
    width: int,
    error: float,
    memory: int,
    blocks: Sequence[Block],
    rows: Array,
    own: Array | None,
) -> dict[str, Array]:
    """`error` is the largest among the points' codes. `blocks` hold those, nearest first."""
    sketched = sketcher(block := queries[rows])
    squared, listed = np.full((len(rows), width), np.inf), np.full((len(rows), width), -1, np.int32)
    for each in blocks:
        held = each["codes"][:], each["short"][:], each["numbers"][:]
        search_leaves((sketched["codes"], sketched["short"]), held, (squared, listed))
    # A point that is not listed has a code at least as far as the root's.
    levels = np.sqrt(squared[:, 0]) * (1 - 1e-9) - (sketched["error"] + error) * (1 + 1e-9) - 1e-9
    beyond = np.square(levels.clip(min=0) * sketcher.step)
    nearest_first = np.take_along_axis(listed, np.argsort(squared, axis=1), axis=1)
    return exact.settle_listed(block, points, k, own, (nearest_first, beyond), memory)
