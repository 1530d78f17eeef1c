"""Cam-weighted distances (after Zhou and Chen): a sample reaches farther where its nearest lie."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, gather, gather_size, slices
from anlle.lle_ops.blocks.runner import Runner, joined
from anlle.lle_ops.rules.base import Choice
from anlle.lle_ops.rules.knn import Knn
from anlle.lle_ops.search.candidates import Candidates
from anlle.lle_ops.search.exact import squared_distances
from anlle.lle_ops.search.intrinsic_dimension import intrinsic_dimension

AROUND, MOST_SKEW = 12, 0.1
_SPARE_CANDIDATES = 20
_BATCH_VALUES = 1 << 19
# The columns of `traits`: L, r / ‖G‖ and the mean of d², and then the nearest themselves.
_SCALE, _SKEW, _MEAN_SQUARE, _NEAREST = range(4)


@dataclass(frozen=True)
class Cam(Knn):
    """Of the `pool` nearest x₀, keep the `k` with the least ‖x - x₀‖ / (L·(1 + r·cos θ)).

    L is the mean distance from x₀ to its 12 nearest, G the mean of their offsets, and θ the angle
    between G and x - x₀. In m dimensions the skew r is m·‖G‖ / L, up to a tenth.
    """

    pool: int = 32

    keeps_the_nearest: ClassVar[bool] = False

    @property
    def width(self) -> int:
        return self.pool

    def tuned(self, n_samples: int, dimension: Callable[[], float]) -> Self:
        rule = super().tuned(n_samples, dimension)
        return replace(rule, pool=min(self.k + _SPARE_CANDIDATES, n_samples - 1))

    def surveyed(self, candidates: Candidates, points: Rows, runner: Runner) -> Self:
        distances, nearest = candidates.distances[:, :AROUND], candidates.columns[:, :AROUND]
        job = partial(_lopsidedness, points, runner.budget.job_memory)
        spans = runner.budget.spans(len(nearest), 4 * points.shape[1] * points.dtype.itemsize)
        length = joined(runner.run([partial(job, span, nearest[span]) for span in spans]), "length")
        scale = distances.mean(axis=1).clip(min=1e-300)
        skew = np.minimum(
            intrinsic_dimension(candidates) / scale, MOST_SKEW / length.clip(min=1e-300)
        )
        mean_square = np.mean(distances**2, axis=1)
        return replace(self, traits=np.column_stack([scale, skew, mean_square, nearest]))

    def choose_for(
        self, queries: Rows, candidates: Candidates, points: Rows, memory: int
    ) -> Choice:
        """Choose each query's k nearest candidates by the cam-weighted distance.

        The vector G is never formed, as 2 (x - x₀)·G = ‖x - x₀‖² + mean(‖x_j - x₀‖² - ‖x - x_j‖²).
        """
        assert self.traits is not None
        distances, cam = candidates.distances, np.empty(candidates.distances.shape)
        for part in slices(len(cam), _BATCH_VALUES // (AROUND * self.pool)):
            own, traits = distances[part], self.traits[candidates.columns[part]]
            around = traits[..., _NEAREST:].astype(np.int32)
            onward = squared_distances(queries[part], points, around.reshape(len(own), -1), memory)
            along = (own**2 + traits[..., _MEAN_SQUARE] - onward.reshape(around.shape).mean(2)) / 2
            tilt = (traits[..., _SKEW] * along / own.clip(min=1e-300)).clip(-MOST_SKEW, MOST_SKEW)
            cam[part] = own / (traits[..., _SCALE] * (1 + tilt))
        keep = np.zeros(cam.shape, dtype=bool)
        np.put_along_axis(keep, np.argsort(cam, axis=1, kind="stable")[:, : self.k], True, axis=1)
        return Choice(keep, np.max(distances, axis=1, where=keep, initial=0))


def _lopsidedness(points: Rows, memory: int, span: slice, nearest: Array) -> dict[str, Array]:
    """Return ‖G‖, the distance from each sample to the mean of its `nearest`."""
    block, length = points[span], np.empty(len(nearest))
    for part in slices(len(block), gather_size(points, AROUND, memory)):
        held, positions = gather(points, nearest[part])
        for batch in slices(len(positions), _BATCH_VALUES // (AROUND * points.shape[1])):
            centre = held[positions[batch]].mean(axis=1, dtype=np.float64)
            length[part][batch] = np.linalg.norm(centre - block[part][batch], axis=1)
    return {"length": length}
