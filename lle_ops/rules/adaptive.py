"""The paper's threshold, taken over a pool of nearest candidates instead of all samples."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import log
from typing import ClassVar, Self

import numpy as np

from anlle.lle_ops.blocks.rows import Rows
from anlle.lle_ops.rules.base import Choice, Rule, above_mean_similarity
from anlle.lle_ops.search.candidates import Candidates
from anlle.lle_ops.search.intrinsic_dimension import SHEET_DIMENSION

# Where one candidate is very near, the threshold alone would keep too few to connect the graph.
FLOOR = 8
# Coarse steps, so that a collection can grow without changing its pool.
POOLS = (32, 48, 64, 96, 128, 192, 256)
_POOL_PER_DIMENSION = 24
# Wide pools pay on small sets only: on large ones they slow the eigensolver for little gain.
_LARGEST_POOL_UP_TO = {4_000: 256, 16_000: 128, 250_000: 64}
# On a curve, one chance gap cuts the graph: with k neighbours, at about one sample in 2^k.
_CURVE_DIMENSION = 1.5
_CURVE_FLOOR_FROM = {1_000: 24, 200: 16, 0: FLOOR}
# A gap this many times wider than the nearest FLOOR is no chance: a raised floor stops at it.
_REAL_GAP = 8


@dataclass(frozen=True)
class Adaptive(Rule):
    """The default rule: of the `pool` nearest candidates, keep j if 1 / d_ij > mean_k(1 / d_ik).

    That is Zhang and Huang's threshold, with the mean taken over the pool alone, which bounds a
    neighbourhood however many samples there are. The nearest `floor` are kept too, unless a wide
    gap comes first. `fewest` is what the embedding method needs of every row, gap or no gap.
    """

    pool: int = POOLS[0]
    floor: int = FLOOR
    fewest: int = 1

    repairs: ClassVar[bool] = True

    @property
    def width(self) -> int:
        return self.pool

    def tuned(self, n_samples: int, dimension: Callable[[], float]) -> Self:
        estimate = dimension()
        wanted = min(POOLS, key=lambda pool: abs(log(pool / (_POOL_PER_DIMENSION * estimate))))
        cap = next((p for n, p in _LARGEST_POOL_UP_TO.items() if n_samples <= n), POOLS[0])
        half = max((pool for pool in POOLS if pool <= n_samples // 2), default=n_samples // 2)
        pool = min(max(min(wanted, cap, max(half, FLOOR)), self.fewest), n_samples - 1)
        # A curved, many-dimensional neighbourhood needs more damping, above all a narrow one.
        reg = 1e-3 if estimate < SHEET_DIMENSION else 3e-3 if cap > 64 else 1e-2
        floor = FLOOR
        if estimate < _CURVE_DIMENSION:
            floor = next(k for n, k in _CURVE_FLOOR_FROM.items() if n_samples >= n)
        return replace(self, pool=pool, floor=max(floor, self.fewest), reg=reg)

    def choose(self, candidates: Candidates, points: Rows) -> Choice:
        choice = above_mean_similarity(candidates.distances)
        nearest = candidates.distances[:, : self.floor]
        granted = nearest <= _REAL_GAP * nearest[:, :FLOOR][:, -1:]
        granted[:, : self.fewest] = True
        choice.keep[:, : self.floor] |= granted
        floor = np.max(nearest, axis=1, where=granted, initial=0)
        return Choice(choice.keep, np.maximum(choice.threshold, floor))
