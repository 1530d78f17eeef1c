"""Whether a night's arrivals differ from the collection by more than chance explains.

If arrivals are more of the same, they are a random share of all samples. Each test here asks how
likely its observation would then be, and also that the effect is large enough to matter.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import bdtrc, ndtr, pdtrc

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.neighbors.convex_graph import ConvexGraph
from anlle.lle_ops.scores.novelty import usual_distance

# How often chance alone may pass one test: about once in a year of nights.
CHANCE = 3e-3
# Fewer are a burst of one subject, or one hand's way to write a digit.
SMALLEST_GROUP = 8
# This many candidates are near. The farther half of them all shows the surroundings.
_NEAR = 8
# An arrival is crowded if chance seldom puts so many others among its candidates. On a busy
# night the first level joins a group to its ordinary neighbours, and a later one parts them again.
_CROWDED = (0.1, 1e-2, 1e-3)
# More of a known class is about as common in its surroundings as nearby. A group is not,
_CONTRAST = 2.0
# unless it is so large that it fills both.
_FILLED = 0.6
# An arrival lies at a class that has this share of the labelled samples near it.
_AT_CLASS = 0.25
# So many of an arrival's nearest show whether it mixes with a class.
_MIXING = 6
# A far arrival is farther than this share of the collection is from its nearest,
_FAR_QUANTILE = 0.95
# and has at least this novelty.
_FAR_NOVELTY = 1.7
# One arrival is enough if it is this many times farther than any known sample is.
_ALONE = 2.0
# In a large collection, a drop in accuracy can be certain and still not matter.
_SMALLEST_DROP = 0.01


def own_groups(graph: ConvexGraph, rows: Array, n: int, codes: Array) -> list[Array]:
    """The groups of arrivals that keep to themselves, largest first, as positions in `rows`.

    `rows` are the arrivals' among `n` samples, ascending, and `graph` holds those rows alone.
    `codes` has the class of each sample that `graph` can name, or -1.
    """
    m, width = graph.columns.shape
    if m < SMALLEST_GROUP or width < 2 * _NEAR:
        return []
    other = np.searchsorted(rows, graph.columns).clip(max=m - 1)
    chosen = rows[other] == graph.columns
    share, ranks = (m - 1) / (n - 1), np.array([_NEAR // 2, _NEAR, 2 * _NEAR, width])
    chance = bdtrc(chosen.cumsum(axis=1)[:, ranks - 1] - 1, ranks, share).min(axis=1)
    # A pair that choose each other is one coincidence, not two.
    pairs = chosen[:, :_NEAR].sum() // 2
    is_clumped = pairs > 0 and pdtrc(pairs - 1, m * _NEAR * share / 2) < CHANCE

    groups: list[Array] = []
    free = np.ones(m, dtype=bool)
    for level in _CROWDED:
        for members in _linked(chosen[:, : 2 * _NEAR], other, free & (chance < level)):
            near, around = chosen[members, :_NEAR].mean(), chosen[members, width // 2 :].mean()
            is_certain = is_clumped or chance[members].min() * m * len(ranks) < CHANCE
            stands_out = near >= min(_CONTRAST * around, share + _FILLED * (1 - share))
            if is_certain and stands_out:
                if _keeps_apart(members, codes[graph.columns], chosen, other, codes):
                    groups.append(members)
                free[members] = False
    return sorted(groups, key=len, reverse=True)


def _keeps_apart(members: Array, beside: Array, chosen: Array, other: Array, codes: Array) -> bool:
    """Whether a group keeps apart from the known class that is nearest to it.

    A night that brings one known class is crowded too. But among that class and the arrivals at
    it, those then choose one another no more often than they are common. All of them count, since
    the members were picked for being crowded. `beside` has the class of each arrival's candidates.
    """
    near = beside[:, : 2 * _NEAR]
    if not (votes := near[members][near[members] >= 0]).size:
        return True
    nearest = np.bincount(votes).argmax()
    is_at_it = (near == nearest).sum(axis=1) > _AT_CLASS * (near >= 0).sum(axis=1)
    is_at_it[members] = True
    is_arrival = chosen[is_at_it] & is_at_it[other[is_at_it]]
    counts = is_arrival | (beside[is_at_it] == nearest)
    counts &= counts.cumsum(axis=1) <= _MIXING
    expected = (is_at_it.sum() - 1) / (is_at_it.sum() - 1 + (codes == nearest).sum())
    # Most choices are mutual, which doubles the variance.
    error = np.sqrt(2 * expected * (1 - expected) / counts.sum())
    return bool(2 * ndtr((expected - is_arrival[counts].mean()) / error) < CHANCE)


def _linked(chosen: Array, other: Array, among: Array) -> list[Array]:
    """The large sets of arrivals that are joined by choosing one another."""
    start, rank = np.nonzero(chosen & among[:, None] & among[other[:, : chosen.shape[1]]])
    links = coo_array((np.ones(len(start)), (start, other[start, rank])), shape=(len(among),) * 2)
    _, component = connected_components(links, directed=False)
    large = np.flatnonzero(np.bincount(component) >= SMALLEST_GROUP)
    return [np.flatnonzero(component == each) for each in large]


def unfamiliar(distances: Array, known: Array) -> Array:
    """Which arrivals are far from everything: none, unless they are too many or too far.

    `distances` are theirs to the nearest earlier sample, and `known` those among the earlier ones.
    """
    limit = max(np.quantile(known, _FAR_QUANTILE), _FAR_NOVELTY * usual_distance(known))
    is_far: Array = distances > limit
    if _is_more_common(is_far.sum(), len(distances), (known > limit).sum(), len(known)):
        return is_far
    return np.asarray(distances > _ALONE * known.max())


def has_dropped(before: float, n_before: int, now: float, n_now: int) -> bool:
    """Whether an accuracy on `n_now` samples is below an earlier one by more than chance."""
    wrong_now, wrong_before = round((1 - now) * n_now), round((1 - before) * n_before)
    matters = before - now >= _SMALLEST_DROP
    return matters and _is_more_common(wrong_now, n_now, wrong_before, n_before)


def _is_more_common(count: int, among: int, other_count: int, other_among: int) -> bool:
    """Whether `count` in `among` is a higher rate than the other, by more than chance.

    At equal rates, each case would fall to a side in proportion to that side's size.
    """
    share = among / (among + other_among)
    return bool(bdtrc(count - 1, count + other_count, share) < CHANCE)
