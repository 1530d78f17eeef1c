"""Bursts: groups of near-identical samples.

A burst's members reconstruct one another and nothing else, so moving them together costs almost
nothing, and the embedding would spend a coordinate on saying "this is the burst". Fitting one
member and placing the others afterwards avoids that (after Hadid and Pietikäinen).
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from anlle.lle_ops.graph import Components, Graph, members
from anlle.lle_ops.rows import Array
from anlle.lle_ops.rules.adaptive import FLOOR
from anlle.lle_ops.search.candidates import Candidates

_NARROWEST_GAP = 4
_CHANCE = 1e-8
_TIGHT = 0.1


def representatives(candidates: Candidates, graph: Graph, components: Components) -> Array:
    """For each row, the first row of its burst: itself, unless it is to be set aside."""
    n = graph.n_rows
    rows, mates = _behind_a_gap(candidates)
    for burst in _closed_bursts(candidates, components):
        rows, mates = np.append(rows, burst), np.append(mates, np.full(len(burst), burst[0]))
    if not len(rows):
        return np.arange(n)
    links = coo_array((np.ones(len(rows)), (rows, mates)), shape=(n, n))
    _, group = connected_components(links, directed=False)
    first: Array = np.unique(group, return_index=True)[1][group]
    return first


def _behind_a_gap(candidates: Candidates) -> tuple[Array, Array]:
    """Pairs within bursts too small to be closed: a row's first m candidates, then a wide gap.

    In `dimension` dimensions, even sampling leaves a gap of ratio g after m neighbours with
    probability g^(-m·dimension). A gap counts when that is negligible.
    """
    distances = candidates.distances
    width = distances.shape[1]
    if width < 2 * FLOOR:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    # Measured beyond the floor, where small bursts cannot distort it.
    inner, outer = distances[:, FLOOR], distances[:, 2 * FLOOR - 1]
    growth = np.median(np.log(outer.clip(min=1e-300)) - np.log(inner.clip(min=1e-300)))
    dimension = max(np.log(2 * FLOOR / (FLOOR + 1)) / max(growth, 1e-3), 1)
    sizes = np.arange(1, FLOOR + 1)
    ratio = np.maximum(_CHANCE ** (-1 / (sizes * dimension)), _NARROWEST_GAP)
    gaps = distances[:, 1 : FLOOR + 1] > ratio * distances[:, :FLOOR]
    rows, ranks = np.nonzero(sizes <= (gaps * sizes).max(axis=1, keepdims=True))
    return rows, candidates.columns[rows, ranks]


def _closed_bursts(candidates: Candidates, components: Components) -> list[Array]:
    """The closed groups that are bursts, as opposed to classes or separate parts of the data."""
    groups = members(components.closed)
    if len(groups) == 1:
        return []
    spacing = candidates.distances[:, :FLOOR][:, -1]
    share = np.array([len(group) for group in groups]) / len(spacing)
    home = components.component[[group[0] for group in groups]]

    own_spacing = np.array([np.median(spacing[group]) for group in groups])
    tight = (own_spacing < _TIGHT * np.median(spacing)) & (share <= 0.5)
    # A small group that hangs on a larger one costs a coordinate. Many of them are the classes.
    hanging = share <= 0.1
    hanging[np.unique(home, return_index=True)[1]] = False
    hanging &= share[hanging].sum() <= 0.25
    # Data that is mostly crumbs, such as frames of many short clips, is bursts throughout.
    crumbs = share <= 0.02
    crumbs &= share[crumbs].sum() > 0.5
    return [groups[i] for i in np.flatnonzero(tight | hanging | crumbs)]
