"""Approximate nearest neighbours: an index's shortlist, measured again exactly.

The effort is set from rows whose true neighbours are known: how many cells to probe, how long a
shortlist, and how many principal axes. Where no index would pay, the search is exact.
"""

import logging
import math
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, Subset, slices
from anlle.lle_ops.blocks.runner import Runner
from anlle.lle_ops.search import exact, kernels
from anlle.lle_ops.search.candidates import Candidates, find, find_for
from anlle.lle_ops.search.ivf import Index

logger = logging.getLogger(__name__)

WANTED_RECALL = 0.95
# Higher, so that rows which took no part in the tuning still reach what is wanted.
_TUNED_RECALL = 0.97
# The share of true neighbours that must lie in the probed cells.
_COVERAGE = 0.98
_CHECKED_ROWS = 1000
_TUNING_ROWS = 512
_FEWEST_POINTS = 2000
_FIRST_AXES = 128
# Shortlist lengths to try, in widths.
_LENGTHS = (1.25, 1.5, 2, 3, 4, 6)
# Probing a larger share of the cells is slower than a matrix product with every point.
_MOST_PROBED = 0.25
_MEASURED_AT_ONCE = 8192


@dataclass(frozen=True)
class _Effort:
    """How hard an approximate search tries."""

    probes: int
    length: int


@dataclass(frozen=True)
class _Truth:
    """Some rows' true neighbours, and the distance to the farthest of them."""

    rows: Array
    neighbors: Array
    reach: Array

    @classmethod
    def of(cls, points: Rows, rows: Array, width: int, runner: Runner) -> Self:
        found = find_for(Subset(points, rows), points, width, runner, own=rows)
        return cls(rows, found.columns, found.distances[:, -1:].copy())

    def share_in(self, distances: Array) -> float:
        """Return the share of `distances` that are no farther than the last true neighbour.

        It goes by distance, because one point of a tie is as good as another.
        """
        return float((distances <= self.reach * (1 + 1e-12)).mean())


def find_approximately(
    points: Rows, width: int, runner: Runner, rows: Array | None = None
) -> Candidates:
    """Every point's `width` nearest others, or nearly: the distances are exact, the choice not.

    With `rows`, which are ascending, only those points' are found.
    """

    def exactly() -> Candidates:
        if rows is None:
            return find(points, width, runner)
        return find_for(Subset(points, rows), points, width, runner, own=rows)

    n, n_features = points.shape
    if n_features <= exact.TREE_FEATURES or n < max(_FEWEST_POINTS, 16 * width):
        return exactly()
    truth = _Truth.of(points, _sample(n, _TUNING_ROWS, skip=_CHECKED_ROWS), width, runner)
    n_axes = min(_FIRST_AXES, n_features)
    while True:
        index = Index.build(points, n_axes, runner)
        tune = partial(_tune, points, index, truth, runner.budget.job_memory)
        effort = _Effort(*runner.run([tune])[0]["effort"][:].tolist())
        if effort.length:
            logger.info("Searching %d axes in %d cells with %s", n_axes, index.n_cells, effort)
            return _search_rows(
                points, np.arange(n) if rows is None else rows, index, effort, width, runner
            )
        if n_axes == n_features or effort.probes > _MOST_PROBED * index.n_cells:
            logger.warning("No index finds this data's neighbours quickly. Searching exactly.")
            return exactly()
        n_axes = min(2 * n_axes, n_features)


def recall(points: Rows, candidates: Candidates, runner: Runner) -> float:
    """The share of the true nearest points that were found, on a sample of rows."""
    rows = _sample(points.shape[0], _CHECKED_ROWS)
    truth = _Truth.of(points, rows, candidates.distances.shape[1], runner)
    return truth.share_in(candidates.distances[rows])


def _sample(n: int, size: int, skip: int = 0) -> Array:
    return np.sort(np.random.default_rng(0).permutation(n)[skip : skip + size])


def _tune(points: Rows, index: Index, truth: _Truth, memory: int) -> dict[str, Array]:
    """The least effort that finds enough of the truth; a length of 0 if there is none."""
    rows, width = truth.rows, truth.neighbors.shape[1]
    rank_of_cell = np.argsort(index.nearest_cells(points, rows, index.n_cells), axis=1)
    ranks = np.take_along_axis(rank_of_cell, index.cells()[truth.neighbors], axis=1)
    probes = int(np.quantile(ranks, _COVERAGE, method="higher")) + 1
    if probes <= _MOST_PROBED * index.n_cells:
        lengths = [math.ceil(factor * width) + 1 for factor in _LENGTHS]
        listed = index.shortlist(points, rows, probes, lengths[-1], memory)
        for length in lengths:
            found = _nearest_listed(points, rows, listed[:, :length], width, memory)
            if truth.share_in(found.distances) >= _TUNED_RECALL:
                return {"effort": np.array([probes, length])}
    return {"effort": np.array([probes, 0])}


def _search_rows(
    points: Rows, rows: Array, index: Index, effort: _Effort, width: int, runner: Runner
) -> Candidates:
    # Queries of one cell share their neighbours, which are then read once and stay in the cache.
    order = runner.run([partial(_by_cell, index, rows)])[0]["order"]
    n, budget = len(rows), runner.budget
    row_bytes = 2 * (8 * index.model["axes"].shape[1] + 12 * effort.probes + 36 * effort.length)
    spans = budget.spans(n, row_bytes)
    job = partial(_search_span, points, index, order, effort, width, budget.job_memory)
    distances, indices = np.empty((n, width)), np.empty((n, width), np.int32)
    for span, block in zip(spans, runner.run([partial(job, span) for span in spans]), strict=True):
        at = np.searchsorted(rows, order[span])
        distances[at], indices[at] = block["distances"][:], block["indices"][:]
    return Candidates(distances, indices)


def _by_cell(index: Index, rows: Array) -> dict[str, Array]:
    return {"order": rows[np.argsort(index.cells()[rows], kind="stable")]}


def _search_span(
    points: Rows, index: Index, order: Rows, effort: _Effort, width: int, memory: int, span: slice
) -> dict[str, Array]:
    rows = order[span]
    listed = index.shortlist(points, rows, effort.probes, effort.length, memory)
    found = _nearest_listed(points, rows, listed, width, memory)
    distances, indices = found.distances, found.columns
    # Rows whose cells hold too few points.
    short = np.flatnonzero(np.isinf(distances[:, -1]))
    for part in slices(len(short), memory // (2 * exact.row_bytes(points, width))):
        own = rows[short[part]]
        again = exact.search_block(points[own], points, width, memory, own)
        distances[short[part]], indices[short[part]] = again["distances"], again["indices"]
    return {"distances": distances, "indices": indices}


def _nearest_listed(
    points: Rows, rows: Array, listed: Array, width: int, memory: int
) -> Candidates:
    """The `width` nearest of each list. A row itself, and gaps, are infinitely far."""
    distances, indices = np.empty((len(rows), width)), np.empty((len(rows), width), np.int32)
    size = min(_MEASURED_AT_ONCE, memory // (2 * exact.row_bytes(points, listed.shape[1])))
    for part in slices(len(rows), size):
        own = rows[part, None].astype(np.int32)
        filled = np.where(listed[part] < 0, own, listed[part])
        squared, nearest = exact.measure(points[rows[part]], points, filled, memory)
        squared[nearest == own] = np.inf
        kernels.sort_rows(squared, nearest)
        distances[part], indices[part] = np.sqrt(squared[:, :width]), nearest[:, :width]
    return Candidates(distances, indices)
