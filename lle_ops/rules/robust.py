"""Robust LLE (after Chang and Yeung): fit the samples that lie on their neighbours' planes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, gather, gather_size, slices
from anlle.lle_ops.blocks.runner import Runner, joined
from anlle.lle_ops.blocks.samples import FEWEST_SAMPLES
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.rules.adaptive import Adaptive
from anlle.lle_ops.rules.base import Admission
from anlle.lle_ops.search.candidates import Candidates
from anlle.lle_ops.search.intrinsic_dimension import intrinsic_dimension

PATCH, ROUNDS, RELIABLE = 15, 10, 0.5
# A patch is a cloud if its points lie this share of their spread off its plane, and most do not.
_THICK = 0.27
# A sample lies on a surface if its patch is this thin, and it is no higher than this above it.
_THIN, _HIGH = 0.1, 0.2
_MEASURES = ("weights", "thickness", "height")
# A plane of more dimensions would pass through any member of a patch that it was asked to.
_MOST_DIMENSIONS = 5
# A distance from the plane below this share of the patch's size is rounding.
_ON_THE_PLANE = 1e-6
_LEAST_SHARE = 0.2
# A surface's. A wider pool costs images a second, slower search.
_WIDEST_POOL = 48
_BATCH_VALUES = 1 << 19
# NumPy frees the GIL only for a large stack of matrices.
_PLANES_AT_ONCE = 1024


@dataclass(frozen=True)
class Robust(Adaptive):
    """The default rule, on the samples whose reliability is at least a half.

    Each sample's 15 nearest form its patch. A plane is fitted to it by weighted PCA, each member's
    weight is set to min(1, c / e), for e its squared distance from the plane and c half the mean of
    e, and that is repeated. A sample's reliability is the sum of its weights in all patches.

    Strays vouch for one another, so the sum is taken a second time, without the patches of
    unreliable samples and without those that are clouds. A sample at an edge is in few patches, so
    one that lies on the plane of its own gets at least a half for that.
    """

    turns_away: ClassVar[str] = "unreliable"
    spare: ClassVar[int] = 24

    def tuned(self, n_samples: int, dimension: Callable[[], float]) -> Self:
        rule = super().tuned(n_samples, dimension)
        return replace(rule, pool=min(rule.pool, max(_WIDEST_POOL, self.fewest)))

    def admit(
        self, points: Rows, nearest: Callable[[int], Candidates], classes: Array, runner: Runner
    ) -> Admission:
        n, n_features = points.shape
        patches = nearest(size := min(PATCH, n - 1))
        most = min(_MOST_DIMENSIONS, n_features, size // 3)
        dimension = min(round(intrinsic_dimension(patches)), most)
        job = partial(_weigh, points, dimension, runner.budget.job_memory)
        spans = runner.budget.spans(n, 64 * size)
        rows = np.column_stack([np.arange(n, dtype=np.int32), patches.columns])
        blocks = runner.run([partial(job, rows[span]) for span in spans])
        weights, thickness, height = (joined(blocks, name) for name in _MEASURES)
        is_cloud = thickness > max(_THICK, 2 * np.median(thickness))
        has_say = ~is_cloud & (_summed(patches, weights) >= RELIABLE)
        vouched_for = _summed(patches, weights * has_say[:, None])
        lies_flat = np.where(thickness <= _THIN, 1 - height / (2 * _HIGH), 0)
        reliability = np.maximum(vouched_for, lies_flat)
        is_reliable = reliability >= RELIABLE
        if is_reliable.sum() < max(_LEAST_SHARE * n, FEWEST_SAMPLES):
            raise InputError(
                f"The 'robust' rule finds only {is_reliable.sum():,} of {n:,} samples reliable: "
                "the data lies on no surface that the others could stray from. Use the 'adaptive' "
                "rule, or features of fewer dimensions."
            )
        return Admission(is_reliable, reliability)


def _summed(patches: Candidates, weights: Array) -> Array:
    """Each sample's weights in all patches, at a mean of 1."""
    sums = np.bincount(patches.columns.ravel(), weights.ravel(), len(weights))
    return np.asarray(sums / (sums.mean() or 1))


def _weigh(points: Rows, dimension: int, memory: int, rows: Array) -> dict[str, Array]:
    """Fit a plane to each patch, and return what `_fit_planes` measures, by name.

    Each of `rows` lists a sample, and then the members of its patch.
    """
    size, measured = rows.shape[1], []
    for part in slices(len(rows), min(gather_size(points, size, memory), _PLANES_AT_ONCE)):
        held, positions = gather(points, rows[part])
        batches = slices(len(positions), _BATCH_VALUES // (size * points.shape[1]))
        compact = np.concatenate([_compact(held[positions[batch]]) for batch in batches])
        measured.append(_fit_planes(compact[:, 0], compact[:, 1:], dimension))
    return dict(zip(_MEASURES, map(np.concatenate, zip(*measured, strict=True)), strict=True))


def _compact(members: Array) -> Array:
    """The patches (n, size, n_features) at size one, and in no more dimensions than they span."""
    offsets = members.astype(np.float64)
    offsets -= offsets[:, :1].copy()
    offsets /= np.abs(offsets).max(axis=(1, 2), keepdims=True).clip(min=1e-300)
    if offsets.shape[2] <= offsets.shape[1]:
        return offsets
    values, vectors = np.linalg.eigh(offsets @ offsets.mT)
    return np.asarray(vectors * np.sqrt(values.clip(min=0))[:, None])


def _fit_planes(samples: Array, members: Array, dimension: int) -> tuple[Array, Array, Array]:
    """The members' weights, the patch's thickness, and the sample's height above the last plane.

    The last two are shares of the patch's spread. Thickness is measured before any weighting.
    """
    weights, rest = np.full(members.shape[:2], 1 / members.shape[1]), members.shape[2] - dimension
    for number in range(ROUNDS):
        centre = np.vecmat(weights, members)
        centred = members - centre[:, None]
        variances, axes = np.linalg.eigh(centred.mT @ (weights[..., None] * centred))
        if number == 0:
            spread = np.sqrt(variances.sum(axis=1).clip(min=1e-300))
            thickness = np.sqrt(variances[:, :rest].sum(axis=1).clip(min=0)) / spread
        errors = np.square(centred @ axes[..., :rest]).sum(axis=2).clip(min=_ON_THE_PLANE**2)
        weights = np.minimum(1, errors.mean(axis=1, keepdims=True) / 2 / errors)
        weights /= weights.sum(axis=1, keepdims=True)
    height = np.linalg.norm(np.vecmat(samples - centre, axes[..., :rest]), axis=1)
    return weights, thickness, height / spread
