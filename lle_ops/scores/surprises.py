"""Whether a night's arrivals differ from the collection by more than chance explains.

A night may bring the known classes in any proportions, so each arrival is compared with the class
that it lies at. Each test asks how likely its observation is if arrivals are more of those classes,
and also that the effect is large enough to matter.
"""

from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import bdtrc, ndtri, pdtrc

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.scores.novelty import usual_distance

if TYPE_CHECKING:
    from anlle.lle_ops.search.candidates import Candidates

# How often chance alone may pass one test: about once in a year of nights.
CHANCE = 3e-3
# Fewer are a burst of one subject, or one hand's way to write a digit.
SMALLEST_GROUP = 8
# This many candidates are near. The farther half of them all shows the surroundings.
_NEAR = 8
# An arrival is crowded if chance seldom puts so many others among its candidates. On a busy
# night the first level joins a group to its ordinary neighbours, and a later one parts them again.
_CROWDED = (0.1, 1e-2, 1e-3)
# A group's evidence is a sum of two standard scores. Its members were picked for being crowded, so
# the sum is not normal, and grows with the night that they were picked from. The bound was set on
# other rows than the benchmark's, where chance passes it in about one of 500 uneven nights.
_EVIDENCE, _SMALL_NIGHT, _GROWTH = 6.0, 50, 2.5
# A group's near candidates are arrivals so many times as often as is usual there,
_CONTRAST = 2.0
# unless it is so large that it fills its surroundings.
_FILLED = 0.6
# A far arrival is farther than this share of the collection is from its nearest,
_FAR_QUANTILE = 0.95
# and has at least this novelty.
_FAR_NOVELTY = 1.7
# One arrival is enough if it is this many times farther than any known sample is.
_ALONE = 2.0
# In a large collection, a drop in accuracy can be certain and still not matter.
_SMALLEST_DROP = 0.01


def own_groups(candidates: "Candidates", rows: Array, codes: Array) -> list[Array]:
    """The groups of arrivals that keep to themselves, largest first, as positions in `rows`.

    `rows` are the arrivals, ascending. `codes` has each other sample's class, and otherwise -1.
    A group's members choose one another more often than their classes' arrivals are common, and
    lie farther from the other samples than those of their classes do.
    """
    columns = candidates.columns[rows]
    m, width = columns.shape
    if not SMALLEST_GROUP <= m < len(codes) or width < 2 * _NEAR:
        return []
    is_arrival = np.isin(np.arange(len(codes)), rows)
    chosen, other = is_arrival[columns], np.searchsorted(rows, columns).clip(max=m - 1)
    share, ranks = (m - 1) / (len(codes) - 1), np.array([_NEAR // 2, _NEAR, 2 * _NEAR, width])
    chance = bdtrc(chosen.cumsum(axis=1)[:, ranks - 1] - 1, ranks, share).min(axis=1)
    # A pair that choose each other is one coincidence, not two.
    pairs = chosen[:, :_NEAR].sum() // 2
    is_clumped = pairs > 0 and pdtrc(pairs - 1, m * _NEAR * share / 2) < CHANCE

    classes = nearest_class(columns, codes)
    apart = _distance_to(~is_arrival, candidates)
    remoteness = _scores_in_class(apart[rows], classes, apart[~is_arrival], codes[~is_arrival])
    expected = np.where(classes < 0, share, _share_in_class(classes, codes[~is_arrival]))
    # With no class to go by, the surroundings show how common arrivals are.
    usual = np.where(classes < 0, chosen[:, width // 2 :].mean(axis=1), expected)
    enough = _EVIDENCE + _GROWTH * np.log(max(m / _SMALL_NIGHT, 1))

    groups: list[Array] = []
    free = np.ones(m, dtype=bool)
    for level in _CROWDED:
        for members in _linked(chosen[:, : 2 * _NEAR], other, free & (chance < level)):
            near, rate = chosen[members, :_NEAR].mean(), max(expected[members].mean(), share)
            # Most choices are mutual, which doubles the variance.
            crowding = (near - rate) / np.sqrt(2 * rate * (1 - rate) / _NEAR)
            evidence = (crowding + remoteness[members].mean()) * np.sqrt(len(members))
            matters = near >= min(_CONTRAST * usual[members].mean(), share + _FILLED * (1 - share))
            is_no_random_share = is_clumped or chance[members].min() * m * len(ranks) < CHANCE
            if is_no_random_share and evidence > enough and matters:
                groups.append(members)
                free[members] = False
    return sorted(groups, key=len, reverse=True)


def nearest_class(columns: Array, codes: Array) -> Array:
    """For each row of `columns`, the class of its nearest labelled candidate, or -1."""
    beside = codes[columns]
    return np.asarray(beside[np.arange(len(beside)), (beside >= 0).argmax(axis=1)])


def _distance_to(is_target: Array, candidates: "Candidates") -> Array:
    """Each sample's distance to the nearest target, or to its last candidate if that is nearer."""
    is_listed = is_target[candidates.columns]
    is_listed[:, -1] = True
    return np.asarray(candidates.distances[np.arange(len(is_listed)), is_listed.argmax(axis=1)])


def _scores_in_class(values: Array, classes: Array, known: Array, codes: Array) -> Array:
    """Each value's rank among the `known` ones of its class, or all for -1, as a standard score."""
    scores = np.empty(len(values))
    for code in np.unique(classes):
        peers, at = np.sort(known[(codes == code) | (code < 0)]), classes == code
        # Ties take their middle rank.
        below = sum(np.searchsorted(peers, values[at], side) for side in ("left", "right")) / 2
        scores[at] = ndtri((below + 0.5) / (len(peers) + 1))
    return scores


def _share_in_class(classes: Array, codes: Array) -> Array:
    """For each arrival, the share of its class's samples that are arrivals.

    The samples without a label are taken to fall into the classes as those with one do.
    """
    n_arrivals = np.bincount(classes + 1)[classes + 1]
    n_others = np.bincount(codes + 1)[classes + 1] * len(codes) / max((codes >= 0).sum(), 1)
    return np.asarray(n_arrivals / (n_arrivals + n_others))


def _linked(chosen: Array, other: Array, among: Array) -> list[Array]:
    """The large sets of arrivals that are joined by choosing one another."""
    start, rank = np.nonzero(chosen & among[:, None] & among[other[:, : chosen.shape[1]]])
    links = coo_array((np.ones(len(start)), (start, other[start, rank])), shape=(len(among),) * 2)
    _, component = connected_components(links, directed=False)
    large = np.flatnonzero(np.bincount(component) >= SMALLEST_GROUP)
    return [np.flatnonzero(component == each) for each in large]


def unfamiliar(distances: Array, classes: Array, known: Array, codes: Array) -> Array:
    """Which arrivals are far from everything: none, unless they are too many or too far.

    `distances` are theirs to the nearest earlier sample, and `known` those among the earlier ones.
    `classes` are those that the arrivals lie at, and `codes` the earlier samples' own, or -1.
    """
    limit = max(np.quantile(known, _FAR_QUANTILE), _FAR_NOVELTY * usual_distance(known))
    is_far, was_far = distances > limit, known > limit
    # Some classes are sparse, and a night that brings one of them brings many far samples.
    sizes = np.bincount(codes + 1, minlength=classes.max() + 2)
    rates = np.bincount(codes + 1, was_far, len(sizes)) / sizes.clip(min=1)
    n_usual = max(was_far.sum(), round(rates[classes + 1].mean() * len(known)))
    if _is_more_common(is_far.sum(), len(distances), n_usual, len(known)):
        return np.asarray(is_far)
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
