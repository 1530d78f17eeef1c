"""Enhanced supervised LLE (after Zhang): near samples of a class count as nearer still."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.lle_ops.blocks.runner import Runner, joined
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.rules.base import Admission, Stretch
from anlle.lle_ops.rules.knn import Knn
from anlle.lle_ops.search.candidates import Candidates
from anlle.lle_ops.wording import counted

# Up to 0.65, another class never counts as nearer than one's own would at the same distance.
ALPHA = 0.3


@dataclass(frozen=True)
class EnhancedSupervised(Knn):
    """Keep the `k` nearest by √(1 - exp(-d²/β)) within a class, and √(exp(d²/β)) - α across.

    β is the mean of d² over all pairs. Samples without a label are placed, by plain distances.
    """

    turns_away: ClassVar[str] = "unlabelled"

    def admit(
        self, points: Rows, nearest: Callable[[int], Candidates], classes: Array, runner: Runner
    ) -> Admission:
        n_labelled, n_classes = (classes >= 0).sum(), len(np.unique(classes[classes >= 0]))
        if n_classes < 2 or n_labelled <= self.k:
            raise InputError(
                f"The 'enhanced-supervised' rule fits the labelled samples, and needs two classes "
                f"and more than {self.k} of them, but "
                f"{counted(n_labelled, 'sample has', 'samples have')} "
                f"{counted(n_classes, 'label')}. Give more labels, or use the 'adaptive' rule."
            )
        if n_classes == n_labelled:
            raise InputError(
                "The 'enhanced-supervised' rule needs classes, but no two samples share a label. "
                "Group a quantity into classes, or use the 'adaptive' rule."
            )
        return Admission(classes >= 0)

    def across_classes(self, points: Rows, runner: Runner) -> Stretch:
        return partial(_as_within_a_class, _mean_squared_distance(points, runner), points.shape[0])


def _as_within_a_class(beta: float, n: int, distances: Array) -> Array:
    """Turn distances across classes into the distances within a class that count the same.

    Within a class, the rule's dissimilarity stays below 1. Pairs with a larger one keep their
    order, beyond the largest distance that β allows.
    """
    across = np.exp(np.minimum(distances**2 / beta, 2) / 2) - ALPHA
    squared = -beta * np.log1p(-np.square(across), where=across < 1, out=np.zeros_like(across))
    beyond = np.sqrt(beta * (n + 40)) + distances
    return np.asarray(np.where(across < 1, np.sqrt(squared), beyond))


def _mean_squared_distance(points: Rows, runner: Runner) -> float:
    """Twice the total variance. Sums are taken around one sample, so that no offset cancels."""
    n, origin = points.shape[0], points[:1].astype(np.float64)
    spans = runner.budget.spans(n, 32 * points.shape[1], most=4096)
    blocks = runner.run([partial(_sums, points, origin, span) for span in spans])
    total, squares = (joined(blocks, name).sum(axis=0) for name in ("total", "squares"))
    return float(2 * (squares - total @ total / n) / (n - 1))


def _sums(points: Rows, origin: Array, span: slice) -> dict[str, Array]:
    offsets = points[span] - origin
    return {"total": offsets.sum(axis=0)[None], "squares": np.array([np.vdot(offsets, offsets)])}
