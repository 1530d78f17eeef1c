"""Each embedding method, by the property that it exists for."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh, subspace_angles
from scipy.spatial.distance import cdist
from sklearn.manifold import LocallyLinearEmbedding

from anlle import ANLLE
from anlle.lle_ops.eigen import dense, factored, iterative, solve
from anlle.lle_ops.eigen.polynomial import InMatrix
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.registry import METHODS
from support import data, reference

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROLL, ANGLE = data.swiss_roll(600)


def unexplained(embedding, truth):
    basis = np.column_stack([embedding, np.ones(len(truth))])
    return (
        (truth - basis @ np.linalg.lstsq(basis, truth)[0]).var(axis=0) / truth.var(axis=0)
    ).max()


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
    with pytest.warns(UserWarning, match=r"span only 3 dimensions.*last 2 coordinate"):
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
