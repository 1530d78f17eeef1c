"""All use of faiss: an inverted file over the points' leading principal axes.

Space is cut into k-means cells, and a query is compared with the points of its nearest few. A
point takes 2 bytes for each axis and 8 for its number. The index is kept as the runner's blocks,
of which a job loads as many at a time as fit its memory.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any, Self

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, slices
from anlle.lle_ops.blocks.runner import Block, Runner
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.search.tiles import Frame

_AXIS_SAMPLE = 8192
_POWER_STEPS = 3
_SAMPLES_PER_CELL = 32
_BATCH_VALUES = 1 << 20
# Within the range of float16. Only outliers reach it, and distances are measured again anyway.
_LIMIT = 60_000


def require_faiss() -> Any:
    try:
        return import_module("faiss")
    except ImportError:
        raise InputError(
            "Approximate search needs faiss. Install anlle with its `approximate` extra, "
            "or add it: pip install faiss-cpu"
        ) from None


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
        unused = np.zeros(probed.shape, np.float32)
        with _one_thread() as faiss:
            found = None
            for shard in self._shards(faiss, centres, np.unique(probed), memory // 2):
                shard.nprobe = probes
                more = shard.search_preassigned(queries, length, probed, unused)
                if found is not None:
                    more = faiss.merge_knn_results(*map(np.stack, zip(found, more, strict=True)))
                found = more
        assert found is not None
        return np.asarray(found[1], np.int32)

    def _shards(self, faiss: Any, centres: Array, wanted: Array, memory: int) -> Iterator[Any]:
        """The points of the `wanted` cells, as one faiss index after another."""
        n_cells, n_axes = centres.shape
        quantizer = faiss.IndexFlatL2(n_axes)
        quantizer.add(centres)
        shard = faiss.IndexIVFScalarQuantizer(
            quantizer, n_axes, n_cells, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_L2, False
        )
        shard.is_trained = True  # Half floats have nothing to learn.
        start = 0
        for part in self.parts:
            cells = part["cells"][:].astype(np.int64)
            kept = np.flatnonzero(np.isin(cells, wanted)).astype(np.int64)
            if shard.ntotal and (shard.ntotal + len(kept)) * (2 * n_axes + 8) > memory:
                yield shard
                shard.reset()
            arrays = part["codes"][:][kept].astype(np.float32), kept + start, cells[kept]
            shard.add_core(len(kept), *map(faiss.swig_ptr, arrays))
            start += len(cells)
        yield shard


@contextmanager
def _one_thread() -> Iterator[Any]:
    """faiss, without threads of its own: jobs already fill the cores."""
    faiss = require_faiss()
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(before)


def _train(points: Rows, n_axes: int) -> dict[str, Array]:
    n, random, frame = points.shape[0], np.random.default_rng(0), Frame.around(points)
    n_cells = max(min(2 * math.isqrt(n), n // _SAMPLES_PER_CELL), 1)

    def sample(size: int) -> Array:
        return np.sort(random.choice(n, min(size, n), replace=False))

    model = {"origin": frame.centre, "scale": np.array([frame.scale])}
    model["axes"] = _principal_axes(points, sample(_AXIS_SAMPLE), frame, n_axes)
    with _one_thread() as faiss:
        means = faiss.Kmeans(n_axes, n_cells, niter=8, seed=0, min_points_per_centroid=1)
        means.train(_reduce(points, sample(_SAMPLES_PER_CELL * n_cells), model))
    return model | {"centres": means.centroids}


def _principal_axes(points: Rows, rows: Array, frame: Frame, n_axes: int) -> Array:
    """(n_features, n_axes), by subspace iteration, which needs no covariance matrix."""
    if n_axes == points.shape[1]:
        return np.eye(n_axes, dtype=np.float32)
    axes = np.random.default_rng(0).standard_normal((points.shape[1], n_axes), np.float32)
    for _ in range(_POWER_STEPS):
        product = np.zeros_like(axes)
        for batch in _batches(points, rows, frame):
            # Rows of equal length, or a few outliers would claim the axes.
            batch /= np.linalg.norm(batch, axis=1, keepdims=True).clip(min=1e-12)
            product += batch.T @ (batch @ axes)
        axes = np.linalg.qr(product)[0]
    return axes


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
    with _one_thread() as faiss:
        return np.asarray(faiss.knn(queries, centres, count)[1])
