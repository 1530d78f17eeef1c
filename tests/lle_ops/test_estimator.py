import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles
from sklearn.base import clone
from sklearn.manifold import LocallyLinearEmbedding
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from anlle import ANLLE
from anlle.lle_ops.scores.surfaces import affine_r2, sample_surface
from support import data, reference

every_rule = pytest.mark.parametrize("rule", ["adaptive", "knn", "paper"])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([ANLLE(), ANLLE(neighbors="paper"), ANLLE(neighbors="knn", n_neighbors=5)])
def test_scikit_learn_conventions_hold(estimator, check):
    check(estimator)


def recovered(embedding, truth):
    """R² of a roll's two coordinates: the length along its spiral, and the height."""
    return [affine_r2(embedding, coordinate[:, None]) for coordinate in truth.T]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(6))
def test_the_defaults_follow_the_angle_of_a_swiss_roll(seed):
    points, angle = data.swiss_roll(1000, seed)
    assert data.unrolling(ANLLE().fit_transform(points), angle) >= 0.95


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_defaults_distort_the_height_of_a_swiss_roll_as_the_docs_say():
    rolls = [sample_surface("swiss-roll", 2000, seed=seed) for seed in range(6)]
    along, height = np.transpose(
        [recovered(ANLLE().fit_transform(r.points), r.truth) for r in rolls]
    )
    assert along.min() >= 0.999
    assert_allclose([height.min(), height.max()], [0.38, 0.84], atol=0.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["ltsa", "hessian"])
@pytest.mark.parametrize("seed", range(6))
def test_the_methods_for_surfaces_unroll_a_swiss_roll(method, seed):
    roll = sample_surface("swiss-roll", 2000, seed=seed)
    assert min(recovered(ANLLE(method=method).fit_transform(roll.points), roll.truth)) >= 0.99


@pytest.mark.filterwarnings("error:.*(component|crowded|near-duplicate)")
@pytest.mark.parametrize("n", [500, 2000, 6000])
def test_a_curve_is_not_cut_at_its_chance_gaps(n):
    points, position = data.helix(n)
    assert data.unrolling(ANLLE(1).fit_transform(points), position) >= 0.99


def test_the_defaults_follow_the_angle_of_a_large_roll_and_so_do_new_samples():
    points, angle = data.swiss_roll(5500)
    model = ANLLE().fit(points[:5000])
    assert data.unrolling(model.embedding_, angle[:5000]) >= 0.95
    assert data.unrolling(model.transform(points[5000:]), angle[5000:]) >= 0.95


def test_ltsa_unrolls_a_large_roll_and_new_samples_follow():
    roll = sample_surface("swiss-roll", 5500)
    model = ANLLE(method="ltsa").fit(roll.points[:5000])
    assert min(recovered(model.embedding_, roll.truth[:5000])) >= 0.99
    assert min(recovered(model.transform(roll.points[5000:]), roll.truth[5000:])) >= 0.99


def test_a_flat_sheet_gets_its_size_and_aspect_ratio_back():
    sheet = np.random.default_rng(0).random((600, 2)) * [30, 10]
    embedding = ANLLE().fit_transform(data.rotated(sheet, 5))
    assert_allclose(embedding.std(axis=0), sheet.std(axis=0), rtol=0.1)


def test_many_dimensional_data_gets_its_spread_along_the_eigenvectors():
    points = data.digits(300)[0]
    vectors = ANLLE(6, scale=False).fit_transform(points)
    projected = vectors @ vectors.T @ (points - points.mean(axis=0))
    scaled = ANLLE(6).fit_transform(points)
    assert_allclose(scaled @ scaled.T, projected @ projected.T, atol=1e-6)


@pytest.mark.parametrize(
    ("points", "dimension"),
    [(data.swiss_roll(500)[0], 2), (data.swiss_roll(1400)[0], 2), (data.gaussian(400, 30), 8)],
    ids=["roll", "larger roll", "gaussian"],
)
def test_knn_spans_the_subspace_of_scikit_learn(points, dimension):
    fitted, new = points[50:], points[:50]
    ours = ANLLE(dimension, neighbors="knn", n_neighbors=12).fit(fitted)
    theirs = LocallyLinearEmbedding(n_neighbors=12, n_components=dimension, eigen_solver="dense")
    theirs.fit(fitted)
    assert subspace_angles(ours.embedding_, theirs.embedding_).max() < 1e-4
    assert subspace_angles(ours.transform(new), theirs.transform(new)).max() < 1e-4


