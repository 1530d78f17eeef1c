"""Each metric, by the property that it exists for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist

from anlle import ANLLE
from anlle.lle_ops.metrics.cosine import cosine
from anlle.lle_ops.metrics.gradients import gradients
from anlle.lle_ops.metrics.imed import imed
from support import data

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_cosine_ignores_each_samples_length():
    points = data.digits(200)[0] + data.gaussian(200, 64)
    assert_allclose(pdist(cosine(points), "sqeuclidean"), 2 * pdist(points, "cosine"))
    dimmed = points * np.random.default_rng(0).uniform(0.1, 10, (200, 1))
    embed = ANLLE(3, metric="cosine", neighbors="knn").fit_transform
    assert_allclose(embed(dimmed), embed(points), atol=1e-7)


@pytest.mark.parametrize("rule", ["knn", "nle", "paper", "adaptive"])
def test_samples_that_a_metric_makes_equal_are_fitted_once(rule):
    points, model = data.digits(60)[0], ANLLE(metric="cosine", neighbors=rule)
    expected = model.fit(points).eigenvalues_
    with pytest.warns(UserWarning, match="120 crowded"):
        model.fit(np.vstack([points, 2 * points, 3 * points]))
    assert_allclose(model.eigenvalues_, expected, rtol=1e-6, atol=1e-12)


def test_imed_is_the_published_distance():
    images, pixels = data.gaussian(2, 20).reshape(2, 4, 5), np.indices((4, 5)).reshape(2, -1).T
    difference = (images[0] - images[1]).ravel()
    expected = difference @ np.exp(-cdist(pixels, pixels, "sqeuclidean") / 2) @ difference
    assert pdist(imed(images), "sqeuclidean")[0] == pytest.approx(expected)


@pytest.mark.parametrize("metric", [imed, gradients])
def test_a_metric_of_images_tolerates_a_one_pixel_shift(metric):
    strokes = np.zeros((3, 16, 16, 3), np.uint8)
    strokes[0, 2:14, 4] = strokes[1, 2:14, 5] = strokes[2, 2:14, 11] = 255
    shifted, other, _ = pdist(strokes.reshape(3, -1))
    assert shifted == other
    shifted, other, _ = pdist(metric(strokes))
    assert shifted < 0.7 * other


def test_gradients_ignore_brightness_and_contrast():
    images = np.vstack([data.digits(5)[0], np.zeros(64)]).reshape(-1, 8, 8)
    assert_allclose(gradients(3 * images + 40), gradients(images), atol=1e-5)
