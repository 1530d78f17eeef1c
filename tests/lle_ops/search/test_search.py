import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from anlle.lle_ops.blocks.runner import Budget, ThreadRunner
from anlle.lle_ops.search.candidates import find, find_for, restrict
from support import data, reference

ROOMY = ThreadRunner(Budget(workers=2))
CRAMPED = ThreadRunner(Budget(memory=400_000, workers=2, block_rows=37))

INPUTS = {
    "gaussian": lambda width: data.gaussian(150, width),
    "grid": lambda width: data.grid(12, n_features=width),
    "near 10,000": lambda width: data.near_ten_thousand(150, width),
    "bytes": lambda width: data.full_range_bytes(150, width),
    "int16": lambda width: (data.gaussian(150, width) * 9000).astype(np.int16),
    "tiny": lambda width: data.gaussian(150, width) * 1e-100,
    "huge": lambda width: data.gaussian(150, width) * 1e100,
    "near-duplicates": lambda width: data.with_near_duplicates(
        data.gaussian(100, width), noise=1e-9
    ),
    "copies": lambda width: data.with_copies(data.gaussian(100, width), 40),
    "outlier": lambda width: data.with_outlier(data.gaussian(150, width), 1e6),
    "far apart": lambda width: data.far_apart(*np.split(data.gaussian(150, width), 2), 1e7),
    "column-major": lambda width: np.asfortranarray(data.gaussian(150, width)),
}
every_input = pytest.mark.parametrize("kind", INPUTS)
both_routes = pytest.mark.parametrize("n_features", [3, 24], ids=["tree", "tiles"])
both_homes = pytest.mark.parametrize(
    ("held", "runner"), [(np.asarray, ROOMY), (data.OnDisk, CRAMPED)], ids=["memory", "disk"]
)


def assert_nearest(found, distances, k):
    indices, expected = reference.nearest(distances, k)
    assert_array_equal(found.indices, indices)
    assert_allclose(found.distances, expected, rtol=1e-12)


@every_input
@both_routes
@both_homes
def test_each_point_gets_the_neighbours_that_float64_gives(kind, n_features, held, runner):
    points = INPUTS[kind](n_features)
    assert_nearest(find(held(points), 7, runner), reference.distances_within(points), 7)


@every_input
@both_routes
@both_homes
def test_queries_get_their_nearest_points_but_not_their_own_row(kind, n_features, held, runner):
    everything = INPUTS[kind](n_features)
    points, queries = everything[:-30], everything[-60:]
    own = np.concatenate([np.arange(len(points))[-30:], np.full(30, -1)])
    found = find_for(held(queries), held(points), 7, runner, own)
    assert_nearest(found, reference.distances(queries, points, own), 7)


@every_input
@both_homes
def test_all_pairs_keep_their_digits(kind, held, runner):
    points = INPUTS[kind](24)
    found = find(held(points), None, runner)
    assert_allclose(found.distances, reference.distances_within(points), rtol=1e-11)


@pytest.mark.slow
def test_a_block_of_several_tiles_is_searched_in_full():
    points = data.gaussian(2300, 11)
    runner = ThreadRunner(Budget(workers=2, block_rows=1200))
    distances = reference.distances_within(points)
    assert_nearest(find(points, 5, runner), distances, 5)
    assert_nearest(find_for(points, points, 5, runner, np.arange(2300)), distances, 5)


@pytest.mark.parametrize("factor", [1e17, 1e25, 1e60])
def test_samples_beyond_the_range_of_float32_find_one_another(factor):
    near, far = data.gaussian(100, 24), factor * data.gaussian(12, 24, seed=1)
    points = np.vstack([near, far + 10 * factor])
    assert_nearest(find(points, 5, CRAMPED), reference.distances_within(points), 5)


@settings(max_examples=60)
@given(st.data(), st.integers(2, 40), st.sampled_from([1, 2, 11, 30]), st.integers(1, 3))
def test_ties_go_to_the_first_row_for_any_size_block_and_worker_count(draw, n, width, workers):
    points = np.random.default_rng(n).integers(0, 3, (n, width)).astype(float)
    k, block_rows = draw.draw(st.integers(1, n - 1)), draw.draw(st.integers(1 + n // 8, n))
    runner = ThreadRunner(Budget(workers=workers, block_rows=block_rows))
    assert_nearest(find(points, k, runner), reference.distances_within(points), k)


@both_routes
@both_homes
@pytest.mark.parametrize("n_kept", [12, 90, 120])
@pytest.mark.parametrize(("known", "wanted"), [(10, 8), (10, 10), (4, 8), (None, 8)])
def test_restricting_equals_searching_the_kept_points(
    n_features, held, runner, n_kept, known, wanted
):
    points = data.gaussian(120, n_features)
    kept = np.sort(np.random.default_rng(0).permutation(120)[:n_kept])
    found = restrict(find(points, known, ROOMY), held(points), kept, wanted, runner)
    assert_nearest(found, reference.distances_within(points[kept]), wanted)


@pytest.mark.parametrize("known", [None, 5])
def test_restricting_to_all_pairs_gives_every_kept_distance(known):
    points, kept = data.gaussian(60, 4), np.arange(0, 60, 3)
    found = restrict(find(points, known, ROOMY), points, kept, None, ROOMY)
    assert_allclose(found.distances, reference.distances_within(points[kept]), rtol=1e-11)


@dataclass(frozen=True)
class RemoteRunner:
    """Pickles each job, runs it twice, and returns results that can only be read by rows."""

    budget: Budget

    def expect(self, n_jobs):
        pass

    def run(self, jobs):
        copies = [pickle.loads(pickle.dumps(job)) for job in jobs]
        results = [(job(), job())[1] for job in copies]
        return [{name: data.OnDisk(array) for name, array in block.items()} for block in results]


@both_routes
def test_jobs_can_be_shipped_and_repeated(n_features):
    points = data.gaussian(100, n_features)
    found = find(data.OnDisk(points), 6, RemoteRunner(Budget(block_rows=21)))
    assert_nearest(found, reference.distances_within(points), 6)
