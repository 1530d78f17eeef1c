"""Block iteration with a polynomial filter (LOBPCG): no factorisation, so no fill-in.

Each step looks for the best vectors within the present ones, their last change, and their filtered
residuals. Converged vectors stay in the search space, but cost no more filtering.
"""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from math import inf

import numpy as np
from scipy.linalg import eigh

from anlle.lle_ops.blocks.rows import Array, slices
from anlle.lle_ops.blocks.runner import single_threaded_blas
from anlle.lle_ops.eigen import kernels
from anlle.lle_ops.eigen.bands import Bands
from anlle.lle_ops.eigen.cost import Cost
from anlle.lle_ops.eigen.kernels import LANES
from anlle.lle_ops.eigen.polynomial import Filter
from anlle.lle_ops.eigen.problem import Problem, RouteFailed

logger = logging.getLogger(__name__)

# Spare vectors widen the gap that sets the pace for the last wanted one.
_SPARE = 10
# A spare vector is filtered in place of a wanted one whose residual is this many times smaller.
_SPARE_DISCOUNT = 10
_STEPS = 200
# A start may hold true eigenvectors that are not the smallest. The spare ones get time to show it.
_FEWEST_STEPS = 7
# Without a tenfold gain in this many steps, the filter does not suit the matrix.
_PATIENCE = 15
# Nor may the residuals fail to halve in this many, before the filter is calibrated again.
_STALL = 4
# It is first calibrated when a step lowers the eigenvalues by less than this factor.
_SETTLED = 2.5
_FIRST_EIGENVALUE = 1e-3
_DEPENDENT = 1e-12
_TILE_ROWS = 1024
_CHECKPOINT_SECONDS = 30.0


def solve(problem: Problem, make_filter: Callable[[Cost, Bands], Filter], products: float) -> Array:
    """Return vectors that span the smallest eigenvectors, found by filtered iteration.

    The iteration gives up once it has spent `products` sparse products on each vector.
    """
    with single_threaded_blas(), ThreadPoolExecutor(problem.workers) as pool:
        bands = Bands(problem.cost.entries, pool, problem.workers)
        return _Iteration(problem, make_filter(problem.cost, bands), pool, bands).run(products)


