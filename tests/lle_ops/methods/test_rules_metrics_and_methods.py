"""Each rule, metric and method, by the property that it exists for."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import eigh, subspace_angles
from scipy.spatial.distance import cdist, pdist
from sklearn.manifold import LocallyLinearEmbedding, trustworthiness
from sklearn.neighbors import KNeighborsClassifier

from anlle import ANLLE
from anlle.lle_ops.blocks.runner import Budget, ThreadRunner
from anlle.lle_ops.eigen import dense, factored, iterative, solve
from anlle.lle_ops.eigen.polynomial import InMatrix
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.metrics.cosine import cosine
from anlle.lle_ops.metrics.gradients import gradients
from anlle.lle_ops.metrics.imed import imed
from anlle.lle_ops.neighbors.supervision import Supervision, diameter
from anlle.lle_ops.registry import METHODS
from anlle.lle_ops.scores.quality import NeighborRanks
from anlle.lle_ops.search.candidates import find
from support import data, reference

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RUNNER = ThreadRunner()
ROLL, ANGLE = data.swiss_roll(600)


def chosen(points, **settings):
    return ANLLE(1, **settings).fit(points).weights_.toarray() != 0


def unexplained(embedding, truth):
    basis = np.column_stack([embedding, np.ones(len(truth))])
    return (
        (truth - basis @ np.linalg.lstsq(basis, truth)[0]).var(axis=0) / truth.var(axis=0)
    ).max()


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
    with pytest.warns(UserWarning, match="120 near-duplicate"):
        model.fit(np.vstack([points, 2 * points, 3 * points]))
    assert_allclose(model.eigenvalues_, expected, rtol=1e-6, atol=1e-12)


def test_supervision_by_one_class_says_that_it_does_nothing():
    with pytest.warns(UserWarning, match="fewer than two classes"):
        model = ANLLE(supervision=1).fit(ROLL[:100], np.tile([-1, 1], 50))
    assert model.supervision_ == 0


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


@pytest.mark.slow
@pytest.mark.parametrize("method", ["ltsa", "modified"])
@pytest.mark.parametrize("points", [ROLL, data.rotated(ROLL, 20) + 0.05 * data.gaussian(600, 20)])
def test_with_fixed_k_a_method_agrees_with_scikit_learn(method, points):
    theirs = LocallyLinearEmbedding(n_neighbors=12, method=method, eigen_solver="dense")
    ours = ANLLE(neighbors="knn", n_neighbors=12, method=method)
    assert subspace_angles(ours.fit_transform(points), theirs.fit_transform(points)).max() < 1e-4


@pytest.mark.parametrize("method", ["ltsa", "hessian"])
def test_a_tangent_method_flattens_a_bent_sheet_with_a_hole(method):
    sheet = np.random.default_rng(0).uniform(-1, 1, (700, 2)) * [2, 1]
    sheet = sheet[np.abs(sheet).max(axis=1) > 0.4]
    bent = np.column_stack([np.cos(sheet[:, 0]), np.sin(sheet[:, 0]), sheet[:, 1]])
    model = ANLLE(method=method).fit(bent[50:])
    assert len(set(model.neighbor_counts_)) > 3
    assert unexplained(model.embedding_, sheet[50:]) < 1e-3
    assert unexplained(model.transform(bent[:50]), sheet[:50]) < 1e-2


def test_laplacian_solves_the_generalised_problem():
    points = data.gaussian(150, 4)
    model = ANLLE(3, neighbors="knn", method="laplacian").fit(points)
    squared, edges = cdist(points, points, "sqeuclidean"), model.weights_.toarray() != 0
    heat = edges * np.exp(-squared / squared.mean(axis=1, where=edges, keepdims=True))
    degree = np.diag((affinity := (heat + heat.T) / 2).sum(axis=1))
    values, vectors = eigh(degree - affinity, degree)
    assert_allclose(model.eigenvalues_, values[1:4])
    assert subspace_angles(model.embedding_, vectors[:, 1:4]).max() < 1e-6


def test_npe_is_the_best_linear_map_and_places_by_it():
    points, new = data.gaussian(150, 6), 50 * data.gaussian(20, 6, seed=1)
    model, centred = ANLLE(2, method="npe").fit(points), points - points.mean(axis=0)
    cost = reference.cost_matrix(model.weights_.toarray())
    values, axes = eigh(centred.T @ cost @ centred, centred.T @ centred)
    assert_allclose(model.eigenvalues_, values[:2])
    everything = np.vstack([points, new])
    assert unexplained(everything @ axes[:, :2], model.transform(everything)) < 1e-12


def test_npe_says_when_the_data_span_too_few_dimensions():
    points = data.gaussian(150, 3) @ data.gaussian(3, 8, seed=1)
    with pytest.warns(UserWarning, match=r"span only 3 dimension\(s\).*last 2 coordinate"):
        embedding = ANLLE(5, method="npe").fit_transform(points)
    assert embedding.any(axis=0).tolist() == [True, True, True, False, False]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["ltsa", "laplacian"])
@pytest.mark.parametrize(
    "route", [factored.solve, partial(iterative.solve, make_filter=InMatrix, products=1e7)]
)
def test_every_route_solves_a_cost_without_a_factor(method, route, monkeypatch):
    embed, points = ANLLE(3, method=method, scale=False).fit_transform, data.digits(300)[0]
    monkeypatch.setattr(solve, "_routes", lambda problem: {"dense": dense.solve})
    expected = embed(points)
    monkeypatch.setattr(solve, "_routes", lambda problem: {"only": route})
    assert subspace_angles(embed(points), expected).max() < 1e-4


@pytest.mark.parametrize("method", METHODS.entries)
def test_every_method_copes_with_copies_near_duplicates_and_separate_parts(method):
    points = data.with_copies(
        data.with_near_duplicates(data.far_apart(ROLL[:200], ROLL[200:400])), 20
    )
    embedding = ANLLE(method=method).fit_transform(points)
    assert np.isfinite(embedding).all()
    assert min(embedding[:200].std(), embedding[200:400].std()) > 0


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"method": "ltsa", "neighbors": "paper"}, "large share"),
        ({"method": "modified", "neighbors": "nle"}, "too few"),
        ({"method": "hessian", "supervision": 0.3}, "cuts apart"),
        ({"method": "hessian", "n_components": 30}, "496 neighbours"),
        ({"method": "hessian", "neighbors": "knn", "n_neighbors": 5}, "needs 6 neighbours"),
        ({"method": "ltsa", "n_components": 4}, "3 features"),
        ({"neighbors": "nle", "supervision": 1}, "true ones"),
        ({"method": "hessian", "n_components": 1}, "Along a curve"),
        ({"neighbors": "epsilon"}, "needs its radius"),
        ({"metric": "imed"}, "image_shape"),
        ({"supervision": 1}, "requires y"),
    ],
)
def test_a_combination_without_meaning_is_refused_with_the_reason(settings, reason):
    with pytest.raises(InputError, match=reason):
        ANLLE(**settings).fit(ROLL[:100])


def test_quality_agrees_with_scikit_learn():
    points = data.gaussian(200, 6)
    found = NeighborRanks.of(points, Budget()).measure(flat := points[:, :2])
    assert found == pytest.approx(
        {
            "trustworthiness": trustworthiness(points, flat, n_neighbors=12),
            "continuity": trustworthiness(flat, points, n_neighbors=12),
            "neighbor_recall": data.neighbors_kept(points, flat, 12),
        }
    )
    model = ANLLE(method="ltsa").fit(data.swiss_roll()[0])
    assert model.quality()["trustworthiness"] > 0.99
    assert model.intrinsic_dimension_ == pytest.approx(2, abs=0.3)


def test_a_wasted_coordinate_is_warned_of(recwarn):
    strip = np.random.default_rng(0).random((600, 2)) * [12, 1]
    with pytest.warns(UserWarning, match="Coordinate 2 is merely a function"):
        ANLLE(method="laplacian").fit(strip)
    clique = data.with_near_duplicates(data.with_outlier(data.digits(300)[0], 2), count=2, row=300)
    with pytest.warns(UserWarning, match="spike on 5 samples"):
        ANLLE(5, neighbors="knn", n_neighbors=12).fit(clique)
    recwarn.clear()
    ANLLE(method="ltsa").fit(strip)
    assert not recwarn.list
