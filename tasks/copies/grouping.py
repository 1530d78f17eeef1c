"""Sets of copies among images: the features propose pairs, and their pictures decide.

Two pictures that agree are not always copies. Frames of a video, views of a turntable and shots
from a fixed camera all agree with their neighbours. So pictures are joined along their best
agreements (single linkage), and a cluster is a set only if it agrees far better within than with
anything outside, and does not drift from one end to the other.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.lle_ops.scores.duplicates import distances_from, single_linkage
from anlle.lle_ops.search.candidates import Candidates
from anlle.tasks.copies.alignment import CHECKED, COPY, UNRELATED, agreement
from anlle.tasks.copies.picture import Picture
from anlle.tasks.copies.verdicts import Verdicts

N_PROPOSED = 3
# A neighbour is proposed if it is nearer than this share of the distance to the last candidate.
_PROPOSED_WITHIN = 0.85
# Among related pictures, copies differ by at most this share of what they differ from the others.
_GAP = 0.4
# Compression alone makes pictures differ by this much, so smaller differences are no gap.
_LEAST_DIFFERENCE = 0.03
# A larger cluster may be a scene or a sequence, and has to show that it is neither.
_SMALL = 3
_MOST_WIDENINGS = 4
# The best agreement that its typical member must have. Many look-alikes are more often a scene.
_TYPICAL_OF_FEW, _TYPICAL_OF_MANY, _MANY = 0.85, 0.95, 8
# Copies of one original are at most two links apart.
_MOST_LINKS_ACROSS = 2.5


@dataclass(frozen=True)
class Groups:
    """Samples of one set share one of the `numbers`.

    `is_checked` says of each sample whether pictures that agree join all of its set.
    """

    numbers: Array
    is_checked: Array


def groups_of_copies(
    by_distance: Array, points: Rows, candidates: Candidates, verdicts: Verdicts, *, has_model: bool
) -> Groups:
    """Return the sets that the pictures bear out. `by_distance` is `first_copy` by distances alone.

    Near pixels are no sign of a copy, since different garments or digits agree closely. So only a
    model's features propose further pairs.
    """
    n = len(by_distance)
    members = np.flatnonzero(by_distance != np.arange(n))
    nearest = _with_nearest(
        np.flatnonzero(np.bincount(by_distance)[by_distance] > 1), candidates, 1
    )
    nearest = nearest[by_distance[nearest[:, 0]] == by_distance[nearest[:, 1]]]
    pairs = np.concatenate([np.column_stack([members, by_distance[members]]), nearest])
    # Where the pictures cannot tell, the agreement is NaN, and the features' word stands.
    links = [pairs[~(verdicts.of(pairs) < COPY)]]
    if has_model:
        sets = _sets(points, candidates, verdicts)
        links += [np.column_stack([rows[1:], rows[:-1]]) for rows in sets]
    numbers = _components(np.concatenate(links), n)
    sure = np.array([pair for pair, found in verdicts.asked.items() if found >= CHECKED], int)
    sure = sure.reshape(-1, 2)
    parts = _components(sure[numbers[sure[:, 0]] == numbers[sure[:, 1]]], n)
    sizes = np.bincount(numbers)[numbers]
    return Groups(numbers, (sizes > 1) & (sizes == np.bincount(parts)[parts]))


def are_proposed(candidates: Candidates, last: Array) -> Array:
    """Return (n, N_PROPOSED): whether each of the nearest is clearly nearer than the rest.

    `last` has the distance of each sample of the collection to its last candidate.
    """
    farther = np.maximum(candidates.distances[:, -1:], last[candidates.columns[:, :N_PROPOSED]])
    # Among many copies even the last candidate is near, so the usual distance is a floor.
    limits = _PROPOSED_WITHIN * farther.clip(min=np.median(last))
    return np.asarray(candidates.distances[:, :N_PROPOSED] < limits)


def original_among(new: Picture, nearest: list[Picture], sets: Array, is_near: bool) -> int | None:
    """Return which of its `nearest` a new picture is a copy of, if any.

    `sets` are theirs, and `is_near` says that by distances alone it is a copy of the first.
    """
    found = np.array([agreement(new, other) for other in nearest])
    if is_near and not found[0] < COPY:
        return 0
    best = int((found := np.nan_to_num(found)).argmax())
    return best if _stands_out(found[best], found[sets != sets[best]].max(initial=0)) else None


def _stands_out(inside: float, outside: float) -> bool:
    """Whether an agreement marks copies, given the best one with a picture `outside` them."""
    differs, others_differ = 1 + _LEAST_DIFFERENCE - inside, 1 + _LEAST_DIFFERENCE - outside
    return inside >= COPY and (outside < UNRELATED or differs < _GAP * others_differ)


def _sets(points: Rows, candidates: Candidates, verdicts: Verdicts) -> Iterator[Array]:
    """The rows of each cluster that is a set of copies. One may lie inside another."""
    n, pairs = points.shape[0], _related(candidates, verdicts)
    agreements = verdicts.of(pairs)
    best = np.zeros(n)
    np.maximum.at(best, pairs, agreements[:, None])
    large, spokes = [], []
    # Lengths start at 1, since SciPy takes a zero for no link.
    links = csr_array((2 - agreements.astype(float), tuple(pairs.T)), (n, n))
    for rows in single_linkage(links, 2 - COPY, lambda a, b: _stands_out(2 - a, 2 - b)):
        if len(rows) <= _SMALL:
            yield rows
        elif np.median(best[rows]) >= (_TYPICAL_OF_FEW if len(rows) < _MANY else _TYPICAL_OF_MANY):
            middle, ends, width = _extent(points, np.sort(rows))
            if width <= _MOST_LINKS_ACROSS * candidates.distances[rows, 0].max():
                large.append(rows)
                spokes += [(middle, end) for end in ends]
    holds = verdicts.of(np.array(spokes, int).reshape(-1, 2)).reshape(-1, 2) >= UNRELATED
    yield from (rows for rows, ends in zip(large, holds, strict=True) if ends.all())


def _related(candidates: Candidates, verdicts: Verdicts) -> Array:
    """Return the pairs whose pictures agree somewhat, of those worth comparing."""
    n, columns = len(candidates.columns), candidates.columns
    is_proposed = are_proposed(candidates, candidates.distances[:, -1])
    pairs = _with_nearest(np.arange(n), candidates, N_PROPOSED)[is_proposed.ravel()]
    # Whether a match stands out shows only beside the neighbours that were not proposed.
    matched = np.unique(pairs[verdicts.of(pairs) >= COPY])
    pairs = np.concatenate([pairs, _with_nearest(matched, candidates, N_PROPOSED + 1)])
    pairs = pairs[verdicts.of(pairs) >= UNRELATED]
    # In a large cluster those neighbours are all members, so it is shown its nearest outsider too.
    for _ in range(_MOST_WIDENINGS):
        cluster = _components(pairs, n)
        rows = np.flatnonzero(np.bincount(cluster)[cluster] > _SMALL)
        at, rank = np.nonzero(cluster[columns[rows]] != cluster[rows, None])
        order = np.argsort(candidates.distances[rows[at], rank], kind="stable")
        first = order[np.unique(cluster[rows[at[order]]], return_index=True)[1]]
        outward = np.column_stack([rows[at[first]], columns[rows[at[first]], rank[first]]])
        pairs = np.concatenate([pairs, outward[verdicts.of(outward) >= UNRELATED]])
    return np.unique(np.sort(pairs, axis=1), axis=0)


def _with_nearest(rows: Array, candidates: Candidates, count: int) -> Array:
    columns = candidates.columns[rows, :count]
    return np.column_stack([rows.repeat(columns.shape[1]), columns.ravel()])


def _extent(points: Rows, rows: Array) -> tuple[int, Array, float]:
    """Return a cluster's middle row, the rows at its two far ends, and the distance of those."""
    one = int(distances_from(points, rows, 0).argmax())
    from_one = distances_from(points, rows, one)
    ends = [one, int(from_one.argmax())]
    from_farther_end = np.maximum(from_one, distances_from(points, rows, ends[1]))
    from_farther_end[ends] = np.inf
    return int(rows[from_farther_end.argmin()]), rows[ends], float(from_one.max())


def _components(pairs: Array, n: int) -> Array:
    graph = csr_array((np.ones(len(pairs)), tuple(pairs.T)), (n, n))
    return np.asarray(connected_components(graph, directed=False)[1])
