"""Duplicate groups: samples that are much nearer to one another than to anything else.

Samples are joined along their shortest distances (single linkage). A cluster is a group if

    its longest link < r · the link that joins it to the rest,    and
    its diameter     < r · the collection's usual distance to an eighth neighbour.

The first asks for a gap, which the frames of a slow turn never have. The second tells copies from a
small class, or from a chain whose ends differ. In m dimensions such a gap arises by chance with
probability rᵐ, so r follows the intrinsic dimension: 0.57 for m = 16, and 0.02 on a surface.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import minimum_spanning_tree

from anlle.lle_ops.blocks.rows import Array, Rows, slices
from anlle.lle_ops.search.candidates import Candidates

_CHANCE = 2e-4
_RATIOS = (0.02, 0.6)
_USUAL_RANK = 8
# The dimension is read from the growth of distances between these ranks, past a few copies.
_GROWTH_RANKS = (4, 12)
# A row's burst ends where its distances jump by this ratio, to this many times its nearest's.
_BURST_JUMP, _BURST_DEPTH = 4, 10
# Fewer tight clusters than this are more likely the classes than bursts.
_FEWEST_BURSTS = 32
_VALUES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class DistanceRule:
    """The `ratio` r of the module's docstring, and the diameter that no group reaches."""

    ratio: float
    widest: float

    @classmethod
    def of(cls, distances: Array, groups: Array | None = None) -> Self:
        """The rule for a collection with these (n, k) distances to its candidates.

        If its `groups` are known, the members of large ones say nothing of what is usual.
        """
        if (
            groups is not None
            and (is_ordinary := ~_in_large_group(groups)).sum() > _GROWTH_RANKS[1]
        ):
            distances = distances[is_ordinary]
        distances = _between_bursts(distances)
        ratio = _ratio(distances)
        # The upper quartile is still an ordinary distance when most rows lie in large groups.
        return cls(ratio, ratio * float(np.quantile(distances[:, :_USUAL_RANK][:, -1], 0.75)))

    def joins_nearest(self, distances: Array, groups: Array) -> Array:
        """Whether each new sample joins its nearest's group, given its candidates' `groups`."""
        to_rest = distances.min(axis=1, where=groups != groups[:, :1], initial=np.inf)
        return np.asarray(distances[:, 0] < np.minimum(self.ratio * to_rest, self.widest))


def first_copies(points: Rows, candidates: Candidates) -> Array:
    """For each row, the first row of its duplicate group, or itself if it is in none."""
    rule = DistanceRule.of(candidates.distances)
    first = _grouped(points, candidates, rule)
    # Thousands of copies of a placeholder lend the collection the dimension of their noise.
    corrected = DistanceRule.of(candidates.distances, first)
    return first if corrected == rule else _grouped(points, candidates, corrected)


def _grouped(points: Rows, candidates: Candidates, rule: DistanceRule) -> Array:
    first = np.arange(points.shape[0])
    for rows in _behind_gaps(candidates, rule.ratio, rule.widest):
        if _diameter(points, candidates.distances, rows) < rule.widest:
            first[rows] = rows.min()
    return first


def _in_large_group(groups: Array) -> Array:
    """For each row, whether all the distances that the rule reads lie within its own group."""
    return np.asarray(np.bincount(groups)[groups] > _GROWTH_RANKS[1])


def group_numbers(first_copy: Array) -> Array:
    """0, 1, ... for the values that occur more than once, the most frequent first; else -1."""
    _, first, group, sizes = np.unique(
        first_copy, return_index=True, return_inverse=True, return_counts=True
    )
    number = np.argsort(np.lexsort((first, -sizes)))
    return np.where(sizes[group] > 1, number[group], -1)


