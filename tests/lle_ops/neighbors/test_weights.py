import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from anlle.lle_ops.blocks.runner import Budget, ThreadRunner
from anlle.lle_ops.neighbors import weights
from anlle.lle_ops.neighbors.graph import Graph
from support import data, reference

ROOMY = Budget(workers=2)


def ragged(points, fewest, most):
    counts = np.random.default_rng(0).integers(fewest, most + 1, len(points))
    nearest = reference.nearest(reference.distances_within(points), most)[0]
    return [row[:count].astype(np.int32) for row, count in zip(nearest, counts, strict=True)]


def solved(points, neighbors, reg=1e-3, budget=ROOMY):
    graph = Graph.from_counts([len(row) for row in neighbors], np.concatenate(neighbors))
    result = weights.solve_weights(points, graph, reg, ThreadRunner(budget))
    return graph.matrix(result.values).toarray(), result.error


@pytest.mark.parametrize(
    ("n_features", "fewest", "most"),
    [(20, 1, 15), (3, 4, 30), (8, 2, 20), (600, 40, 50)],
    ids=["k x k", "D x D", "both", "shared products"],
)
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize(
    ("held", "budget"),
    [(np.asarray, ROOMY), (data.OnDisk, ROOMY), (data.OnDisk, Budget(40_000, 2))],
    ids=["memory", "disk", "cramped"],
)
def test_every_route_solves_the_regularised_system(n_features, fewest, most, dtype, held, budget):
    points = data.full_range_bytes(70, n_features).astype(dtype)
    neighbors = ragged(points, fewest, most)
    found, error = solved(held(points), neighbors, budget=budget)
    expected = reference.weights(points, points, neighbors, 1e-3)
    assert_allclose(found, expected, atol=1e-10)
    assert_allclose(error, np.linalg.norm(points - expected @ points, axis=1), rtol=1e-7)


def test_wide_overlapping_neighbourhoods_share_their_products(monkeypatch):
    local, served = weights._SharedGram.local, []
    monkeypatch.setattr(
        weights._SharedGram, "local", lambda *args: served.append(local(*args)) or served[-1]
    )
    points = data.gaussian(70, 600)
    solved(points, ragged(points, 40, 50))
    assert served
    assert all(gram is not None for gram in served)


@pytest.mark.parametrize("factor", [1e1, 1e2, 1e7])
def test_shared_products_do_not_cancel_between_far_groups(factor):
    points = data.far_apart(*np.split(data.gaussian(80, 600), 2), factor)
    neighbors = ragged(points, 30, 35)
    expected = reference.weights(points, points, neighbors, 1e-3)
    assert_allclose(solved(points, neighbors)[0], expected, atol=1e-9)


@pytest.mark.parametrize("n_features", [2, 9])
def test_neighbours_that_coincide_with_the_sample_weigh_the_same(n_features):
    points = np.ones((5, n_features))
    assert_allclose(solved(points, ragged(points, 4, 4))[0], (1 - np.eye(5)) / 4)


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 12), st.integers(-8, 8), st.integers(1, 30))
def test_weights_sum_to_one_and_ignore_rotation_shift_scale_and_blocks(seed, width, power, rows):
    points = data.gaussian(30, width, seed)
    neighbors = ragged(points, 1, 14)
    plain = solved(points, neighbors)[0]
    moved = (data.rotated(points, seed=seed) + 50) * 10.0**power
    assert_allclose(plain.sum(axis=1), 1, rtol=1e-12)
    assert_allclose(solved(moved, neighbors, budget=Budget(block_rows=rows))[0], plain, atol=1e-7)


@pytest.mark.parametrize("held", [np.asarray, data.OnDisk], ids=["memory", "disk"])
def test_500_neighbours_of_10000_features_stay_within_a_small_budget(held):
    points = data.full_range_bytes(520, 10_000)
    queries, memory = points[500:], 64_000_000
    indices = np.tile(np.arange(500, dtype=np.int32), 20)
    tracemalloc.start()
    try:
        block = weights.weights_block(
            queries, held(points), np.full(20, 500), indices, 1e-3, memory
        )
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < memory
    expected = reference.weights(queries[:1], points, [np.arange(500)], 1e-3)
    assert_allclose(block["weights"][:500], expected[0, :500], atol=1e-10)
