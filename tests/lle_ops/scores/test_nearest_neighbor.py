import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from anlle.lle_ops.blocks.runner import Budget, ThreadRunner
from anlle.lle_ops.pca import Pca
from anlle.lle_ops.scores.nearest_neighbor import confusion, nearest_labelled
from anlle.lle_ops.search.candidates import find
from support import data, reference

RUNNER = ThreadRunner(Budget(memory=1_000_000, workers=2, block_rows=50))
ROWS = np.arange(120)
both_homes = pytest.mark.parametrize("held", [np.asarray, data.OnDisk], ids=["memory", "disk"])


@both_homes
@pytest.mark.parametrize("n_features", [2, 20])
@pytest.mark.parametrize("known", [None, 3], ids=["searched", "listed"])
@pytest.mark.parametrize(
    ("labelled", "queries"),
    [
        pytest.param(ROWS[:40], ROWS[40:], id="held out"),
        pytest.param(ROWS, ROWS, id="leave one out"),
        pytest.param(ROWS[::3], ROWS, id="mixed"),
        pytest.param(ROWS[::2], ROWS[:15], id="few queries"),
        pytest.param(ROWS[:1], ROWS[1:], id="one label"),
        pytest.param(ROWS, ROWS[:0], id="no queries"),
    ],
)
def test_each_query_gets_the_nearest_other_labelled_row(held, n_features, known, labelled, queries):
    points = data.gaussian(120, n_features)
    listed = known and find(points, known, RUNNER).columns
    distances = reference.distances_within(points)[np.ix_(queries, labelled)]
    found = nearest_labelled(held(points), labelled, queries, RUNNER, listed)
    assert_array_equal(found, labelled[distances.argmin(axis=1)])


def test_confusion_has_true_classes_in_rows():
    counts = confusion(np.array([0, 0, 2, 2]), np.array([0, 1, 2, 2]), 3)
    assert_array_equal(counts, [[1, 1, 0], [0, 0, 0], [0, 0, 2]])


def test_confusion_does_not_overflow_narrow_labels():
    labels = np.arange(40, dtype=np.uint8)
    assert_array_equal(confusion(labels, labels, 40), np.eye(40))


@both_homes
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("n", "n_features", "memory"),
    [(200, 40, 60_000), (40, 200, 10**7), (200, 90, 60_000)],
    ids=["covariance", "gram", "iteration"],
)
def test_every_pca_route_finds_the_leading_axes_in_order(held, dtype, n, n_features, memory):
    spread = data.gaussian(n, n_features) * 0.85 ** np.arange(n_features)
    points, budget = (data.rotated(spread) + 1000).astype(dtype), Budget(memory, 1)
    pca = Pca.fit(held(points), 5, budget)
    axes = reference.pca_axes(points, 5)
    axes *= np.sign(np.sum(axes * pca.axes, axis=0))
    assert_allclose(pca.axes, axes, atol=1e-8)
    expected = (points - points.mean(axis=0, dtype=np.float64)) @ axes
    assert_allclose(pca.transform(held(points), budget), expected, atol=1e-7)


@pytest.mark.parametrize("exact_up_to", [0, 2048], ids=["iteration", "exact"])
@pytest.mark.parametrize("shape", [(30, 4), (6, 30)])
def test_pca_beyond_the_rank_keeps_every_distance(shape, exact_up_to, monkeypatch):
    monkeypatch.setattr("anlle.lle_ops.pca._EXACT_PCA", exact_up_to)
    points = data.gaussian(*shape)
    scores = Pca.fit(points, 10, Budget()).transform(points, Budget())
    assert_allclose(reference.distances_within(scores), reference.distances_within(points))
