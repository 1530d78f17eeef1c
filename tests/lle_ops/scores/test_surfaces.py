"""The generated surfaces, and the score against their true coordinates."""

import numpy as np
import pytest
from scipy.spatial import KDTree
from sklearn.linear_model import LinearRegression

from anlle.lle_ops.scores.surfaces import affine_r2, sample_surface


@pytest.mark.parametrize("name", ["swiss-roll", "s-curve"])
def test_the_truth_of_a_bent_sheet_keeps_short_distances(name):
    surface = sample_surface(name, 3000)
    distances, nearest = KDTree(surface.points).query(surface.points, [2])

    flat = np.linalg.norm(surface.truth - surface.truth[nearest[:, 0]], axis=1)

    np.testing.assert_allclose(flat, distances[:, 0], rtol=0.01)


def test_twin_peaks_has_two_peaks_above_its_truth():
    surface = sample_surface("twin-peaks", 2000)

    high = surface.truth[surface.points[:, 2] > 0.9]

    np.testing.assert_array_equal(surface.points[:, :2], surface.truth)
    assert set(map(tuple, np.sign(high))) == {(1, 1), (-1, -1)}


def test_the_sphere_is_punctured_and_crowded_at_its_rim():
    points = sample_surface("punctured-sphere", 20_000).points

    # Slices of equal height have equal areas.
    counts, _ = np.histogram(points[:, 2], bins=10, range=(0, 2))

    np.testing.assert_allclose(np.linalg.norm(points - [0, 0, 1], axis=1), 1)
    assert counts[-1] == 0
    assert counts[7] > 10 * counts[0]


def test_noise_moves_the_points_and_not_the_truth():
    clean, noisy = (sample_surface("swiss-roll", 2000, height=83, noise=each) for each in (0, 0.1))

    np.testing.assert_array_equal(noisy.truth, clean.truth)
    assert np.std(noisy.points - clean.points) == pytest.approx(0.1, rel=0.05)
    assert np.ptp(clean.points[:, 1]) == pytest.approx(83, rel=0.01)


def test_r2_forgives_an_affine_map_but_not_a_lost_side():
    roll = sample_surface("swiss-roll", 500)

    assert affine_r2(1e-6 * roll.truth @ [[1, 2], [3, -1]] + 5, roll.truth) == pytest.approx(1)
    assert affine_r2(roll.truth[:, [0, 0]], roll.truth) == pytest.approx(0.5, abs=0.01)
    assert affine_r2(roll.points, roll.truth) == pytest.approx(
        LinearRegression().fit(roll.points, roll.truth).score(roll.points, roll.truth)
    )
