"""The paper's threshold, taken over a pool of nearest candidates instead of all samples."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import log
from typing import ClassVar, Self

import numpy as np

from anlle.lle_ops.dimension import SHEET_DIMENSION
from anlle.lle_ops.rows import Rows
from anlle.lle_ops.rules.base import Choice, Rule, above_mean_similarity
from anlle.lle_ops.search.candidates import Candidates

FLOOR = 8
# Coarse steps, so that a collection can grow without changing its pool.
POOLS = (32, 48, 64, 96, 128, 192, 256)
_POOL_PER_DIMENSION = 24
# Wide pools pay on small sets only: on large ones they slow the eigensolver for little gain.
_LARGEST_POOL_UP_TO = {4_000: 256, 16_000: 128, 250_000: 64}


@dataclass(frozen=True)
class Adaptive(Rule):
    pool: int = POOLS[0]

    repairs: ClassVar[bool] = True

    @property
    def width(self) -> int:
        return self.pool

    def tuned(self, n_samples: int, dimension: Callable[[], float]) -> Self:
        estimate = dimension()
        wanted = min(POOLS, key=lambda pool: abs(log(pool / (_POOL_PER_DIMENSION * estimate))))
        cap = next((p for n, p in _LARGEST_POOL_UP_TO.items() if n_samples <= n), POOLS[0])
        half = max((pool for pool in POOLS if pool <= n_samples // 2), default=n_samples // 2)
        pool = min(wanted, cap, max(half, FLOOR), n_samples - 1)
        # A curved, many-dimensional neighbourhood needs more damping, above all a narrow one.
        reg = 1e-3 if estimate < SHEET_DIMENSION else 3e-3 if cap > 64 else 1e-2
        return replace(self, pool=pool, reg=reg)

    def choose(self, candidates: Candidates, points: Rows) -> Choice:
        choice = above_mean_similarity(candidates.distances)
        choice.keep[:, :FLOOR] = True
        floor = candidates.distances[:, :FLOOR][:, -1]
        return Choice(choice.keep, np.maximum(choice.threshold, floor))
