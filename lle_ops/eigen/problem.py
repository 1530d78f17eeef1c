"""The eigenproblem of one connected component, and what counts as solving it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh, qr

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.eigen.cost import Cost

# A vector's angle to the true one is at most its residual over the gap to the next eigenvalue.
RELATIVE_TOLERANCE = 1e-6
# Rounding alone leaves a few units of this share of ‖M‖ in any residual.
_ROUNDING = 64 * np.finfo(float).eps


class RouteFailed(Exception):
    """One solver gave up; another may do better."""


@dataclass(frozen=True)
class Eigenpairs:
    """A solver's answer: rising `values`, unit `vectors` (n, count), and each ‖Mv - λv‖."""

    values: Array
    vectors: Array
    residuals: Array


@dataclass(frozen=True)
class Problem:
    """The `count` smallest eigenpairs of `cost` orthogonal to its trivial vector.

    `closed` lists the rows of each closed group; `start` may hold approximate eigenvectors. A
    long iteration hands `checkpoint` such vectors now and then.
    """

    cost: Cost
    count: int
    closed: list[Array]
    start: Array | None = None
    workers: int = 1
    checkpoint: Callable[[Array], None] = lambda vectors: None

    def reordered(self, order: Array) -> "Problem":
        """The same problem, in which row i is this one's row `order[i]`."""
        inverse = np.empty_like(order)
        inverse[order] = np.arange(len(order))
        start = None if self.start is None else self.start[order]
        closed = [inverse[rows] for rows in self.closed]
        return replace(
            self,
            cost=self.cost.reordered(order, inverse),
            closed=closed,
            start=start,
            checkpoint=lambda vectors: self.checkpoint(vectors[inverse]),
        )

    def pairs_within(self, span: Array) -> Eigenpairs:
        """The best approximations that the columns of `span` allow (Rayleigh-Ritz)."""
        basis = qr(self.cost.deflated(span), mode="economic", overwrite_a=True)[0]
        values, rotation = eigh(self.cost.projected(basis))
        values, vectors = values.clip(min=0), basis @ rotation
        residuals = np.linalg.norm(self.cost @ vectors - vectors * values, axis=0)
        return Eigenpairs(values, vectors, residuals)

    def tolerance(self, values: Array) -> float:
        largest = float(values[self.count - 1])
        return RELATIVE_TOLERANCE * largest + float(_ROUNDING) * self.cost.norm_bound
