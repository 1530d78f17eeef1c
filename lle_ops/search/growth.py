"""Bringing candidates up to date after points were added or removed."""

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, subset
from anlle.lle_ops.blocks.runner import Runner
from anlle.lle_ops.search import kernels
from anlle.lle_ops.search.approximate import find_approximately
from anlle.lle_ops.search.candidates import Candidates, find_for

# Few rows gain more neighbours than this, and those are asked again for several times as many.
_FIRST_WIDTH = 2
_WIDER = 8
# Searching exactly for a larger share of the rows takes longer than an index does for all.
_MOST_EXACT = 0.02


def update(
    known: Candidates,
    now_at: Array,
    points: Rows,
    width: int | None,
    runner: Runner,
    *,
    approximate: bool = False,
) -> Candidates | None:
    """`find(points, width)` from earlier candidates, or None if a new search would be cheaper.

    `now_at` is the row in `points` of each earlier point, or -1. The points keep their order.
    `approximate` candidates stay so, and many rows that lost a neighbour then ask an index.
    """
    n, kept = points.shape[0], np.flatnonzero(now_at >= 0)
    old = now_at[kept]
    new = np.setdiff1d(np.arange(n), old, assume_unique=True)
    if width is None:
        return _all_pairs(known.distances[np.ix_(kept, kept)], old, new, points, runner)
    # A new search uses each product twice, so it wins once half of the rows are open.
    if known.distances.shape[1] < width or len(new) > (_MOST_EXACT if approximate else 0.5) * n:
        return None

    if len(kept) == len(now_at) == n:
        return known.first(width)

    indices = now_at[known.columns[kept]].astype(np.int32)
    distances = np.where(indices < 0, np.inf, known.distances[kept])
    kernels.sort_rows(distances, indices)
    lists = Candidates(distances[:, :width].copy(), indices[:, :width].copy())
    _merge_new(lists, subset(points, old), points, new, runner)

    # An old point that a row never listed comes after all that it did list.
    last, horizon = lists.columns[:, -1], known.distances[kept, -1]
    sure = (lists.distances[:, -1] < horizon) | ((last >= 0) & ~np.isin(last, new))
    open_ = np.union1d(new, old[~sure])
    if 2 * len(open_) > n:
        return None
    found = Candidates(np.empty((n, width)), np.empty((n, width), np.int32))
    found.distances[old], found.columns[old] = lists.distances, lists.columns
    if len(open_):
        if approximate and len(open_) > _MOST_EXACT * n:
            fresh = find_approximately(points, width, runner, open_)
        else:
            fresh = find_for(subset(points, open_), points, width, runner, own=open_)
        found.distances[open_], found.columns[open_] = fresh.distances, fresh.columns
    return found


def _merge_new(lists: Candidates, queries: Rows, points: Rows, new: Array, runner: Runner) -> None:
    """Merge the `new` points into the queries' lists, in place."""
    width = lists.distances.shape[1]
    rows, count, most = np.arange(queries.shape[0]), _FIRST_WIDTH, min(width, len(new))
    while len(rows) and most:
        count = min(count, most)
        nearest = find_for(subset(queries, rows), subset(points, new), count, runner)
        done = (nearest.distances[:, -1] > lists.distances[rows, -1]) | (count == most)
        gains = done & (nearest.distances[:, 0] <= lists.distances[rows, -1])
        at = rows[gains]
        distances = np.hstack([lists.distances[at], nearest.distances[gains]])
        indices = np.hstack([lists.columns[at], new[nearest.columns[gains]]], dtype=np.int32)
        kernels.sort_rows(distances, indices)
        lists.distances[at], lists.columns[at] = distances[:, :width], indices[:, :width]
        rows, count = rows[~done], count * _WIDER


def _all_pairs(
    among_old: Array, old: Array, new: Array, points: Rows, runner: Runner
) -> Candidates:
    distances = np.empty((points.shape[0],) * 2)
    distances[np.ix_(old, old)] = among_old
    if len(new):
        fresh = find_for(subset(points, new), points, None, runner, own=new).distances
        distances[:, new] = fresh.T
        distances[new] = fresh
    return Candidates(distances)
