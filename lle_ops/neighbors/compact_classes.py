"""Compact classes: groups that are as tight as crowded ones, yet have a shape to keep.

The views of a nearly symmetric object on a turntable are one. No single sign is proof: frames that
drift trace a curve, jittered copies can be as many as a class, and an outlier's copies lie apart.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.neighbors.graph import Components, Graph
from anlle.lle_ops.rules.adaptive import FLOOR
from anlle.lle_ops.search.candidates import Candidates
from anlle.lle_ops.search.intrinsic_dimension import NEIGHBORS, intrinsic_dimension

# Noise lifts a curve's intrinsic dimension above 1. Jitter has as many as there are features.
_NOISY_CURVE = 2.25
# Parts of the data are peers if their sizes are within this ratio.
_PEER_RATIO = 2
# A row is beside a group that is within this multiple of the distance to its second nearest.
_BESIDE = 1.5
# Along a chain this share of the links to the two nearest is mutual; by chance, about 0.7 is.
_MUTUAL = 0.9
# Data with more than this share of its rows in chains is made of them.
_CHAINED_SHARE = 0.25


def traces_a_curve(candidates: Candidates, rows: Array) -> bool:
    """Whether `rows` follow one another along a line, where jittered copies would form a cloud."""
    if len(rows) <= FLOOR:
        return False
    nearest = candidates.distances[rows, : min(NEIGHBORS, len(rows) // 2)]
    return intrinsic_dimension(Candidates(nearest)) < _NOISY_CURVE


def count_peers(sizes: Array, others: Array) -> Array:
    """For each of `sizes`, how many of the sizes `others` are about the same."""
    others = np.sort(others)
    last = np.searchsorted(others, sizes * _PEER_RATIO, side="right")
    peers: Array = last - np.searchsorted(others, sizes / _PEER_RATIO)
    return peers


def without_classes(
    candidates: Candidates, components: Components, dense: list[Array], loose: list[Array]
) -> list[Array]:
    """Those of the suspected groups, `dense` or `loose`, that show at most one sign of a class.

    A class traces a curve. It has a peer: an unsuspected closed group or chain of about its size.
    And it is distinct: no other row lies beside it, or it is wider than an ordinary neighbourhood.
    """
    groups = dense + loose
    if not groups:
        return []
    suspects = np.concatenate(groups)
    closed, chain = components.closed.copy(), _chains(candidates, suspects)
    closed[suspects] = -1
    parts = np.concatenate([np.bincount(part[part >= 0]) for part in (closed, chain)])
    has_peer = count_peers(np.array([len(rows) for rows in groups]), parts[parts > FLOOR]) > 0
    is_curve = np.array([traces_a_curve(candidates, rows) for rows in groups])
    # Copies of a sample in a chain are among the two nearest of the next, so that needs no margin.
    is_apart = _lie_apart(candidates, dense, 1 if (chain >= 0).any() else _BESIDE)
    is_distinct = np.concatenate([is_apart, np.ones(len(loose), dtype=bool)])
    signs = np.sum([is_curve, has_peer, is_distinct], axis=0)
    return [groups[i] for i in np.flatnonzero(signs < 2)]


def _chains(candidates: Candidates, suspects: Array) -> Array:
    """Per row, its chain or -1. In a chain a row's two nearest are the ones before and after it.

    An object seen from few sides is no closed group, since its neighbourhoods reach other objects.
    It is still a chain. Chains count where they hold many rows, as a few arise by chance.
    """
    two = candidates.columns[:, :2]
    n = len(two)
    links = Graph.from_counts(np.full(n, 2), two.ravel()).pattern()
    part = connected_components(links, directed=False)[1]
    mutual = (two[two] == np.arange(n)[:, None, None]).any(axis=2).mean(axis=1)
    sizes = np.bincount(part)
    is_chain = (sizes > FLOOR) & (np.bincount(part, mutual) >= _MUTUAL * sizes)
    is_chain[part[suspects]] = False
    is_chain &= sizes[is_chain].sum() > _CHAINED_SHARE * (n - len(suspects))
    return np.where(is_chain[part], part, -1)


def _lie_apart(candidates: Candidates, groups: list[Array], reach: float) -> Array:
    """Whether no other row has a group within `reach` times the distance to its second nearest.

    Copies of a sample lie where it does, among the nearest of the rows around it.
    """
    distances = candidates.distances[:, :FLOOR]
    group = np.full(len(distances), -1)
    for number, rows in enumerate(groups):
        group[rows] = number
    seen = group[candidates.columns[:, :FLOOR]]
    beside = (distances <= reach * distances[:, 1:2]) & (seen != group[:, None])
    return np.isin(np.arange(len(groups)), seen[beside], invert=True)