class _Iteration:
    """The state of the iterative eigensolver.

    The search `space` has the parts vectors, changes and filtered residuals. `images` are their
    products with the cost's entries.
    """

    def __init__(
        self, problem: Problem, filter_: Filter, pool: ThreadPoolExecutor, bands: Bands
    ) -> None:
        self.problem, self.filter, self.pool, self.bands = problem, filter_, pool, bands
        self.block = problem.count + max(_SPARE, problem.count // 4)
        self.most_active = -(-problem.count // LANES) * LANES
        self.tiles = list(slices(problem.cost.size, _TILE_ROWS))
        self.chain = list(map(kernels.parts, problem.cost.chain))
        self.space = self._start()
        self.images = [self._times(self.chain[0], part) for part in self.space]

    def run(self, most_products: float) -> Array:
        count, spent, history, worst = self.problem.count, 0, [], []
        saved_at, last_scale, calibrated = time.monotonic(), inf, inf
        for step in range(_STEPS):
            values, combination = self._rayleigh_ritz()
            vectors = self._advance(combination)
            if step == 0:  # What the start gave is no change.
                del self.space[1:], self.images[1:]
            residuals = self._residuals(values)
            norms = np.sqrt(np.einsum("ij,ij->j", residuals, residuals))
            # Half the tolerance, since the caller's own Rayleigh-Ritz step may move a residual.
            excess = norms / (self.problem.tolerance(values) / 2)
            history.append(excess[:count].max())
            logger.info("Eigensolver: step %d, residual %.1e of the tolerance", step, history[-1])
            if history[-1] <= 1 and (step >= _FEWEST_STEPS or excess.max() <= 1):
                return vectors[:, :count]
            if time.monotonic() - saved_at >= _CHECKPOINT_SECONDS:
                self.problem.checkpoint(vectors[:, :count])
                saved_at = time.monotonic()
            if step > 2 * _PATIENCE and min(history[-_PATIENCE:]) > min(history[:-_PATIENCE]) / 10:
                raise RouteFailed("it stopped making progress")
            # The first wanted eigenvalues may be a null space, which says nothing of the rest.
            scale = max(values[count - 1], values[-1] / 4)
            worst.append(norms[:count].max())
            has_stalled = len(worst) > _STALL and worst[-1] > worst[-_STALL] / 2
            has_settled = last_scale / _SETTLED < scale < calibrated / _SETTLED
            if has_stalled or has_settled:
                # By stages, so that a filter is paid for before a far longer one is tried.
                calibrated = scale if calibrated == inf else max(scale, calibrated / 100)
                self.filter.calibrate(vectors, calibrated)
                worst.clear()
            last_scale = scale
            spent += self.filter.products(scale)
            if spent > most_products:
                raise RouteFailed("the eigenvalues are too small for it")
            urgency = np.where(np.arange(self.block) < count, excess, excess / _SPARE_DISCOUNT)
            active = np.argsort(-urgency)[: self.most_active]
            active = active[excess[active] > 1]
            self._extend(residuals, active, scale)
            del residuals
        raise RouteFailed(f"it did not converge in {_STEPS} steps")

    def _start(self) -> list[Array]:
        """Return the first search space: a block of filtered noise, and any vectors given."""
        cost, given = self.problem.cost, self.problem.start
        noise = np.random.default_rng(0).standard_normal((cost.size, self.block), np.float32)
        parts = [self._filtered(noise, np.arange(self.block), _FIRST_EIGENVALUE)]
        if given is not None:
            parts.append(np.ascontiguousarray(cost.deflated(given[:, : self.block])))
        return parts

    def _rayleigh_ritz(self) -> tuple[Array, Array]:
        """The lowest Ritz values, and the combinations of the space that are their vectors."""

        def products(tile: slice) -> Array:
            space, image = _side_by_side(self.space, tile), _side_by_side(self.images, tile)
            return np.stack([space.T @ space, (image if len(self.chain) == 2 else space).T @ image])

        gram, energy = reduce(np.add, self.pool.map(products, self.tiles))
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

    def _advance(self, combination: Array) -> Array:
        """Return the new vectors that `combination` makes of the search space.

        The space shrinks to those vectors, and what the other parts added to them.
        """
        (vectors, *others), images = self.space, self.images[1:]
        own, foreign = combination[: self.block], combination[self.block :]
        changes = [np.empty_like(vectors) for _ in range(2 if others else 0)]

        def combine(tile: slice) -> None:
            vectors[tile] = vectors[tile] @ own
            for parts, out in zip((others, images), changes, strict=False):
                np.matmul(_side_by_side(parts, tile), foreign, out=out[tile])
            if others:
                vectors[tile] += changes[0][tile]

        self._on_tiles(combine)
        # The vectors' images are made anew, so that no rounding builds up in the residuals.
        self.space, self.images = [vectors, *changes[:1]], changes[1:]
        self.images.insert(0, self._times(self.chain[0], vectors))
        return vectors

    def _residuals(self, values: Array) -> Array:
        vectors, image = self.space[0], self.images[0]
        residuals = self._times(self.chain[1], image) if len(self.chain) == 2 else image.copy()

        def subtract(tile: slice) -> None:
            residuals[tile] -= vectors[tile] * values

        self._on_tiles(subtract)
        return residuals

    def _extend(self, residuals: Array, active: Array, scale: float) -> None:
        """Keep the changes of the `active` vectors, and add their filtered residuals."""
        for parts in (self.space, self.images):
            parts[1:] = [changes.take(active, axis=1) for changes in parts[1:]]
        self.space.append(self._filtered(residuals, active, scale))
        self.images.append(self._times(self.chain[0], self.space[-1]))

    def _filtered(self, source: Array, columns: Array, scale: float) -> Array:
        parts = [
            self.filter.apply(source.take(columns[part], axis=1), scale)
            for part in slices(len(columns), LANES)
        ]
        return self.problem.cost.deflated(np.hstack(parts))

    def _times(self, matrix: kernels.Csr, vectors: Array) -> Array:
        product = np.empty_like(vectors)
        self.bands.each(kernels.multiply, matrix, vectors, product)
        return product

    def _on_tiles(self, work: Callable[[slice], None]) -> None:
        list(self.pool.map(work, self.tiles))


def _side_by_side(parts: list[Array], tile: slice) -> Array:
    return np.hstack([part[tile] for part in parts])
