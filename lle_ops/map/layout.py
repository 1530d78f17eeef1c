"""Laying out the map: afresh, or from an earlier map that is to hold still."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from anlle.lle_ops.blocks.rows import Array, Rows, Subset
from anlle.lle_ops.blocks.runner import Budget
from anlle.lle_ops.blocks.samples import FEWEST_SAMPLES
from anlle.lle_ops.embedding.alignment import Motion
from anlle.lle_ops.map.arrivals import attracted, in_free_space, new_regions, with_the_rest
from anlle.lle_ops.map.descent import Descent, Phase
from anlle.lle_ops.map.levels import coarsened
from anlle.lle_ops.neighbors.convex_graph import ConvexGraph
from anlle.lle_ops.pca import Pca
from anlle.lle_ops.spectrum import signs

FRESH = (Phase(125, exaggeration=12), Phase(500))
# The coarsest of several levels needs fewer steps, since the finer ones go on from it.
_COARSEST = (FRESH[0], Phase(250))
# Each finer level starts this much wider than its parents, and then settles.
_WIDENING, _BETWEEN, _FINEST = 1.5, Phase(40), Phase(100)
# Its rows start about this far from their parent's place.
_SCATTER = 0.1
# This power of the weights keeps a few more neighbours together than the weights themselves do.
_FLATTENING = 0.8
# The start is this small, so that attraction sorts the samples before repulsion matters.
_START_SPREAD = 1e-4
# The descent magnifies any difference, so the start must not depend on the user's budget.
_START_BUDGET = Budget(memory=1 << 28, workers=1)
_START_VALUES, _START_ROWS = 1 << 22, (16, 2_000)
# An earlier map is continued if it has this share of the samples. Otherwise it only sets the pose.
_KEPT_SHARE = 0.5
# Settling takes more steps as more of the collection changes, and the most after a new region.
_CHANGED_SHARES, _SETTLING_STEPS = (0.01, 0.3), (50, 200)
# Up to this share of the samples settle while the others stay. More need room from all.
_LOCAL_SHARE = 0.05


@dataclass(frozen=True)
class Map:
    """(n, 2) `coordinates`, in which t-SNE's kernel is `unit` wide.

    A map spreads as the descent goes on. Shrinking the unit instead keeps it still.
    """

    coordinates: Array
    unit: float = 1.0

    def place(self, new: ConvexGraph) -> Array:
        """(n_new, 2) coordinates of new samples, given their weights on the map's samples."""
        return self.unit * attracted(self.coordinates / self.unit, new.columns, new.weights)

    def onto(self, target: Array, before: Array) -> "Map":
        """This map turned, shifted and scaled onto `target`, where its rows were `before` or -1."""
        source, target = self.coordinates[before >= 0], target[before[before >= 0]]
        spreads = [np.sqrt(each.var(axis=0).sum()) for each in (source, target)]
        scale = float(spreads[1] / spreads[0]) if min(spreads) > 0 else 1.0
        motion = Motion.between(scale * source, target)
        return Map(motion(scale * self.coordinates), scale * self.unit)


def fresh_map(points: Rows, graph: ConvexGraph, descend: Descent) -> Map:
    """t-SNE with the convex weights as its affinities, started from the principal components."""
    laid_out = _from_coarse_to_fine(points, affinities(graph), descend)
    return Map(laid_out.astype(float) - laid_out.mean(axis=0, dtype=float))


def _from_coarse_to_fine(points: Rows, p: csr_array, descend: Descent) -> Array:
    """Lay out the coarsest level, and settle each finer one around its parents' places.

    Clusters sort themselves out in hundreds of steps, which few rows make cheap.
    """
    levels, coarsest = coarsened(p)
    if not levels:
        return descend(p, principal_start(points), FRESH)
    standing_in = np.arange(points.shape[0])
    for level in levels:
        standing_in = standing_in[np.unique(level.parent, return_index=True)[1]]
    laid_out = descend(coarsest, principal_start(Subset(points, standing_in)), _COARSEST)
    for level in reversed(levels):
        start = _jittered(_WIDENING * laid_out[level.parent], _SCATTER)
        laid_out = descend(level.affinities, start, [_FINEST if level is levels[0] else _BETWEEN])
    return laid_out


def continued_map(
    points: Rows, graph: ConvexGraph, earlier: Map, before: Array, descend: Descent
) -> Map:
    """The map of a collection that has changed. `before` is each row's in `earlier`, or -1."""
    is_new = before < 0
    if 1 - is_new.mean() < _KEPT_SHARE:
        fresh = fresh_map(points, graph, descend)
        is_related = (~is_new).sum() >= FEWEST_SAMPLES
        return fresh.onto(earlier.coordinates, before) if is_related else fresh
    if np.array_equal(before, np.arange(len(earlier.coordinates))):
        return earlier
    p, laid_out = affinities(graph), earlier.coordinates[before] / earlier.unit
    regions, known = new_regions(graph, is_new), ~is_new
    for rows in regions:
        own = p[rows][:, rows]
        region = _from_coarse_to_fine(Subset(points, rows), own / own.sum(), descend)
        laid_out[rows] = in_free_space(region, laid_out[known], p[rows][:, known].sum(axis=0))
        known[rows] = True
    laid_out = with_the_rest(laid_out, graph, known)
    laid_out[is_new] = _jittered(laid_out[is_new])

    n_removed = len(earlier.coordinates) - int((~is_new).sum())
    changed = 1 if regions else (is_new.sum() + n_removed) / len(before)
    settling = Phase(int(np.interp(changed, _CHANGED_SHARES, _SETTLING_STEPS)))
    moving = np.flatnonzero(is_new | (p @ is_new > 0))
    if regions or len(moving) + n_removed > _LOCAL_SHARE * len(before):
        return Map(descend(p, laid_out, [settling]).astype(float)).onto(earlier.coordinates, before)
    # A map's area grows with its samples, which a narrower kernel does for it.
    unit = earlier.unit * float(np.sqrt(len(earlier.coordinates) / len(before)))
    coordinates = np.where(is_new[:, None], earlier.unit * laid_out, earlier.coordinates[before])
    if len(moving):
        coordinates[moving] = unit * descend(p, coordinates / unit, [settling], moving)[moving]
    return Map(coordinates, unit)


def affinities(graph: ConvexGraph) -> csr_array:
    """P = (W + Wᵀ) / 2n, for W the slightly flattened weights."""
    weights = graph.matrix(graph.weights**_FLATTENING)
    return csr_array((weights + weights.T) / (2 * weights.shape[0]))


def principal_start(points: Rows) -> Array:
    """(n, 2): the first two principal components, shrunk to almost a point."""
    n, n_features = points.shape
    sample = np.arange(min(n, int(np.clip(_START_VALUES // n_features, *_START_ROWS))))
    scores = Pca.fit(Subset(points, sample), 2, _START_BUDGET).transform(points, _START_BUDGET)
    scores = np.pad(scores * signs(scores), [(0, 0), (0, 2 - scores.shape[1])])
    # Neither an outlier nor the last digits, which vary with BLAS, may have a say.
    usual = np.quantile(np.abs(scores[:, 0]), 0.7) or 1
    return np.asarray(_START_SPREAD * _jittered((scores / usual).clip(-10, 10).round(3)))


def _jittered(coordinates: Array, spread: float = 0.01) -> Array:
    """Add a little noise, or samples that start on one spot or line would stay there."""
    return np.asarray(
        coordinates + spread * np.random.default_rng(0).normal(size=coordinates.shape)
    )