def _between_bursts(distances: Array) -> Array:
    """Return the distances from burst to burst if most rows lie in short bursts, else `distances`.

    If every sample comes with five frames, the ranks that the rule reads straddle the end of a
    burst, and the collection would pass for a curve. Every sixth candidate is then a new sample.
    """
    # At least two other bursts must be among the candidates, for a growth to be measured.
    near = distances[:, : distances.shape[1] // 2]
    ends = (near[:, 1:] > _BURST_JUMP * near[:, :-1]) & (near[:, 1:] > _BURST_DEPTH * near[:, :1])
    sizes = (ends * np.arange(2, near.shape[1] + 1)).max(axis=1, initial=1)
    size = int(np.median(sizes))
    if size <= _GROWTH_RANKS[0] or len(distances) < _FEWEST_BURSTS * size:
        return distances
    return np.asarray(distances[sizes <= size, size - 1 :: size])


def _ratio(distances: Array) -> float:
    """Return the ratio r of the module's docstring, from the data's intrinsic dimension m.

    Between ranks j and k, the log of the distance grows by Σ 1/i for j ≤ i < k, divided by m.
    """
    far = min(_GROWTH_RANKS[1], distances.shape[1])
    near = max(far * _GROWTH_RANKS[0] // _GROWTH_RANKS[1], 1)
    logs = np.log(distances[:, [near - 1, far - 1]].clip(min=np.finfo(float).tiny))
    inverse_dimension = np.median(np.diff(logs)) / (1 / np.arange(near, max(far, 2))).sum()
    return float(np.clip(_CHANCE**inverse_dimension, *_RATIOS))


def _behind_gaps(candidates: Candidates, ratio: float, widest: float) -> Iterator[Array]:
    """The clusters with a gap around them and only links below `widest`, inner ones first."""
    distances, n = candidates.distances, len(candidates.distances)
    # SciPy takes a zero for no link. Longer links than these leave every cluster its gap.
    least = max(widest * 1e-12, np.finfo(float).tiny)
    row, rank = np.nonzero(distances < widest / ratio)
    links = distances[row, rank].clip(min=least), (row, candidates.columns[row, rank])
    return single_linkage(csr_array(links, (n, n)), widest, lambda own, next_: own < ratio * next_)


def single_linkage(
    links: csr_array, widest: float, has_gap: Callable[[float, float], bool]
) -> Iterator[Array]:
    """Return the rows of each cluster with a gap around it, inner ones first.

    Only links below `widest` join rows. `has_gap` is given a cluster's longest link, and the
    shortest that leaves it. A cluster that no link leaves has a gap.
    """
    tree, n = minimum_spanning_tree(links).tocoo(), links.shape[0]
    # A cluster is kept under the number of one of its rows.
    cluster = list(range(n))
    members: dict[int, list[int]] = {}
    longest: dict[int, float] = {}
    for length, *ends in sorted(
        zip(tree.data.tolist(), tree.row.tolist(), tree.col.tolist(), strict=True)
    ):
        small, large = sorted(
            (cluster[end] for end in ends), key=lambda at: len(members.get(at, ()))
        )
        for at in (small, large):
            if at in longest and has_gap(longest.pop(at), length):
                yield np.array(members[at])
        if length < widest:
            for moved in (joining := members.pop(small, [small])):
                cluster[moved] = large
            members.setdefault(large, [large]).extend(joining)
            longest[large] = length
    yield from (np.array(members[at]) for at in longest)


def _diameter(points: Rows, distances: Array, rows: Array) -> float:
    """From the candidates if they hold the whole cluster, else by two sweeps to its far ends."""
    if len(rows) - 1 <= distances.shape[1]:
        return float(distances[rows, len(rows) - 2].max())
    rows = np.sort(rows)
    end = int(distances_from(points, rows, 0).argmax())
    return float(distances_from(points, rows, end).max())


def distances_from(points: Rows, rows: Array, position: int) -> Array:
    """Return the distance of each of these rows from the one at `position` among them."""
    origin = points[rows[[position]]].astype(float)
    batches = slices(len(rows), _VALUES_AT_ONCE // points.shape[1])
    return np.concatenate([np.linalg.norm(points[rows[b]] - origin, axis=1) for b in batches])
