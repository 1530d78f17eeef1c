"""Repairing the graph for the eigenproblem, by fitting one row of each crowded group.

The rows of a crowded group reconstruct one another and nothing else, so moving them together costs
almost nothing, and the embedding would spend a coordinate on marking the group. Fitting one member
and placing the others afterwards avoids that (after Hadid and Pietikäinen).

A group shows in one of three ways: it is dense, it lies behind a gap, or no edge leaves it. A
compact class can show in the same ways, and is fitted whole.

Which samples are copies is another question, and `scores/duplicates.py` answers it. That rule
cannot stand in here. It takes chance pairs on a curve and the views of a nearly symmetric object,
which should be fitted, and it misses loose groups, which cost a coordinate all the same.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra

from anlle.lle_ops.blocks.rows import Array, members
from anlle.lle_ops.blocks.samples import FEWEST_SAMPLES
from anlle.lle_ops.neighbors.compact_classes import traces_a_curve, without_classes
from anlle.lle_ops.neighbors.graph import Components, Graph
from anlle.lle_ops.rules.adaptive import FLOOR
from anlle.lle_ops.search.candidates import Candidates

# A gap is a jump in distance by at least this ratio, and less likely than this under even sampling.
_NARROWEST_GAP, _CHANCE = 4, 1e-8
# Rows are of one dense group while their distance is within this multiple of the spacing at either.
_LINK = 2
# A dense group's radius, as a share of the median spacing. What may be a class must be tighter.
_LOOSE, _TIGHT = 0.6, 0.15
# The upper quartile of the spacing is still ordinary when most rows lie in crowded groups.
_TIGHT_OF_QUARTILE = 0.02
# This share of a group must lie within that radius: a few stragglers do not acquit it.
_INSIDE = 0.9
# A closed group or a component with more than this share of the rows is part of the data's shape.
_SMALL_SHARE = 0.1
# Small closed groups that together hold more than this share of the rows are the classes.
_CLASSES_SHARE = 0.25
# A tiny closed group has at most this share of the rows, and the rest this many times farther off.
_TINY_SHARE, _TINY_GAP = 0.02, 10
# A tiny closed group that traces a curve is a class, unless the rest is this much farther off.
_STILL_GAP = 100
# A distance below this share of the usual ones is rounding.
_EQUAL, _SCALE_ROWS = 1e-13, 1024


def representatives(candidates: Candidates, graph: Graph, components: Components) -> Array:
    """For each row, the first of its crowded group, or itself if it is in none."""
    n = graph.n_rows
    dense = _dense_groups(candidates, components)
    ordinary = np.ones(n, dtype=bool)
    for rows in dense:
        ordinary[rows] = False
    pairs = _behind_a_gap(candidates, ordinary)
    hanging, tiny = _hanging_groups(components), _tiny_groups(candidates, components)
    # If next to nothing would be left, the groups are the data.
    if len(np.unique(_firsts(pairs, dense + hanging + tiny, n))) < FEWEST_SAMPLES:
        return np.arange(n)
    loose = [rows for rows in hanging if ordinary[rows].mean() > 1 - _INSIDE]
    still = [rows for rows in tiny if _is_still(candidates, rows)]
    return _firsts(pairs, without_classes(candidates, components, dense, loose) + still, n)


def without_equal_points(candidates: Candidates, rows: Array) -> Array:
    """`rows`, with only the first of those that a metric has made equal."""
    distances = candidates.distances
    seen = distances[:_SCALE_ROWS]
    scale = np.median(np.max(seen, axis=1, where=np.isfinite(seen), initial=0))
    suspects = rows[distances.min(axis=1)[rows] <= _EQUAL * scale]
    if not len(suspects):
        return rows
    which, ranks = np.nonzero(distances[suspects] <= _EQUAL * scale)
    group = _linked(suspects[which], candidates.columns[suspects[which], ranks], len(distances))
    return rows[np.sort(np.unique(group[rows], return_index=True)[1])]


def _firsts(pairs: tuple[Array, Array], groups: list[Array], n: int) -> Array:
    """For each row, the first of those that `pairs` and `groups` join it to."""
    rows = np.concatenate([pairs[0], *groups])
    mates = np.concatenate([pairs[1], *(np.full(len(each), each[0]) for each in groups)])
    group = _linked(rows, mates, n)
    first: Array = np.unique(group, return_index=True)[1][group]
    return first


def _linked(rows: Array, mates: Array, n: int) -> Array:
    links = coo_array((np.ones(len(rows)), (rows, mates)), shape=(n, n))
    group: Array = connected_components(links, directed=False)[1]
    return group


def _behind_a_gap(candidates: Candidates, ordinary: Array) -> tuple[Array, Array]:
    """Pairs within groups too small to be closed: a row's first m candidates, then a wide gap.

    In `dimension` dimensions, even sampling leaves a gap of ratio g after m neighbours with
    probability g^(-m·dimension). A gap counts when that is negligible.
    """
    distances = candidates.distances
    width = distances.shape[1]
    if width < 2 * FLOOR or not ordinary.any():
        return np.empty(0, np.int64), np.empty(0, np.int64)
    # Measured on `ordinary` rows and beyond the floor, so that crowded groups cannot distort it.
    inner, outer = distances[ordinary, FLOOR], distances[ordinary, 2 * FLOOR - 1]
    growth = np.median(np.log(outer.clip(min=1e-300)) - np.log(inner.clip(min=1e-300)))
    dimension = max(np.log(2 * FLOOR / (FLOOR + 1)) / max(growth, 1e-3), 1)
    sizes = np.arange(1, FLOOR + 1)
    ratio = np.maximum(_CHANCE ** (-1 / (sizes * dimension)), _NARROWEST_GAP)
    gaps = distances[:, 1 : FLOOR + 1] > ratio * distances[:, :FLOOR]
    rows, ranks = np.nonzero(sizes <= (gaps * sizes).max(axis=1, keepdims=True))
    return rows, candidates.columns[rows, ranks]


def _dense_groups(candidates: Candidates, components: Components) -> list[Array]:
    """Groups that stand apart by their density and fit inside one ordinary neighbourhood.

    Such a group need not be closed to do harm: it fills the neighbourhoods of the rows around it.
    """
    near, columns = candidates.distances[:, :FLOOR], candidates.columns
    spacing, n = near[:, -1], len(near)
    tight = max(_TIGHT * np.median(spacing), _TIGHT_OF_QUARTILE * np.quantile(spacing, 0.75))
    loose = max(_LOOSE * np.median(spacing), tight)
    crowded = np.flatnonzero(spacing < loose)
    if not len(crowded):
        return []
    rows, ranks = np.nonzero(near <= _LINK * spacing[columns[:, :FLOOR]])
    group = _linked(rows, columns[rows, ranks], n)

    # A dense group can outnumber a row's candidates, so its extent is measured along paths.
    rows, ranks = np.nonzero(group[columns[crowded]] == group[crowded, None])
    rows = crowded[rows]
    paths = coo_array((candidates.distances[rows, ranks], (rows, columns[rows, ranks])), (n, n))
    densest_first = crowded[np.argsort(spacing[crowded], kind="stable")]
    centres = densest_first[np.unique(group[densest_first], return_index=True)[1]]
    depth = dijkstra(paths, directed=False, indices=centres, min_only=True, limit=loose)

    # A group that is large, or has a component to itself, may be a compact class: it must be
    # tighter to count. One that is both costs no coordinate, and keeps its own shape.
    sizes = np.bincount(group)[group]
    large = sizes > _SMALL_SHARE * n
    alone = np.bincount(components.component)[components.component] == sizes
    inside = depth <= np.where(large | alone, tight, loose)
    dense = (np.bincount(group, inside)[group] >= _INSIDE * sizes) & (sizes > 1) & ~(large & alone)
    return [rows for rows in members(np.where(dense, group, -1)) if len(rows)]


def _hanging_groups(components: Components) -> list[Array]:
    """Small closed groups that hang on a larger one, and so cost a coordinate each."""
    groups = members(components.closed)
    share = np.array([len(group) for group in groups]) / len(components.closed)
    home = components.component[[group[0] for group in groups]]
    hanging = share <= _SMALL_SHARE
    hanging[np.unique(home, return_index=True)[1]] = False
    hanging &= share[hanging].sum() <= _CLASSES_SHARE
    return [groups[i] for i in np.flatnonzero(hanging)]


def _tiny_groups(candidates: Candidates, components: Components) -> list[Array]:
    """The tiny closed groups of data that is mostly such, like the frames of many short clips.

    Many small classes differ from that in being less tight.
    """
    groups = members(components.closed)
    share = np.array([len(group) for group in groups]) / len(components.closed)
    tiny = (share <= _TINY_SHARE) & _gap_exceeds(candidates, [g[0] for g in groups], _TINY_GAP)
    tiny &= share[tiny].sum() > 0.5
    return [groups[i] for i in np.flatnonzero(tiny)]


def _is_still(candidates: Candidates, tiny: Array) -> bool:
    """Whether a tiny closed group shows one view, as opposed to an object from several sides."""
    is_minute = bool(_gap_exceeds(candidates, tiny, _STILL_GAP).all())
    return is_minute or not traces_a_curve(candidates, tiny)


def _gap_exceeds(candidates: Candidates, rows: Array | list[int], ratio: float) -> Array:
    seen = candidates.distances[rows]
    exceeds: Array = seen[:, -1] > ratio * seen[:, :FLOOR][:, -1]
    return exceeds
