"""t-SNE's gradient descent (van der Maaten and Hinton), on affinities that the caller gives."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.map import forces

_MOMENTUM, _LEAST_GAIN, _LONGEST_STEP = 0.8, 0.01, 5.0
# Cells are measured at every step, so a stale tree is still right, and only a little slower.
_STEPS_PER_TREE = 8
# With fewer points for each, threads cost more than they save.
_POINTS_PER_THREAD = 2_000

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Phase:
    """Some `steps`, with the attraction multiplied by `exaggeration`, which gathers clusters.

    The learning rate is n / exaggeration, after Belkina et al.
    """

    steps: int
    exaggeration: float = 1.0


def descend(
    affinities: csr_array, start: Array, phases: Sequence[Phase], workers: int, progress: Progress
) -> Array:
    """Lower KL(P‖Q) from the (n, 2) `start`. `affinities` is P: symmetric, with a sum of 1."""
    points, done, total = start.astype(np.float32, order="C"), 0, sum(p.steps for p in phases)
    n_threads = int(np.clip(len(points) // _POINTS_PER_THREAD, 1, workers))
    with ThreadPoolExecutor(n_threads) as pool:
        gradient_at = Gradient(affinities, n_threads, pool.map if n_threads > 1 else map)
        for phase in phases:
            velocity, gains = np.zeros_like(points), np.ones_like(points)
            rate = len(points) / phase.exaggeration
            for _ in range(phase.steps):
                gradient = gradient_at(points, phase.exaggeration)
                # A coordinate that keeps its direction gains speed (Jacobs's delta-bar-delta).
                gains = np.where(velocity * gradient < 0, gains + 0.2, 0.8 * gains + _LEAST_GAIN)
                velocity = _MOMENTUM * velocity - rate * gains * gradient
                length = np.sqrt(velocity[:, :1] ** 2 + velocity[:, 1:] ** 2)
                velocity *= _LONGEST_STEP / np.maximum(length, _LONGEST_STEP)
                points += velocity
                progress(done := done + 1, total)
    return points


class Gradient:
    """A quarter of KL's gradient: exaggeration · attraction - repulsion / Σ q."""

    def __init__(self, affinities: csr_array, n_parts: int, map_: Callable[..., object]) -> None:
        n = affinities.shape[0]
        indptr, indices = affinities.indptr.astype(np.uint64), affinities.indices.astype(np.uint32)
        self._edges, self._map = (indptr, indices, affinities.data.astype(np.float32)), map_
        self._order, self._calls = np.arange(n, dtype=np.uint32), 0
        self._n_leaves = 1 << ((n - 1) // forces.LEAF_SIZE).bit_length()
        self._rows = np.array_split(np.arange(n), n_parts)
        self._leaves = np.array_split(np.arange(self._n_leaves), n_parts)

    def __call__(self, points: Array, exaggeration: float) -> Array:
        if self._calls % _STEPS_PER_TREE == 0:
            forces.sort_into_leaves(points, self._order, self._n_leaves)
        self._calls += 1
        cells, ordered = forces.measure_cells(points, self._order, self._n_leaves)
        pull, push = np.empty_like(points), np.empty((len(points), 3), np.float32)

        def part(rows: Array, leaves: Array) -> None:
            forces.attract(*self._edges, points, rows, pull)
            forces.repel(cells, ordered, self._order, leaves, push)

        list(self._map(part, self._rows, self._leaves))  # type: ignore[call-overload]
        gradient: Array = exaggeration * pull - push[:, :2] / float(push[:, 2].sum(dtype=float))
        return gradient
