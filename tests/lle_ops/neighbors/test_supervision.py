"""The labels' influence on who is a neighbour."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.neighbors import KNeighborsClassifier

from anlle import ANLLE
from anlle.lle_ops.blocks.runner import ThreadRunner
from anlle.lle_ops.neighbors.supervision import Supervision, diameter
from anlle.lle_ops.search.candidates import find
from support import data, reference

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RUNNER = ThreadRunner()
ROLL, ANGLE = data.swiss_roll(600)


@pytest.mark.parametrize("width", [6, None])
@pytest.mark.parametrize("strength", [0.05, 1])
def test_supervised_candidates_are_the_nearest_by_the_stretched_distance(width, strength):
    points = data.gaussian(120, 5)
    classes = np.r_[np.random.default_rng(0).integers(-1, 4, 119), 5]
    plain = reference.distances_within(points)
    largest = diameter(points, RUNNER)
    assert pdist(points).max() / 2 <= largest <= pdist(points).max() + 1e-9
    differs = (classes[:, None] != classes) & (classes[:, None] >= 0) & (classes >= 0)
    expected = plain + strength * largest * differs
    found = Supervision(classes, strength).candidates(find(points, width, RUNNER), points, RUNNER)
    if width:
        assert_array_equal(found.indices, np.argsort(expected, axis=1)[:, :width])
    assert_allclose(found.distances, np.take_along_axis(expected, found.columns, axis=1))


@pytest.mark.parametrize("method", ["lle", "laplacian"])
def test_supervision_parts_classes_that_geometry_mixes_with_some_labels_missing(method):
    points = data.gaussian(500, 6) * [4, 4, 4, 4, 4, 1]
    points[:, -1] += 2.5 * (labels := np.arange(500) % 2)
    given = np.where(np.arange(400) < 380, labels[:400], -1)

    def accuracy(strength):
        model = ANLLE(1, method=method, supervision=strength)
        voters = KNeighborsClassifier(1).fit(model.fit_transform(points[:400], given), labels[:400])
        return voters.score(model.transform(points[400:]), labels[400:])

    assert accuracy(1) > accuracy(0) + 0.1


def test_the_strength_is_chosen_from_the_labels_that_fit_is_given():
    images, labels = data.digits(240)
    noisy = images + 5 * data.gaussian(240, 64)
    model = ANLLE(10, supervision="auto").fit(noisy, labels)
    assert model.supervision_ > 0
    fixed = ANLLE(10, supervision=model.supervision_).fit_transform(noisy, labels.astype(str))
    assert_allclose(model.embedding_, fixed)


def test_supervision_by_one_class_says_that_it_does_nothing():
    with pytest.warns(UserWarning, match="fewer than two classes"):
        model = ANLLE(supervision=1).fit(ROLL[:100], np.tile([-1, 1], 50))
    assert model.supervision_ == 0
