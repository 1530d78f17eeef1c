"""ANLLE where a program had scikit-learn's LocallyLinearEmbedding."""

import lzma
import pickle

import numpy as np
import pytest
from compatibility import release
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.manifold import LocallyLinearEmbedding

from anlle import ANLLE
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.estimator_inputs import label_codes
from support import data

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROLL = data.swiss_roll(300)[0]


@pytest.mark.parametrize("method", ["standard", "ltsa", "modified"])
def test_the_same_arguments_give_the_same_embedding_and_error(method):
    theirs = LocallyLinearEmbedding(n_neighbors=10, method=method, eigen_solver="dense").fit(ROLL)
    ours = ANLLE(neighbors="knn", **theirs.get_params()).fit(ROLL)
    assert_allclose(np.abs(ours.embedding_), np.abs(theirs.embedding_), atol=1e-5)
    assert ours.reconstruction_error_ == pytest.approx(theirs.reconstruction_error_, rel=1e-5)


@pytest.mark.parametrize(
    "points", [ROLL, data.far_apart(ROLL[:200], ROLL[200:])], ids=["connected", "two components"]
)
def test_the_reconstruction_error_is_that_of_the_unscaled_embedding(points):
    model = ANLLE(scale=False).fit(points)
    residual = model.embedding_ - model.weights_ @ model.embedding_
    assert model.reconstruction_error_ == pytest.approx(np.square(residual).sum(), rel=1e-6)
    assert ANLLE(scale=True).fit(points).reconstruction_error_ == model.reconstruction_error_


@pytest.mark.parametrize(
    "arguments",
    [
        {"method": "standard", "hessian_tol": 1e-3, "modified_tol": 0},
        {"eigen_solver": "arpack", "tol": 1e-3, "max_iter": 1, "random_state": 7},
        {"eigen_solver": "dense", "tol": 0, "random_state": np.random.RandomState(0)},
        {"neighbors_algorithm": "ball_tree"},
    ],
)
def test_arguments_that_tune_an_algorithm_change_no_result(arguments):
    assert_array_equal(ANLLE(**arguments).fit_transform(ROLL), ANLLE().fit_transform(ROLL))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"eigen_solver": "lobpcg"}, "Leave it at 'auto'"),
        ({"neighbors_algorithm": "hnsw"}, "search='approximate'"),
        ({"tol": 1e-9}, "nearest is tol=1e-06"),
        ({"reg": 0}, "use 1e-9"),
        ({"max_iter": 0}, "max_iter"),
        ({"hessian_tol": -1}, "hessian_tol"),
        ({"random_state": "seed"}, "seed"),
    ],
)
def test_a_value_without_a_counterpart_is_refused_with_advice(arguments, message):
    with pytest.raises(ValueError, match=message):
        ANLLE(**arguments).fit(ROLL)


def test_each_component_counts_as_one_eigenproblem():
    assert ANLLE().fit(data.far_apart(ROLL[:200], ROLL[200:])).n_iter_ == 2


def test_an_attribute_that_is_not_there_says_why():
    with pytest.raises(NotFittedError):
        _ = ANLLE().reconstruction_error_
    with pytest.raises(AttributeError, match="nearest is weights_"):
        _ = ANLLE().fit(ROLL).nbrs_


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_sparse_input_gives_what_dense_input_does(kind, dtype):
    points = data.digits(100)[0].astype(dtype)
    dense, model = ANLLE().fit(points[:80]), ANLLE().fit(kind(points[:80]))
    assert_array_equal(model.embedding_, dense.embedding_)
    assert_array_equal(model.transform(kind(points)), dense.transform(points))


def test_sparse_input_too_large_to_make_dense_is_refused():
    huge = sparse.eye_array(100_000, 5_000)
    fitted = ANLLE().fit(data.gaussian(20, 5_000))
    for call in (ANLLE().fit, fitted.transform):
        with pytest.raises(InputError, match=r"limit of 250,000,000 values.*TruncatedSVD"):
            call(huge)


def test_a_nan_in_sparse_input_is_located():
    points = data.digits(30)[0]
    points[7, 3] = np.nan
    with pytest.raises(InputError, match="Row 7 holds NaN in feature 3"):
        ANLLE().fit(sparse.csr_array(points))


def test_labels_become_sorted_classes_and_codes():
    classes, codes = label_codes(["b", None, "a", "", "b", -1, np.nan], 7)
    assert (classes.tolist(), codes.tolist()) == (["a", "b"], [1, -1, 0, -1, 1, -1, -1])


def test_a_released_pickle_gains_the_new_parameters_and_keeps_its_metric():
    pickled = lzma.decompress((release.HERE / "estimators-1.pickle.xz").read_bytes())
    model, expected = pickle.loads(pickled)[release.ESTIMATORS.index({"metric": "imed"})]
    assert model.get_params() == ANLLE(metric="imed").get_params()
    assert repr(model) == "ANLLE(metric='imed')"
    assert model.reconstruction_error_ == pytest.approx(model.eigenvalues_.sum())
    model.set_params(metric="cosine")
    assert_allclose(model.transform(255 - release.ROWS[:3]), expected["new"], rtol=1e-4)
    refitted = model.fit_transform(release.ROWS)
    assert_array_equal(refitted, ANLLE(metric="cosine").fit_transform(release.ROWS))
