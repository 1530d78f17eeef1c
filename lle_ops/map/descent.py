"""t-SNE's gradient descent (van der Maaten and Hinton), on affinities that the caller gives."""

import time
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from anlle.lle_ops.blocks.compiled import compiled
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.runner import Checkpoints
from anlle.lle_ops.map import forces

_MOMENTUM, _LEAST_GAIN, _LONGEST_STEP = 0.8, 0.01, 5.0
# Cells are measured at every step, so a stale tree is still right, and only a little slower.
_STEPS_PER_TREE = 8
# Among many points, a step hardly changes the repulsion: but for the last steps, two share one.
_MANY_POINTS, _LAST_STEPS = 20_000, 20
# With fewer points for each, threads cost more than they save.
_POINTS_PER_THREAD = 2_000
# A descent saves its state this often, and at its end if it took a quarter as long.
_CHECKPOINT_SECONDS = 20.0

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Phase:
    """Some `steps`, with the attraction multiplied by `exaggeration`, which gathers clusters.

    The learning rate is n / exaggeration, after Belkina et al.
    """

    steps: int
    exaggeration: float = 1.0


@dataclass(frozen=True)
class Descent:
    """Lowers KL(P‖Q) on so many `workers`. With the same `checkpoints`, a killed one resumes."""

    workers: int = 1
    progress: Progress = lambda done, total: None
    checkpoints: Checkpoints = field(default_factory=Checkpoints)

    def __call__(
        self,
        affinities: csr_array,
        start: Array,
        phases: Sequence[Phase],
        moving: Array | None = None,
    ) -> Array:
        """Descend from the (n, 2) `start`. `affinities` is P: symmetric, with a sum of 1.

        If some rows are named as `moving`, all others stay where they are.
        """
        points = start.astype(np.float32, order="C")
        if len(points) < _MANY_POINTS or moving is not None:
            return self._descend(affinities, points, phases, moving)
        # In the order of their places, the rows that act on one another lie together in memory.
        order = np.arange(len(points), dtype=np.uint32)
        forces.sort_into_leaves(points, order, forces.n_leaves_for(len(points)))
        points[order] = self._descend(affinities[order][:, order], points[order], phases, None)
        return points

    def _descend(
        self, affinities: csr_array, points: Array, phases: Sequence[Phase], moving: Array | None
    ) -> Array:
        n, name = len(points), f"descent-{zlib.crc32(points.data):08x}"
        rows = np.arange(n) if moving is None else moving
        n_threads = int(np.clip(len(rows) // _POINTS_PER_THREAD, 1, self.workers))
        velocity, gains, done = np.zeros_like(points), np.ones_like(points), 0
        steps = [(phase, at) for phase in phases for at in range(phase.steps)]
        with ThreadPoolExecutor(n_threads) as pool:
            gradient_at = Gradient(
                affinities, n_threads, pool.map if n_threads > 1 else map, moving
            )
            state = [
                each.view(np.uint32).ravel()
                for each in (points, velocity, gains, gradient_at.order)
            ]
            if (saved := self.checkpoints.load(name)) is not None:
                *parts, (done,) = np.split(saved, np.cumsum([len(each) for each in state]))
                for each, part in zip(state, parts, strict=True):
                    each[:] = part
            started = saved_at = time.monotonic()
            for phase, at in steps[(done := int(done)) :]:
                if at == 0:
                    velocity[:], gains[:] = 0, 1
                gradient = gradient_at(
                    points,
                    phase.exaggeration,
                    resort=done == 0 or (done % _STEPS_PER_TREE == 0 and moving is None),
                    rough=n >= _MANY_POINTS and done % 2 == 1 and done < len(steps) - _LAST_STEPS,
                )
                _step(points, velocity, gains, gradient, n / phase.exaggeration, rows)
                done, now = done + 1, time.monotonic()
                # The next step then builds its own tree, and needs nothing but the saved state.
                is_due = done % _STEPS_PER_TREE == 0 and now - saved_at >= _CHECKPOINT_SECONDS
                is_end = done == len(steps) and now - started >= _CHECKPOINT_SECONDS / 4
                if moving is None and (is_due or is_end):
                    self.checkpoints.save(
                        name, np.concatenate([*state, [done]], dtype=np.uint32, casting="unsafe")
                    )
                    saved_at = now
                self.progress(done, len(steps))
        return points


@compiled()
def _step(
    points: Array, velocity: Array, gains: Array, gradient: Array, rate: float, rows: Array
) -> None:
    for i in rows:
        for axis in range(2):
            # A coordinate that keeps its direction gains speed (Jacobs's delta-bar-delta).
            if velocity[i, axis] * gradient[i, axis] < 0:
                gains[i, axis] += 0.2
            else:
                gains[i, axis] = 0.8 * gains[i, axis] + _LEAST_GAIN
            pace = rate * gains[i, axis] * gradient[i, axis]
            velocity[i, axis] = _MOMENTUM * velocity[i, axis] - pace
        length = np.sqrt(velocity[i, 0] ** 2 + velocity[i, 1] ** 2)
        for axis in range(2):
            velocity[i, axis] *= _LONGEST_STEP / max(length, _LONGEST_STEP)
            points[i, axis] += velocity[i, axis]


class Gradient:
    """A quarter of KL's gradient: exaggeration · attraction - repulsion / Σ q.

    If only some rows are `moving`, it is right for those alone. `order` is that of the tree.
    """

    def __init__(
        self,
        affinities: csr_array,
        n_parts: int,
        map_: Callable[..., object],
        moving: Array | None = None,
    ) -> None:
        n = affinities.shape[0]
        indptr, indices = affinities.indptr.astype(np.uint64), affinities.indices.astype(np.uint32)
        self._edges, self._map = (indptr, indices, affinities.data.astype(np.float32)), map_
        self.order, self._n_leaves = np.arange(n, dtype=np.uint32), forces.n_leaves_for(n)
        self._moving, self._n_parts = moving, n_parts
        self._rows = np.array_split(np.arange(n) if moving is None else moving, n_parts)
        self._leaves = np.arange(self._n_leaves)
        self._pull, self._push = np.zeros((n, 2), np.float32), np.empty((n, 3), np.float32)

    def __call__(
        self, points: Array, exaggeration: float, *, resort: bool = True, rough: bool = False
    ) -> Array:
        """Return the gradient at `points`. If `rough`, reuse the repulsion of the last call."""
        if resort:
            forces.sort_into_leaves(points, self.order, self._n_leaves)
        if not rough:
            self._repulsion = self._repel(points)
        if resort and self._moving is not None:
            # Σ q needs every leaf once. From now on, the terms of those that stay are kept.
            starts = np.arange(self._n_leaves) * len(points) // self._n_leaves
            places = np.flatnonzero(np.isin(self.order, self._moving))
            self._leaves = np.unique(np.searchsorted(starts, places, side="right") - 1)
        self._each(lambda rows: forces.attract(*self._edges, points, rows, self._pull), self._rows)
        gradient: Array = exaggeration * self._pull - self._repulsion
        return gradient

    def _repel(self, points: Array) -> Array:
        tree, push = (
            (*forces.measure_cells(points, self.order, self._n_leaves), self.order),
            self._push,
        )
        parts = np.array_split(self._leaves, self._n_parts)
        self._each(lambda leaves: forces.repel(*tree, leaves, push), parts)
        return push[:, :2] / float(push[:, 2].sum(dtype=float))

    def _each(self, work: Callable[[Array], None], parts: list[Array]) -> None:
        list(self._map(work, parts))  # type: ignore[call-overload]
