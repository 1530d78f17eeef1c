"""Block iteration with a polynomial filter (LOBPCG): no factorisation, so no fill-in.

Each step looks for the best vectors within the present ones, their last change, and their filtered
residuals. Converged vectors stay in the search space, but cost no more filtering.
"""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.linalg import eigh

from anlle.lle_ops.blocks.rows import Array, slices
from anlle.lle_ops.blocks.runner import single_threaded_blas
from anlle.lle_ops.eigen.cost import Cost
from anlle.lle_ops.eigen.kernels import LANES
from anlle.lle_ops.eigen.polynomial import Filter
from anlle.lle_ops.eigen.problem import Problem, RouteFailed

logger = logging.getLogger(__name__)

# Spare vectors widen the gap that sets the pace for the last wanted one.
_SPARE = 10
_STEPS = 200
# Without a tenfold gain in this many steps, the filter does not suit the matrix.
_PATIENCE = 15
# Nor may the residuals fail to halve in this many, before the filter is looked into.
_STALL = 4
_FIRST_EIGENVALUE = 1e-3
_DEPENDENT = 1e-12
_BAND_ROWS = 4096
_CHECKPOINT_SECONDS = 30.0


def solve(problem: Problem, make_filter: Callable[[Cost], Filter], products: float) -> Array:
    """Give up rather than spend more than `products` sparse products on each vector."""
    with single_threaded_blas(), ThreadPoolExecutor(problem.workers) as pool:
        return _Iteration(problem, make_filter(problem.cost), pool).run(products)


class _Iteration:
    """The state of the iterative eigensolver.

    The search space is `[vectors | changes | filtered residuals]`, side by side in one array.
    """

    def __init__(self, problem: Problem, filter_: Filter, pool: ThreadPoolExecutor) -> None:
        self.problem, self.filter, self.pool = problem, filter_, pool
        n = problem.cost.size
        self.block = problem.count + max(_SPARE, problem.count // 4)
        self.most_active = -(-problem.count // LANES) * LANES
        self.bands = list(slices(n, _BAND_ROWS))
        self.chain = [{band.start: m[band] for band in self.bands} for m in problem.cost.chain]

    def run(self, most_products: float) -> Array:
        count, block = self.problem.count, self.block
        space, spent, history, worst = self._start(), 0, [], []
        saved_at = time.monotonic()
        for step in range(_STEPS):
            values, combination = self._rayleigh_ritz(space)
            vectors, residuals = self._vectors_and_residuals(space, combination, values)
            norms = np.sqrt(np.einsum("ij,ij->j", residuals, residuals))
            # Half the tolerance, since the caller's own Rayleigh-Ritz step may move a residual.
            excess = norms / (self.problem.tolerance(values) / 2)
            history.append(excess[:count].max())
            logger.info("Eigensolver: step %d, residual %.1e of the tolerance", step, history[-1])
            if history[-1] <= 1:
                return vectors[:, :count]
            if time.monotonic() - saved_at >= _CHECKPOINT_SECONDS:
                self.problem.checkpoint(vectors[:, :count])
                saved_at = time.monotonic()
            if step > 2 * _PATIENCE and min(history[-_PATIENCE:]) > min(history[:-_PATIENCE]) / 10:
                raise RouteFailed("it stopped making progress")
            # The first wanted eigenvalues may be a null space, which says nothing of the rest.
            scale = max(values[count - 1], values[-1] / 4)
            worst.append(norms[:count].max())
            if len(worst) > _STALL and worst[-1] > worst[-_STALL] / 2:
                self.filter.mend(scale)
                worst.clear()
                logger.info("Eigensolver: checked the filter for unruly directions")
            spent += self.filter.products(scale)
            if spent > most_products:
                raise RouteFailed("the eigenvalues are too small for it")
            active = np.flatnonzero(excess > 1)[: self.most_active]
            changes = combination[block:, active] if step else np.empty((0, 0))
            space = self._next_space(space, vectors, changes, residuals, active, scale)
        raise RouteFailed(f"it did not converge in {_STEPS} steps")

    def _start(self) -> Array:
        n, given = self.problem.cost.size, self.problem.start
        noise = np.random.default_rng(0).standard_normal((n, self.block), np.float32)
        space = np.empty((n, self.block))
        self._filter_into(space, noise, np.arange(self.block), _FIRST_EIGENVALUE)
        if given is not None:
            # A trace of noise keeps the columns independent, whatever was given.
            space /= np.linalg.norm(space, axis=0)
            width = min(given.shape[1], self.block)
            space[:, :width] = (
                self.problem.cost.deflated(given[:, :width]) + 1e-4 * space[:, :width]
            )
        return space

    def _rayleigh_ritz(self, space: Array) -> tuple[Array, Array]:
        """The lowest Ritz values, and the combinations of `space` that are their vectors."""

        def products(band: slice) -> Array:
            image = self.chain[0][band.start] @ space
            other_half = image if len(self.chain) == 2 else space[band]
            return np.stack([space[band].T @ space[band], other_half.T @ image])

        gram, energy = np.sum(list(self.pool.map(products, self.bands)), axis=0)
        if not np.isfinite(energy).all():
            raise RouteFailed("its filter diverged")
        unit = 1 / np.sqrt(np.diag(gram).clip(min=1e-300))
        lengths, directions = eigh(gram * unit * unit[:, None])
        independent = lengths > _DEPENDENT * lengths[-1]
        if independent.sum() < self.block:
            raise RouteFailed("its vectors became dependent")
        basis = unit[:, None] * directions[:, independent] / np.sqrt(lengths[independent])
        values, rotation = eigh(basis.T @ energy @ basis, subset_by_index=(0, self.block - 1))
        return values.clip(min=0), basis @ rotation

    def _vectors_and_residuals(
        self, space: Array, combination: Array, values: Array
    ) -> tuple[Array, Array]:
        vectors, residuals = (np.empty((len(space), self.block)) for _ in range(2))
        *first, last = self.chain
        image = np.empty_like(vectors) if first else vectors

        def combine(band: slice) -> None:
            np.matmul(space[band], combination, out=vectors[band])

        def forward(band: slice) -> None:
            image[band] = first[0][band.start] @ vectors

        def back(band: slice) -> None:
            residuals[band] = last[band.start] @ image - vectors[band] * values

        for work in (combine, forward, back) if first else (combine, back):
            list(self.pool.map(work, self.bands))
        return vectors, residuals

    def _next_space(
        self,
        space: Array,
        vectors: Array,
        changes: Array,
        residuals: Array,
        active: Array,
        scale: float,
    ) -> Array:
        block, kept = self.block, self.block + changes.shape[1]
        following = np.empty((len(space), kept + len(active)))

        def fill(band: slice) -> None:
            following[band, :block] = vectors[band]
            following[band, block:kept] = space[band, block:] @ changes

        list(self.pool.map(fill, self.bands))
        self._filter_into(following[:, kept:], residuals, active, scale)
        return following

    def _filter_into(self, out: Array, source: Array, columns: Array, scale: float) -> None:
        def work(part: slice) -> None:
            filtered = self.filter.apply(source.take(columns[part], axis=1), scale)
            out[:, part] = self.problem.cost.deflated(filtered)

        list(self.pool.map(work, slices(len(columns), LANES)))
