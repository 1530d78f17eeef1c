"""Bounded search against brute force. Most tests force it on inputs that it would decline."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from anlle.lle_ops.blocks.runner import Budget, ThreadRunner
from anlle.lle_ops.search import bounded, exact, sketch_choice
from anlle.lle_ops.search.candidates import Candidates, find
from support import data, reference

ROOMY = ThreadRunner(Budget(workers=2))
CRAMPED = ThreadRunner(Budget(memory=4_000_000, workers=2, block_rows=270))


def layered(n, n_features=70, rank=5, seed=0):
    rng = np.random.default_rng(seed)
    plane = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, n_features))
    return plane + 0.05 * rng.normal(size=plane.shape)


def as_bytes(points):
    return np.rint(255 * (points - points.min()) / np.ptp(points)).astype(np.uint8)


INPUTS = {
    "bytes": as_bytes,
    "few levels, many ties": lambda x: (x / 4).round().astype(np.int8),
    "float32": lambda x: x.astype(np.float32),
    "constant features": lambda x: x * (np.arange(x.shape[1]) % 2),
    "huge offset": lambda x: x + 1e12,
    "mixed scales": lambda x: x * np.geomspace(1e-8, 1e8, x.shape[1]),
    "tiny": lambda x: x * 1e-100,
    "huge": lambda x: x * 1e100,
    "near-duplicates": lambda x: data.with_near_duplicates(x, noise=1e-9),
    "one-hot": lambda x: np.eye(x.shape[1])[np.arange(len(x)) % x.shape[1]],
    "outlier": lambda x: np.vstack([x, x[:1] + 1e6]),
    "far apart": lambda x: data.far_apart(*np.split(x, 2), 1e4),
}
both_sketches = pytest.mark.parametrize("n_features", [30, 70], ids=["whole", "coded"])


@contextmanager
def forced():
    least = {"_FEWEST_ROWS": 0, "_LEAST_WORK": 0, "_LEAST_PAIRS": 0}
    with patch.multiple(sketch_choice, **least, _WORTHWHILE=np.inf, _WIDEST=np.inf):
        yield


def assert_nearest(found, distances, k):
    indices, expected = reference.nearest(distances, k)
    assert_array_equal(found["indices"], indices)
    assert_allclose(found["distances"], expected, rtol=1e-12)


@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize(("held", "runner"), [(np.asarray, ROOMY), (data.OnDisk, CRAMPED)])
@both_sketches
def test_it_finds_what_brute_force_does(kind, held, runner, n_features):
    points = INPUTS[kind](layered(600, n_features))
    with forced():
        found = bounded.search(home := held(points), home, 7, runner, np.arange(len(points)))
    assert_nearest(found, reference.distances_within(points), 7)


@pytest.mark.parametrize("kind", ["bytes", "float32"])
@both_sketches
def test_queries_may_lie_outside_the_range_of_the_points(kind, n_features):
    points = INPUTS[kind](layered(600, n_features))
    queries = np.vstack([points[:200], 1.5 * points[200:300] - 9])
    own = np.where(np.arange(300) < 100, np.arange(300), -1)
    with forced():
        found = bounded.search(queries, points, 5, CRAMPED, own)
    assert_nearest(found, reference.distances(queries, points, own), 5)


@settings(max_examples=50)
@given(
    seed=st.integers(0, 2**32),
    n=st.integers(260, 560),
    k=st.integers(1, 40),
    n_features=st.sampled_from([11, 63, 64, 64]),
    rank=st.integers(1, 9),
    grid=st.sampled_from([2.0**-20, 2.0**-4, 1.0, 4.0]),
    offset=st.sampled_from([0, 2.0**24]),
    exponent=st.integers(-200, 200),
)
def test_rounding_never_loses_a_neighbour_or_breaks_a_tie_otherwise(
    seed, n, k, n_features, rank, grid, offset, exponent
):
    points = ((layered(n, n_features, rank, seed) / grid).round() * grid + offset) * 2.0**exponent
    with forced():
        found = bounded.search(points, points, k, ROOMY, np.arange(n))
    # Whole points that are mostly one give no frame that fits float32. Codes have no such excuse.
    assume(found is not None or n_features >= 64)
    assert_nearest(found, reference.distances_within(points), k)


def test_a_sample_decides_and_then_few_rows_need_the_matrix_product(monkeypatch):
    monkeypatch.setattr(sketch_choice, "_LEAST_WORK", 0)
    monkeypatch.setattr(sketch_choice, "_SKETCH", 0)  # As if there were many more points.
    noise = np.random.default_rng(0).random((2_500, 400))
    for declined in (noise, np.vstack([layered(2_500, 400), np.full(400, 1e6)])):
        assert bounded.search(declined, declined, 8, ROOMY, np.arange(len(declined))) is None

    points, retried, by_tiles = layered(2_500, 400), [], exact._list_by_tiles
    expected = Candidates.join(exact.search_all(points, 8, ROOMY))
    monkeypatch.setattr(exact, "search_all", None)
    monkeypatch.setattr(
        exact, "_list_by_tiles", lambda *a: retried.append(len(a[-2])) or by_tiles(*a)
    )
    found = find(points, 8, ROOMY)
    assert_array_equal(found.indices, expected.indices)
    assert_array_equal(found.distances, expected.distances)
    assert sum(retried) < 50


def test_few_features_are_searched_whole_where_boxes_skip_most_leaves(monkeypatch):
    monkeypatch.setattr(sketch_choice, "_LEAST_PAIRS", 0)
    sheet = layered(10_000, 20, rank=2)
    noise = np.random.default_rng(0).random(sheet.shape)
    for declined in (noise, data.far_apart(*np.split(sheet, 2), 1e4)):
        assert sketch_choice.choose(declined, declined, 3, ROOMY) is None
    assert sketch_choice.choose(sheet, sheet, 3, CRAMPED) is None

    expected = Candidates.join(exact.search_all(sheet, 3, ROOMY))
    monkeypatch.setattr(exact, "search_all", None)
    found = find(sheet, 3, ROOMY)
    assert_array_equal(found.indices, expected.indices)
    assert_array_equal(found.distances, expected.distances)


def test_neighbours_too_near_for_float32_are_searched_by_a_tree(monkeypatch):
    monkeypatch.setattr(sketch_choice, "_LEAST_PAIRS", 0)
    monkeypatch.setattr(sketch_choice, "_TREE_COST", 1)  # As if there were many more leaves.
    points = data.far_apart(*np.split(layered(3_000, 20, rank=2), 2), 1e4)
    assert sketch_choice.choose(points, points, 3, ROOMY) == "tree"
    monkeypatch.setattr(exact, "_list_by_tiles", None)
    assert_nearest(vars(find(points, 3, ROOMY)), reference.distances_within(points), 3)


@pytest.mark.parametrize("row", [0, -1])
def test_a_point_or_query_beyond_float32_is_left_to_the_matrix_product(row):
    near, far = layered(600, 30), layered(600, 30)
    far[row] *= 1e25
    with forced():
        assert sketch_choice.choose(near, near, 3, ROOMY) is not None
        assert sketch_choice.choose(far, near, 3, ROOMY) is None
        assert sketch_choice.choose(near, far, 3, ROOMY) is None
