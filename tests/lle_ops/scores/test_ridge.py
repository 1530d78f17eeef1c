"""Ridge regression's closed forms, against fits that really leave a row out."""

import tracemalloc

import numpy as np
import pytest
from sklearn import linear_model

from anlle.lle_ops.scores import ridge
from anlle.lle_ops.scores.ridge import Ridge
from support.data import OnDisk, digits, gaussian

VALUES, LABELS = digits(200)


def refitted(points, labels, penalty):
    targets, rows = np.eye(labels.max() + 1)[labels], np.arange(len(points))
    peer = linear_model.Ridge(penalty)
    return np.vstack(
        [peer.fit(points[rows != row], targets[rows != row]).predict(points[[row]]) for row in rows]
    )


@pytest.mark.parametrize("n", [30, 100])
def test_the_scores_are_those_of_a_fit_without_the_row(n):
    fit = Ridge.fit(VALUES[:n], LABELS[:n])
    expected = refitted(VALUES[:n], LABELS[:n], fit.penalty)
    np.testing.assert_allclose(fit.left_out_scores(np.arange(n)), expected, atol=1e-8)


def test_blocks_and_a_sample_for_the_axes_change_no_score(monkeypatch):
    monkeypatch.setattr(ridge, "_SAMPLE_ROWS", 70)
    monkeypatch.setattr(ridge, "_VALUES_AT_ONCE", 7 * 64)
    fit, rows = Ridge.fit(OnDisk(VALUES[:100]), LABELS[:100]), np.arange(1, 100, 3)
    expected = refitted(VALUES[:100], LABELS[:100], fit.penalty)[rows]
    np.testing.assert_allclose(fit.left_out_scores(rows), expected, atol=1e-8)
    assert fit.left_out_classes(rows).tolist() == expected.argmax(axis=1).tolist()


def test_the_penalty_has_the_least_leave_one_out_error():
    fit = Ridge.fit(VALUES, LABELS)
    peer = linear_model.RidgeCV(ridge._PENALTIES * fit.scatter.mean())
    assert fit.penalty == pytest.approx(peer.fit(VALUES, np.eye(10)[LABELS]).alpha_)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_scale_of_the_features_changes_nothing(scale):
    rows, scaled = np.arange(200), (scale * VALUES).astype(np.float32)
    expected = Ridge.fit(VALUES, LABELS).left_out_scores(rows)
    np.testing.assert_allclose(Ridge.fit(scaled, LABELS).left_out_scores(rows), expected, atol=1e-5)


def test_many_classes_take_no_array_of_rows_by_classes():
    labels = np.arange(15_000) % 5_000
    points = gaussian(5_000, 48)[labels] + 0.05 * gaussian(15_000, 48, seed=1)
    tracemalloc.start()
    predicted = Ridge.fit(points, labels).left_out_classes(np.arange(15_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15_000 * 5_000 * 8 / 5
    assert (predicted == labels).mean() > 0.9


def test_the_gain_for_one_class_is_its_score_less_its_share():
    points, codes = np.random.default_rng(0).normal(size=(60, 5)), np.arange(60) % 7 // 3
    ridge, rows, asked = Ridge.fit(points, codes), np.arange(60), np.arange(60) % 3
    reduced, unknown = ridge.reduced(points), np.full(60, -1)
    left_out = (ridge.left_out_scores(rows) - ridge.shares)[rows, asked]
    np.testing.assert_allclose(ridge.left_out_gain(reduced, asked, codes), left_out, atol=1e-9)

    centred = points - points.mean(axis=0)
    gram = centred.T @ centred + ridge.penalty * np.eye(5)
    fitted = (centred @ np.linalg.solve(gram, centred.T @ np.eye(3)[codes]))[rows, asked]
    np.testing.assert_allclose(ridge.left_out_gain(reduced, asked, unknown), fitted, atol=1e-6)
    assert not ridge.left_out_gain(reduced, np.where(rows % 2, -1, 3), codes).any()
