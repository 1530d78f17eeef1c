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
# Among many points, a step hardly changes the repulsion: but for the last steps, two share one.
_MANY_POINTS, _LAST_STEPS = 20_000, 100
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
                rough = len(points) >= _MANY_POINTS and done % 2 == 1 and done < total - _LAST_STEPS
                gradient = gradient_at(points, phase.exaggeration, rough=rough)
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

    def __call__(self, points: Array, exaggeration: float, *, rough: bool = False) -> Array:
        """Return the gradient at `points`. If `rough`, reuse the repulsion of the last call."""
        if self._calls % _STEPS_PER_TREE == 0:
            forces.sort_into_leaves(points, self._order, self._n_leaves)
        if not rough:
            self._repulsion = self._repel(points)
        self._calls += 1
        pull = np.empty_like(points)
        self._each(lambda rows: forces.attract(*self._edges, points, rows, pull), self._rows)
        gradient: Array = exaggeration * pull - self._repulsion
        return gradient

    def _repel(self, points: Array) -> Array:
        tree = (*forces.measure_cells(points, self._order, self._n_leaves), self._order)
        push = np.empty((len(points), 3), np.float32)
        self._each(lambda leaves: forces.repel(*tree, leaves, push), self._leaves)
        return push[:, :2] / float(push[:, 2].sum(dtype=float))

    def _each(self, work: Callable[[Array], None], parts: list[Array]) -> None:
        list(self._map(work, parts))  # type: ignore[call-overload]
