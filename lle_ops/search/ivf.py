"""An inverted file over the points' leading principal axes.

Space is cut into k-means cells, and a query is compared with the points of its nearest few:
one matrix product serves all queries of a cell. A point takes 2 bytes for each axis and 4 for its
cell. The index is kept as the runner's blocks, of which a job loads as many as fit its memory.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.sparse import csr_array

from anlle.lle_ops.blocks.compiled import compiled
from anlle.lle_ops.blocks.rows import Array, Rows, members, slices
from anlle.lle_ops.blocks.runner import Block, Runner
from anlle.lle_ops.pca import leading_subspace
from anlle.lle_ops.search.kernels import replace_largest
from anlle.lle_ops.search.tiles import Frame, Shortlist, shortlist_of

_AXIS_SAMPLE = 8192
_POWER_STEPS = 3
_LLOYD_STEPS = 8
_SAMPLES_PER_CELL = 32
_BATCH_VALUES = 1 << 20
_QUERIES_AT_ONCE, _MEMBERS_AT_ONCE = 256, 2048
# Within the range of float16. Only outliers reach it, and distances are measured again anyway.
_LIMIT = 60_000


@dataclass(frozen=True)
class Index:
    """An inverted-file index: the points' compressed codes, grouped by cell.

    `model` has the frame, axes and cell centres; each of `parts` a run of points' codes.
    """

    model: Block
    parts: list[Block]

    @classmethod
    def build(cls, points: Rows, n_axes: int, runner: Runner) -> Self:
        (model,) = runner.run([partial(_train, points, n_axes)])
        spans = runner.budget.spans(points.shape[0], 32 * n_axes)
        return cls(model, runner.run([partial(_encode, points, model, span) for span in spans]))

    @property
    def n_cells(self) -> int:
        return self.model["centres"].shape[0]

    def cells(self) -> Array:
        """Each point's cell."""
        return np.concatenate([part["cells"][:] for part in self.parts])

    def nearest_cells(self, points: Rows, rows: Array, count: int) -> Array:
        return _nearest(_reduce(points, rows, self.model), self.model["centres"][:], count)

    def shortlist(self, points: Rows, rows: Array, probes: int, length: int, memory: int) -> Array:
        """(len(rows), length) points from each row's `probes` cells, nearest first, then -1."""
        queries, centres = _reduce(points, rows, self.model), self.model["centres"][:]
        probed = _nearest(queries, centres, probes)
        found = Shortlist.empty(len(rows), length, np.float32)
        # Each query's own cell comes first, so that few points of the others enter its list.
        for cells in (probed[:, :1], probed[:, 1:]):
            asking = members(cells.ravel())
            for cell, codes, numbers in self._members(np.unique(cells), memory // 4):
                at, inside = asking[cell] // cells.shape[1], codes - centres[cell]
                _merge_cell(
                    queries, at, centres[cell], inside, numbers, found.bounds, found.indices
                )
        return found.nearest_first()

    def _members(self, wanted: Array, memory: int) -> Iterator[tuple[int, Array, Array]]:
        """Yield each `wanted` cell with its points' codes and numbers, a large one in pieces."""
        held: list[tuple[Array, Array, Array]] = []
        start = 0
        for part in self.parts:
            cells = part["cells"][:]
            kept = np.flatnonzero(np.isin(cells, wanted))
            held.append((cells[kept], part["codes"][:][kept], (kept + start).astype(np.int32)))
            start += len(cells)
            if part is self.parts[-1] or sum(each[1].nbytes for each in held) > memory:
                cells, codes, numbers = map(np.concatenate, zip(*held, strict=True))
                held.clear()
                for cell, at in enumerate(members(cells)):
                    for some in slices(len(at), _MEMBERS_AT_ONCE):
                        yield cell, codes[at[some]], numbers[at[some]]


@compiled(fastmath={"reassoc", "contract"})
def _merge_cell(
    queries: Array,
    rows: Array,
    centre: Array,
    inside: Array,
    numbers: Array,
    squared: Array,
    listed: Array,
) -> None:
    """Push the points `inside` a cell, less its `centre`, on the heaps of the queries `rows`."""
    lengths = (inside * inside).sum(axis=1)
    offsets = np.empty((_QUERIES_AT_ONCE, len(centre)), np.float32)
    products = np.empty((_QUERIES_AT_ONCE, len(inside)), np.float32)
    for start in range(0, len(rows), _QUERIES_AT_ONCE):
        own = rows[start : start + _QUERIES_AT_ONCE]
        for i in range(len(own)):
            for f in range(len(centre)):
                offsets[i, f] = queries[own[i], f] - centre[f]
        np.dot(offsets[: len(own)], inside.T, products[: len(own)])
        for i, row in enumerate(own):
            length, line, root = np.float32(0), products[i], squared[row, 0]
            for f in range(len(centre)):
                length += offsets[i, f] * offsets[i, f]
            for j in range(len(line)):
                distance = length + lengths[j] - (line[j] + line[j])
                if distance < root:
                    replace_largest(squared, listed, row, distance, numbers[j])
                    root = squared[row, 0]


def _train(points: Rows, n_axes: int) -> dict[str, Array]:
    n, random, frame = points.shape[0], np.random.default_rng(0), Frame.around(points)
    n_cells = max(min(2 * math.isqrt(n), n // _SAMPLES_PER_CELL), 1)

    def sample(size: int) -> Array:
        return np.sort(random.choice(n, min(size, n), replace=False))

    model = {"origin": frame.centre, "scale": np.array([frame.scale])}
    model["axes"] = _principal_axes(points, sample(_AXIS_SAMPLE), frame, n_axes)
    centres = _k_means(_reduce(points, sample(_SAMPLES_PER_CELL * n_cells), model), n_cells, random)
    # Near cells get near numbers, so that a run of them shares its neighbours.
    return model | {"centres": centres[leaves_list(linkage(centres, "ward"))]}


def _k_means(sample: Array, count: int, random: np.random.Generator) -> Array:
    """Return `count` centres, by Lloyd's method. A centre that no row is nearest to stays put."""
    n, centres = len(sample), random.choice(sample, count, replace=False)
    cells = np.empty(n, np.intp)
    for _ in range(_LLOYD_STEPS):
        # The nearest centre c has the largest x·c - ‖c‖²/2, which is found faster than by a heap.
        halves = np.vecdot(centres, centres) / 2
        for span in slices(n, _QUERIES_AT_ONCE):
            scores = sample[span] @ centres.T
            scores -= halves
            cells[span] = scores.argmax(axis=1)
        sums = csr_array((np.ones(n, np.float32), (cells, np.arange(n))), (count, n)) @ sample
        sizes = np.bincount(cells, minlength=count)[:, None]
        np.divide(sums, sizes, out=centres, where=sizes > 0)
    return centres


def _principal_axes(points: Rows, rows: Array, frame: Frame, n_axes: int) -> Array:
    """Return (n_features, n_axes) orthonormal axes that roughly span the leading ones."""
    if n_axes == points.shape[1]:
        return np.eye(n_axes, dtype=np.float32)

    def batches() -> Iterator[Array]:
        for batch in _batches(points, rows, frame):
            # Rows of equal length, or a few outliers would claim the axes.
            batch /= np.linalg.norm(batch, axis=1, keepdims=True).clip(min=1e-12)
            yield batch

    start = np.random.default_rng(0).standard_normal((points.shape[1], n_axes), np.float32)
    return leading_subspace(batches, start, _POWER_STEPS)


def _encode(points: Rows, model: Block, span: slice) -> dict[str, Array]:
    reduced = _reduce(points, np.arange(span.start, span.stop), model)
    cells = _nearest(reduced, model["centres"][:], 1)[:, 0]
    return {"codes": reduced.astype(np.float16), "cells": cells.astype(np.int32)}


def _reduce(points: Rows, rows: Array, model: Block) -> Array:
    frame, axes = Frame(model["origin"][:], float(model["scale"][:][0])), model["axes"][:]
    batches = _batches(points, rows, frame)
    return np.concatenate([(batch @ axes).clip(-_LIMIT, _LIMIT) for batch in batches])


def _batches(points: Rows, rows: Array, frame: Frame) -> Iterator[Array]:
    for span in slices(len(rows), _BATCH_VALUES // points.shape[1]):
        batch = frame.apply(points[rows[span]], np.float32)[0]
        yield batch.clip(-_LIMIT, _LIMIT, out=batch)


def _nearest(queries: Array, centres: Array, count: int) -> Array:
    as_they_are = Frame(np.zeros(centres.shape[1]), 1.0)
    found = shortlist_of(queries, centres, count, as_they_are, np.float32, 64 * _BATCH_VALUES)
    return found.nearest_first()
