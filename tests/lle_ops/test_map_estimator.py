import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from anlle import ANLLE, ANLLEMap, InputError
from anlle.lle_ops import estimator_inputs
from anlle.lle_ops.rules.adaptive import Adaptive
from support import data

X, Y = (each[:400] for each in load_digits(return_X_y=True))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([ANLLEMap()])
def test_scikit_learn_conventions_hold(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_images_get_the_map_of_a_first_run(workspace):
    rows = np.concatenate([X, X[:3]]).astype(np.uint8)
    run = workspace.open(workspace.run(rows.reshape(-1, 8, 8), features__metric="imed"))
    assert_array_equal(ANLLEMap(metric="imed").fit_transform(rows), run.map())


@pytest.mark.slow
def test_a_swiss_roll_gets_the_map_of_a_first_run(workspace):
    points, _ = data.swiss_roll(600, 0)
    model = ANLLEMap().fit(points)
    assert model.method_ == "embedding"
    assert_allclose(model.embedding_, workspace.open(workspace.run(points)).map(), atol=1e-6)
    assert_array_equal(model.transform(points + 0.01), ANLLE().fit(points).transform(points + 0.01))
    assert ANLLEMap("neighbors").fit(points).method_ == "neighbors"


def test_a_sheet_is_seen_through_copies_of_near_duplicates():
    rng = np.random.default_rng(0)
    sheet = np.pad(rng.random((300, 2)), [(0, 0), (0, 30)])
    copies = sheet[:20].repeat(20, axis=0) + 1e-5 * rng.normal(size=(400, 32))
    assert ANLLEMap().fit(np.concatenate([sheet, copies])).method_ == "embedding"


def test_flat_clusters_that_lie_far_apart_are_no_sheet():
    rng = np.random.default_rng(0)
    points = 1000 * rng.normal(size=(12, 2)).repeat(70, axis=0) + rng.normal(size=(840, 2))
    assert ANLLEMap().fit(points).method_ == "neighbors"


def test_data_of_a_high_dimension_needs_no_wider_pool(monkeypatch):
    widths, choose = set(), Adaptive.choose

    def recording(rule, candidates, points):
        widths.add(candidates.distances.shape[1])
        return choose(rule, candidates, points)

    monkeypatch.setattr(Adaptive, "choose", recording)
    assert ANLLEMap().fit(X).method_ == "neighbors"
    assert widths == set()
    # Far apart, each group could be one point of a sheet, so the rule is asked after all.
    groups = np.vstack([X[:300] + 1000 * offset for offset in range(3)])
    assert ANLLEMap().fit(groups).method_ == "neighbors"
    assert widths == {32}


def test_new_rows_land_in_their_class_and_fitted_rows_on_their_place(monkeypatch):
    model = ANLLEMap().fit(X[:300])
    placed = model.transform(X)
    assert_array_equal(placed[:300], model.embedding_)
    assert KNeighborsClassifier(1).fit(placed[:300], Y[:300]).score(placed[300:], Y[300:]) > 0.85
    monkeypatch.setattr(estimator_inputs, "_BATCH_VALUES", 64 * 7)
    assert_array_equal(model.transform(X), placed)


@pytest.mark.parametrize("method", ["neighbors", "embedding"])
def test_the_fit_survives_set_params_and_pickling(method):
    model = ANLLEMap(method, metric="imed").fit(X[:100])
    before = model.transform(X[90:120])
    model.set_params(method="auto", metric="cosine", image_shape=(4, 16))
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(X[90:120]), before)


@pytest.mark.parametrize("container", [csr_array, pd.DataFrame])
def test_the_container_and_the_random_state_change_nothing(container):
    expected = ANLLEMap().fit_transform(X[:60])
    assert_array_equal(ANLLEMap(random_state=3).fit_transform(container(X[:60])), expected)


def test_three_samples_get_three_places():
    model = ANLLEMap().fit(X[:3])
    assert len(np.unique(model.embedding_, axis=0)) == 3
    assert np.isfinite(model.transform(X[:6])).all()


@pytest.mark.parametrize(
    ("parameters", "rows", "message"),
    [
        ({}, np.ones((9, 4)), "All 9 samples are identical"),
        ({"method": "lle"}, X, "method must be 'auto' or"),
        ({"search": "fast"}, X, "search must be"),
    ],
)
def test_bad_input_is_refused(parameters, rows, message):
    with pytest.raises(InputError, match=message):
        ANLLEMap(**parameters).fit(rows)
