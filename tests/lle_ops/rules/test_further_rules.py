"""The rules `nle`, `sample-dependent` and `epsilon`, each by its definition."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from anlle import ANLLE
from support import data, reference

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def chosen(points, **settings):
    return ANLLE(1, **settings).fit(points).weights_.toarray() != 0


def test_nle_drops_a_neighbour_that_hides_behind_another():
    points = np.array([[0, 0], [1, 0], [2, 0.1], [0, 3], [-4, 0]])
    assert chosen(points, neighbors="nle")[0].tolist() == [False, True, False, True, True]


def test_nle_follows_its_definition():
    points = data.gaussian(9, 4)
    distances, expected = reference.distances_within(points), np.zeros((9, 9), bool)
    for i, row in enumerate(distances):
        for m in np.argsort(row)[:-1]:
            expected[i, m] = (distances[expected[i], m] >= row[m]).all()
    assert_array_equal(chosen(points, neighbors="nle"), expected)


def test_the_sample_dependent_graph_follows_its_definition():
    points, others = data.gaussian(60, 3), ~np.eye(60, dtype=bool)
    squared = cdist(points, points, "sqeuclidean")
    similarity = np.exp(-squared / squared.sum(axis=1, keepdims=True) / 2)
    expected = others & (similarity > similarity.mean(axis=1, where=others, keepdims=True))
    assert_array_equal(chosen(points, neighbors="sample-dependent"), expected)


def test_epsilon_keeps_what_is_in_reach_or_else_the_nearest():
    points = data.gaussian(80, 2)
    distances = reference.distances_within(points)
    assert (distances.min(axis=1) > 0.5).any()
    expected = distances <= distances.min(axis=1, keepdims=True).clip(min=0.5)
    assert_array_equal(chosen(points, neighbors="epsilon", radius=0.5), expected)
