"""Exact nearest neighbours: a cheap shortlist, measured again in float64 and checked.

The result is what float64 differences give, with ties broken by row number, whatever the block
size. A row whose shortlist might have missed a point is searched again, wider and in float64.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from anlle.lle_ops.blocks.rows import Array, Rows, computable, gather, gather_spans, shifted, slices
from anlle.lle_ops.blocks.runner import Block, Runner, joined
from anlle.lle_ops.search import kernels
from anlle.lle_ops.search.tiles import Frame, Operand, Precision, Shortlist, compare, shortlist_of

# Beyond about this many features a k-d tree may visit most of its leaves.
TREE_FEATURES = 10
SPARE = 8
_SPAN_ROWS = 16_384

# From queries and a width to the listed points and a lower bound on the others' squared distances.
Lister = Callable[[Array, int], tuple[Array, Array]]


def row_bytes(points: Rows, k: int) -> int:
    """The memory that searching for one query takes."""
    return 2 * points.shape[1] * (points.dtype.itemsize + 8) + 64 * (k + SPARE)


def search_block(
    queries: Array, points: Rows, k: int, memory: int, own: Array | None = None
) -> dict[str, Array]:
    """`indices` and `distances`, both (n_queries, k). `own` is each query's row in `points`."""
    if points.shape[1] <= TREE_FEATURES:
        return _search_tree(queries, points, k, memory, own)
    by_tiles = partial(_list_by_tiles, points, Frame.around(points), memory)
    listed = by_tiles(np.float32, queries, min(k + SPARE + (own is not None), points.shape[0]))
    return _settle(queries, points, k, own, listed, partial(by_tiles, np.float64), memory)


def search_by_tree(
    queries: Rows, points: Rows, k: int, runner: Runner, own: Array | None
) -> list[Block]:
    """As `search_block`, in blocks, and with a k-d tree however many features there are."""
    # Every job builds the tree, so there are few of them.
    n, memory = queries.shape[0], runner.budget.job_memory
    spans = runner.budget.spans(n, row_bytes(points, k), per_worker=1, most=n)
    job = partial(_search_tree_span, queries, points, k, memory)
    return runner.run([partial(job, span, None if own is None else own[span]) for span in spans])


