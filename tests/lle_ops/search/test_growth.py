from dataclasses import dataclass, field

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from anlle.lle_ops.blocks.runner import ThreadRunner
from anlle.lle_ops.embedding.alignment import Motion, movement
from anlle.lle_ops.search import growth
from anlle.lle_ops.search.candidates import find
from support.data import OnDisk, digits, gaussian, grid, rotated

RUNNER = ThreadRunner()


def updated(points, before, after, width, runner=RUNNER):
    """Candidates for the rows `after`, from those for the rows `before`; both are masks."""
    now_at = np.where(after, np.cumsum(after) - 1, -1)[before]
    known = find(points[before], width, RUNNER)
    return growth.update(known, now_at, OnDisk(points[after]), width, runner)


@pytest.mark.slow
@pytest.mark.parametrize("width", [5, 32, None])
@pytest.mark.parametrize(("added", "removed"), [(0, 0), (1, 0), (0, 2), (40, 0), (25, 3)])
@pytest.mark.parametrize("points", [digits(400)[0], grid(20), grid(20, n_features=16)])
def test_updated_candidates_are_those_of_a_new_search_ties_included(points, added, removed, width):
    lot = np.random.default_rng(added).permutation(len(points))
    before, after = lot >= added, lot < len(points) - removed
    found, expected = updated(points, before, after, width), find(points[after], width, RUNNER)
    np.testing.assert_array_equal(found.columns, expected.columns)
    np.testing.assert_allclose(found.distances, expected.distances, rtol=1e-11)


def test_a_row_can_gain_all_its_candidates_at_once():
    points = gaussian(300, 12)
    points[:40] = points[40] + 1e-2 * gaussian(40, 12, seed=1)
    found = updated(points, np.arange(300) >= 40, np.ones(300, bool), 20)
    np.testing.assert_array_equal(found.columns, find(points, 20, RUNNER).columns)


@dataclass(frozen=True)
class Counting(ThreadRunner):
    pairs: list = field(default_factory=list)

    def run(self, jobs):
        for job in jobs:
            _, points, _, _, span, _ = job.args
            self.pairs.append((span.stop - span.start) * points.shape[0])
        return super().run(jobs)


@pytest.mark.parametrize("width", [16, None])
def test_only_pairs_with_a_new_row_are_measured(width):
    points, runner = digits(1000)[0], Counting()
    updated(points, np.arange(1000) >= 10, np.ones(1000, bool), width, runner)
    assert 10 * 1000 <= sum(runner.pairs) <= 2.2 * 10 * 1000


def test_a_new_search_is_preferred_when_most_rows_are_new():
    assert updated(gaussian(100, 3), np.arange(100) < 30, np.ones(100, bool), 5) is None


def test_a_motion_undoes_a_turn_and_keeps_distances():
    target = gaussian(50, 4)
    source = rotated(target) * [1, 1, 1, -1] + 7
    np.testing.assert_allclose(Motion.between(source, target)(source), target, atol=1e-12)
    unrelated = Motion.between(source, gaussian(50, 4, seed=1))
    np.testing.assert_allclose(pdist(unrelated(source)), pdist(source))


def test_movement_is_a_share_of_the_radius():
    square = np.array([[2, 0], [-2, 0], [0, 2], [0, -2]]) + 100
    np.testing.assert_allclose(movement(square, square + np.array([0.6, 0.8])), 0.5)