def test_the_attributes_describe_the_samples_in_their_given_order():
    points = data.gaussian(120, 6)
    model = ANLLE(3, neighbors="paper", reg=1e-2).fit(points)
    neighbors = [reference.paper_rule(row) for row in reference.distances_within(points)]
    w = reference.weights(points, points, neighbors, 1e-2)
    values, vectors = reference.eigenpairs(w, 3)
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), range(3)])
    assert_allclose(model.weights_.toarray(), w, atol=1e-11)
    assert_array_equal(model.neighbor_counts_, [len(row) for row in neighbors])
    assert_allclose(model.eigenvalues_, values, rtol=1e-8)
    assert_allclose(model.embedding_, vectors, atol=1e-8)


@every_rule
@settings(max_examples=6)
@given(st.integers(0, 999), st.sampled_from([2, 6, 20]), st.integers(-8, 8))
def test_the_embedding_ignores_rotation_shift_and_scale(rule, seed, n_features, power):
    points, factor = data.gaussian(120, n_features, seed), 10.0**power
    plain = ANLLE(neighbors=rule).fit_transform(points)
    moved = ANLLE(neighbors=rule).fit_transform((data.rotated(points, seed=seed) + 20) * factor)
    units = factor if rule == "adaptive" else 1
    assert_allclose(moved / units, plain, atol=1e-5 * np.abs(plain).max())


@pytest.mark.slow
@every_rule
@settings(max_examples=4)
@given(st.integers(0, 999))
def test_row_order_changes_nothing_even_among_ties(rule, seed):
    points, order = data.digits(150, seed)[0], np.random.default_rng(seed).permutation(150)
    model = ANLLE(4, neighbors=rule)
    assert_array_equal(model.fit_transform(points[order]), model.fit_transform(points)[order])


@pytest.mark.slow
def test_a_grid_search_tunes_it_inside_a_pipeline():
    pipeline = make_pipeline(ANLLE(), KNeighborsClassifier(1))
    search = GridSearchCV(pipeline, {"anlle__n_components": [1, 15]}, cv=2, error_score="raise")
    search.fit(*data.digits(400))
    assert search.best_params_ == {"anlle__n_components": 15}
    assert search.best_score_ > 0.85


def test_data_frames_keep_their_index_and_get_named_columns():
    frame = pd.DataFrame(data.gaussian(60, 3), index=range(100, 160), columns=list("xyz"))
    model = ANLLE().set_output(transform="pandas")
    for result in (model.fit_transform(frame), model.transform(frame + 0.1)):
        assert list(result.columns) == ["anlle0", "anlle1"]
        assert result.index.equals(frame.index)


@every_rule
def test_pickled_and_cloned_models_place_samples_alike(rule):
    points, new = np.split(data.digits(150)[0], [120])
    model = ANLLE(3, neighbors=rule, reg=1e-2, scale=True).fit(points)
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(new), model.transform(new))
    assert_array_equal(clone(model).fit(points).transform(new), model.transform(new))


def test_changing_the_input_after_fitting_leaves_the_model_alone():
    points, new = np.split(data.gaussian(100, 4), [80])
    model = ANLLE().fit(points)
    before = model.transform(new)
    points[:] = 0
    assert_array_equal(model.transform(new), before)


@pytest.mark.parametrize("change", [{"metric": "euclidean"}, {"image_shape": (4, 16)}])
def test_new_samples_are_measured_as_the_fitted_ones_whatever_is_set_later(change):
    points, new = np.split(data.digits(100)[0], [80])
    model = ANLLE(metric="imed").fit(points)
    before = model.transform(new)
    assert_array_equal(model.set_params(**change).transform(new), before)
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(new), before)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"reg": 0}, "reg must be a positive"),
        ({"reg": np.nan}, "reg must be a positive"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"n_jobs": 1.5}, "n_jobs"),
        ({"scale": "no"}, "scale"),
        ({"n_components": 2.5}, "n_components"),
        ({"neighbors": 12}, "n_neighbors=12"),
        ({"method": "le"}, "Did you mean 'lle'"),
    ],
)
def test_a_wrong_parameter_is_named(parameters, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ANLLE(**parameters).fit(data.gaussian(30, 3))


def test_a_neighbour_count_without_its_rule_draws_a_warning_and_changes_nothing():
    points = data.gaussian(30, 5)
    with pytest.warns(UserWarning, match="no effect unless neighbors='knn'"):
        embedding = ANLLE(n_neighbors=5).fit_transform(points)
    assert_array_equal(embedding, ANLLE().fit_transform(points))


@pytest.mark.slow
def test_approximate_search_finds_nearly_the_exact_graph():
    points = data.rotated(data.gaussian(3000, 5), 40)
    exact, rough = (
        ANLLE(neighbors="knn", search=how).fit(points) for how in ("exact", "approximate")
    )
    assert (exact.weights_ * rough.weights_).nnz >= 0.95 * exact.weights_.nnz
    with pytest.raises(ValueError, match="cannot be approximate"):
        ANLLE(neighbors="paper", search="approximate").fit(points[:50])