def search_all(points: Rows, k: int, runner: Runner) -> list[Block]:
    """Every point's k nearest others, in blocks."""
    n, memory = points.shape[0], runner.budget.job_memory
    if points.shape[1] <= TREE_FEATURES:
        return search_by_tree(points, points, k, runner, np.arange(n))

    frame, width = Frame.around(points), min(k + SPARE, n - 1)
    spans = runner.budget.spans(n, 64 * width, most=_SPAN_ROWS)
    runner.expect(len(spans) * (len(spans) + 3) // 2)
    product = partial(_compare_spans, points, frame, width, memory)
    alone = runner.run([partial(product, (span, None)) for span in spans])
    lists = [(block["bounds_0"], block["indices_0"]) for block in alone]
    for pairs in _rounds(len(spans)):
        compared = runner.run(
            [partial(product, *((spans[i], lists[i]) for i in pair)) for pair in pairs]
        )
        for pair, block in zip(pairs, compared, strict=True):
            for which, i in enumerate(pair):
                lists[i] = block[f"bounds_{which}"], block[f"indices_{which}"]
    settle = partial(_settle_span, points, frame, k, memory)
    return runner.run(
        [partial(settle, span, *so_far) for span, so_far in zip(spans, lists, strict=True)]
    )


def settle_listed(
    queries: Array,
    points: Rows,
    k: int,
    own: Array | None,
    listed: tuple[Array, Array],
    memory: int,
) -> dict[str, Array]:
    """As `search_block`, from shortlists and a lower bound on the others' squared distances."""

    def retry(doubtful: Array, width: int) -> tuple[Array, Array]:
        return _list_by_tiles(points, Frame.around(points), memory, np.float64, doubtful, width)

    return _settle(queries, points, k, own, listed, retry, memory)


def measure(queries: Array, points: Rows, indices: Array, memory: int) -> tuple[Array, Array]:
    """Squared distances to the listed points, and those points, each row in rising order."""
    squared, indices = squared_distances(queries, points, indices, memory), indices.copy()
    kernels.sort_rows(squared, indices)
    return squared, indices


def squared_distances(queries: Array, points: Rows, indices: Array, memory: int) -> Array:
    """From each query to the points in its row of `indices`."""
    squared, are_bytes = np.empty(indices.shape), queries.dtype == points.dtype == np.uint8
    kernel = kernels.squared_byte_distances if are_bytes else kernels.squared_distances
    for part in gather_spans(points, indices, memory):
        held, positions = gather(points, indices[part])
        squared[part] = kernel(computable(queries[part]), computable(held), positions)
    return squared


def _rounds(n_blocks: int) -> Iterator[list[tuple[int, int]]]:
    """A round-robin tournament: each pair of blocks is compared once, each block once per round.

    One product then serves both blocks, and no two jobs of a round touch the same shortlist.
    """
    seats = list(range(n_blocks + n_blocks % 2))
    for _ in range(len(seats) - 1):
        facing = zip(seats[: len(seats) // 2], reversed(seats), strict=False)
        yield [(i, j) for i, j in facing if max(i, j) < n_blocks]
        seats.insert(1, seats.pop())


def _compare_spans(
    points: Rows,
    frame: Frame,
    width: int,
    memory: int,
    *spans: tuple[slice, tuple[Rows, Rows] | None],
) -> dict[str, Array]:
    """The shortlists of two spans after comparing them, or of one compared with itself."""
    lists = [
        Shortlist(so_far[0][:].copy(), so_far[1][:].copy())
        if so_far
        else Shortlist.empty(span.stop - span.start, width, np.float32)
        for span, so_far in spans
    ]

    def load(which: int, part: slice) -> Operand:
        rows = shifted(part, spans[which][0].start)
        return Operand.load(points[rows], frame, lists[which][part], rows.start)

    alone, size = len(spans) == 1, memory // (points.shape[1] * (12 + points.dtype.itemsize))
    for rows in slices(len(lists[0].bounds), size):
        left = load(0, rows)
        for columns in slices(len(lists[-1].bounds), size):
            if not alone or columns.start >= rows.start:
                compare(
                    left, left if alone and rows == columns else load(-1, columns), both_ways=True
                )
    return {
        f"{name}_{which}": values
        for which, shortlist in enumerate(lists)
        for name, values in vars(shortlist).items()
    }


def _search_tree_span(
    queries: Rows, points: Rows, k: int, memory: int, span: slice, own: Array | None
) -> dict[str, Array]:
    return _search_tree(queries[span], points, k, memory, own)


def _search_tree(
    queries: Array, points: Rows, k: int, memory: int, own: Array | None
) -> dict[str, Array]:
    by_tree = partial(_list_by_tree, KDTree(points[:], balanced_tree=False))
    listed = by_tree(queries, min(k + 1 + (own is not None), points.shape[0]))
    return _settle(queries, points, k, own, listed, by_tree, memory)


def _settle_span(
    points: Rows, frame: Frame, k: int, memory: int, span: slice, bounds: Rows, indices: Rows
) -> dict[str, Array]:
    shortlist = Shortlist(bounds[:], indices[:])
    retry = partial(_list_by_tiles, points, frame, memory, np.float64)
    parts = []
    for part in slices(span.stop - span.start, memory // row_bytes(points, k)):
        rows = shifted(part, span.start)
        listed = _unpack(shortlist[part], frame, everything=points.shape[0] - 1)
        own = np.arange(rows.start, rows.stop)
        parts.append(_settle(points[rows], points, k, own, listed, retry, memory))
    return {name: joined(parts, name) for name in parts[0]}


def _list_by_tree(tree: KDTree, queries: Array, width: int) -> tuple[Array, Array]:
    # Queries that follow one another in space find the tree's nodes in the cache.
    order = KDTree(queries, leafsize=64, balanced_tree=False, compact_nodes=False).indices
    distances, found = tree.query(queries[order], np.arange(1, width + 1))
    indices, beyond = np.empty(found.shape, np.int32), np.empty(len(queries))
    indices[order], beyond[order] = found, distances[:, -1] ** 2 * (1 - 1e-12)
    return indices, beyond


def _list_by_tiles(
    points: Rows, frame: Frame, memory: int, precision: Precision, queries: Array, width: int
) -> tuple[Array, Array]:
    shortlist = shortlist_of(queries, points, width, frame, precision, memory)
    return _unpack(shortlist, frame, everything=points.shape[0])


def _unpack(shortlist: Shortlist, frame: Frame, everything: int) -> tuple[Array, Array]:
    indices = shortlist.nearest_first()
    beyond = shortlist.bounds[:, 0].astype(np.float64) / frame.scale / frame.scale
    if indices.shape[1] == everything:
        beyond[:] = np.inf
    # An overflow leaves gaps in a list. Such a list vouches for nothing.
    beyond[indices[:, -1] < 0] = -np.inf
    return indices.clip(min=0), beyond


def _settle(
    queries: Array,
    points: Rows,
    k: int,
    own: Array | None,
    listed: tuple[Array, Array],
    retry: Lister,
    memory: int,
) -> dict[str, Array]:
    """Keep the k nearest of each list, and list again the rows where one may be missing."""
    squared, indices = measure(queries, points, listed[0], memory)
    width = indices.shape[1]
    if own is not None:
        itself = indices == own[:, None]
        if itself.any():
            squared[itself] = np.inf
            kernels.sort_rows(squared, indices)
    found = {"indices": indices[:, :k].copy(), "distances": np.sqrt(squared[:, :k])}
    doubtful = np.flatnonzero(~(squared[:, k - 1] < listed[1]))
    wider = min(2 * width + SPARE, points.shape[0])
    for part in slices(len(doubtful), memory // row_bytes(points, wider)):
        rows = doubtful[part]
        if wider == points.shape[0]:
            everything = np.tile(np.arange(wider, dtype=np.int32), (len(rows), 1))
            relisted = everything, np.full(len(rows), np.inf)
        else:
            relisted = retry(queries[rows], wider)
        own_rows = None if own is None else own[rows]
        again = _settle(queries[rows], points, k, own_rows, relisted, retry, memory)
        for name, values in again.items():
            found[name][rows] = values
    return found
