"""What counts as usual must not follow from the outliers, or from copies."""

import numpy as np
import pytest

from anlle import audit
from anlle.lle_ops.scores.outliers import Outlying
from anlle.lle_ops.scores.sets import Sets
from support.data import digits, gaussian

VALUES, LABELS = digits(900)


def test_the_threshold_stays_when_the_outliers_are_removed():
    distances = np.random.default_rng(0).lognormal(0, 0.3, (2000, 1))
    points = 100 * gaussian(2000, 2)
    first = Outlying.among(points, distances, Sets(np.arange(2000)))
    kept = distances[~first.flags]
    second = Outlying.among(points[~first.flags], kept, Sets(np.arange(len(kept))))
    assert (first.flags.sum() > 30, second.flags.sum()) == (True, 0)
    np.testing.assert_allclose(first.threshold * first.unit, second.threshold * second.unit)


def test_placeholders_are_one_group_and_leave_the_rest_as_it_was():
    noisy = 128 + np.random.default_rng(0).integers(-1, 2, (900, 64))
    alone, table = audit(16 * VALUES), audit(np.vstack([16 * VALUES, noisy]))
    assert alone.is_outlier.any()
    np.testing.assert_array_equal(table.is_outlier[:900], alone.is_outlier)
    assert set(table.duplicate_group[900:]) == {0}
    assert not table.is_outlier[900:].any()


def test_an_outliers_suggestion_is_no_surer_than_a_guess():
    table = audit(np.vstack([VALUES, 3 * VALUES[0]]), np.append(LABELS, -1))
    stray = table.iloc[-1]
    assert (stray.is_outlier, stray.suggested, stray.confidence) == (True, LABELS[0], 0.1)


@pytest.mark.parametrize("n", [60, 180, 400])
def test_a_foreign_direction_is_flagged_among_a_models_features(n):
    # As with a model, all vectors are equally long, and each class is only loosely aligned.
    common, classes = gaussian(1, 384, seed=1), gaussian(5, 384, seed=2)
    looseness = np.random.default_rng(0).uniform(0.6, 1.7, (n, 1))
    own = 0.6 * common + classes[np.arange(n) % 5] + looseness * gaussian(n, 384)
    points = np.vstack([own, gaussian(2, 384, seed=3)])
    table = audit(points / np.linalg.norm(points, axis=1, keepdims=True))
    assert np.flatnonzero(table.is_outlier).tolist() == [n, n + 1]
