"""Spreading a few labels over the graph (linear neighbourhood propagation; Wang and Zhang).

With S = W + Wᵀ, normalised by its degrees on both sides, and Y the labels as one-hot rows:

    (I - αS) F = Y.

A label fades by α at each hop. The fewer samples have one, the farther it must reach, so 1 - α is
the labelled share of the samples.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import dijkstra

from anlle.lle_ops.blocks.rows import Array, slices

# F has a value for each sample and class. Past this many, a sample takes its nearest label instead.
MOST_VALUES = 20_000_000
_FADING = (0.01, 0.5)
_TOLERANCE, _MOST_STEPS, _CLASSES_AT_ONCE = 1e-4, 200, 64
# A belief keeps this many classes.
_KEPT = 8
# What reaches a sample counts against this share of the mean, so a trickle gives a weak belief.
_TRICKLE = 0.01
# The belief in the nearest label. It decides only where the solver's tolerance leaves nothing else.
_NEAREST = 0.05


@dataclass(frozen=True)
class Propagation:
    """`weights` is W: (n, n), non-negative."""

    weights: csr_array

    def beliefs(self, codes: Array, n_classes: int) -> csr_array:
        """(n, n_classes) rows that sum to 1 at most, given each sample's class or -1.

        A labelled sample believes its label. One that no label reaches believes nothing.
        """
        labelled, shape = np.flatnonzero(codes >= 0), (len(codes), n_classes)
        given = csr_array((np.ones(len(labelled)), (labelled, codes[labelled])), shape=shape)
        if len(labelled) in (0, len(codes)):
            return given
        beliefs = given + _NEAREST * self._nearest_labels(codes, n_classes)
        if len(codes) * n_classes <= MOST_VALUES:
            beliefs += (1 - _NEAREST) * _largest(self._spread(given) * (codes < 0)[:, None])
        return csr_array(beliefs)

    @cached_property
    def _normalised(self) -> csr_array:
        both_ways = self.weights + self.weights.T
        unit = diags_array(both_ways.sum(axis=1).clip(min=1e-30) ** -0.5)
        return csr_array(unit @ both_ways @ unit, dtype=np.float32)

    def _spread(self, given: csr_array) -> Array:
        counts, spread = given.sum(axis=0), np.empty(given.shape, np.float32)
        alpha = 1 - float(np.clip(counts.sum() / len(spread), *_FADING))
        for part in slices(len(counts), _CLASSES_AT_ONCE):
            targets = given[:, part].toarray().astype(np.float32)
            spread[:, part] = _conjugate_gradients(self._normalised, alpha, targets).clip(min=0)
        # Left as it is, the class with most labels floods the graph; made equal, small classes do.
        spread *= np.sqrt(counts) / spread.sum(axis=0, dtype=float).clip(min=1e-30)
        reached = spread.sum(axis=1, keepdims=True)
        spread /= reached + _TRICKLE * reached.mean()
        return spread

    def _nearest_labels(self, codes: Array, n_classes: int) -> csr_array:
        """For each unlabelled sample, the label at the end of the shortest path, one-hot."""
        lengths = self._normalised.astype(float)
        lengths.data = 1 - np.log(lengths.data.clip(1e-30, 1))
        sources = np.flatnonzero(codes >= 0)
        nearest = dijkstra(lengths, indices=sources, min_only=True, return_predecessors=True)[2]
        rows = np.flatnonzero((codes < 0) & (nearest >= 0))
        entries = np.ones(len(rows)), (rows, codes[nearest[rows]])
        return csr_array(entries, shape=(len(codes), n_classes))


def _conjugate_gradients(normalised: csr_array, alpha: float, targets: Array) -> Array:
    """Solve (I - αS) F = `targets` for all columns at once, which SciPy's `cg` cannot."""

    def dots(a: Array, b: Array) -> Array:
        return np.asarray(np.einsum("ij,ij->j", a, b).clip(min=1e-30))

    solution, residual, direction = np.zeros_like(targets), targets.copy(), targets.copy()
    squared = first = dots(residual, residual)
    for _ in range(_MOST_STEPS):
        image = direction - alpha * (normalised @ direction)
        step = squared / dots(direction, image)
        solution += step * direction
        residual -= step * image
        before, squared = squared, dots(residual, residual)
        if (squared <= _TOLERANCE**2 * first.clip(min=1)).all():
            break
        direction = residual + squared / before * direction
    return solution


def _largest(values: Array) -> csr_array:
    """`values`, with only the largest few of each row."""
    if values.shape[1] > _KEPT:
        values[values < np.partition(values, -_KEPT, axis=1)[:, [-_KEPT]]] = 0
    return csr_array(values)
