import re
import tracemalloc
import warnings
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles

from anlle import ANLLE
from anlle.lle_ops import estimator
from anlle.lle_ops.blocks.runner import Budget
from anlle.lle_ops.errors import InputError
from support import data, reference

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")

# How to make n samples from a seed, and the dimension to embed them in.
KINDS = {
    "roll": (lambda n, seed=0: data.swiss_roll(n, seed)[0], 2),
    "digits": (lambda n, seed=0: data.digits(n, seed)[0], 10),
    "gaussian": (lambda n, seed=0: data.gaussian(n, 5, seed), 5),
}
every_kind = pytest.mark.parametrize(("make", "dimension"), KINDS.values(), ids=KINDS)
every_rule = pytest.mark.parametrize("rule", ["adaptive", "knn", "paper"])


def assert_embedded_alike(embedding, expected):
    centred = embedding - embedding.mean(axis=0)
    assert subspace_angles(centred, expected).max() < 0.15
    assert np.linalg.norm(centred) == pytest.approx(np.linalg.norm(expected), rel=0.05)


@every_rule
@every_kind
@pytest.mark.parametrize("count", [1, 12])
def test_copies_share_coordinates_and_are_not_their_own_neighbours(rule, make, dimension, count):
    points = make(150)
    model = ANLLE(dimension, neighbors=rule).fit(data.with_copies(points, count))
    expected = ANLLE(dimension, neighbors=rule).fit_transform(points)
    assert np.isfinite(expected).all()
    assert_array_equal(model.embedding_, data.with_copies(expected, count))
    assert not model.weights_.diagonal().any()
    assert not model.weights_.toarray()[150:, 0].any()


@every_rule
def test_identical_rows_are_refused_as_such(rule):
    with pytest.raises(InputError, match="All 40 samples are identical"):
        ANLLE(neighbors=rule).fit(np.full((40, 3), 7.0))


@pytest.mark.slow
@every_kind
@pytest.mark.parametrize(
    ("count", "noise"), [(50, 1e-9), (50, 1e-3), (50, 0.1), (4, 1e-3), (300, 0.02), (1200, 1e-3)]
)
def test_near_identical_rows_land_together_and_cost_no_coordinate(make, dimension, count, noise):
    points = make(950)
    with pytest.warns(UserWarning, match=f"without {count:,} crowded"):
        embedding = ANLLE(dimension).fit_transform(data.with_near_duplicates(points, count, noise))
    others, group = embedding[:950], embedding[950:]
    assert_embedded_alike(others, ANLLE(dimension).fit_transform(points))
    assert np.linalg.norm(group - others[0], axis=1).max() < 0.5 * data.spacing(others)


@every_kind
def test_a_near_duplicate_group_far_from_the_rest_lands_together_and_costs_no_coordinate(
    make, dimension
):
    points = make(500)
    lonely = data.with_outlier(points, 3)
    embedding = ANLLE(dimension).fit_transform(data.with_near_duplicates(lonely, 40, row=500))
    others, group = embedding[:500], embedding[500:]
    assert_embedded_alike(others, ANLLE(dimension).fit_transform(points))
    assert np.ptp(group, axis=0).max() < 0.5 * data.spacing(others)


@pytest.mark.parametrize("frames", [2, 6, 12, 60])
def test_data_that_is_near_duplicates_throughout_is_embedded_group_by_group(frames):
    points = data.gaussian(150, 5)
    clips = np.repeat(points, frames, axis=0) + 1e-4 * data.gaussian(150 * frames, 5, seed=1)
    embedding = ANLLE(5).fit_transform(clips)
    assert_embedded_alike(embedding[::frames], ANLLE(5).fit_transform(points))


@pytest.mark.parametrize("rule", ["knn", "paper"])
def test_published_rules_only_warn_of_near_duplicates(rule):
    with pytest.warns(UserWarning, match="crowded samples .* may take up"):
        model = ANLLE(neighbors=rule).fit(data.with_near_duplicates(data.digits(200)[0], 20))
    assert model.weights_.toarray()[200:, 200:].any(axis=0).sum() > 10


@pytest.mark.slow
@every_kind
@pytest.mark.parametrize("seed", range(3))
def test_ordinary_data_is_fitted_whole_without_a_warning(make, dimension, seed):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ANLLE(dimension).fit(make(600, seed))
    assert not caught


@pytest.mark.slow
@every_rule
@every_kind
@pytest.mark.parametrize(("size", "scale"), [(200, 1), (40, 1), (150, 0.05)])
def test_far_apart_groups_each_keep_their_shape(rule, make, dimension, size, scale):
    first, second = make(200), scale * make(size, seed=1)
    with pytest.warns(
        UserWarning, match=f"2 components .200 distinct samples, such as row .*; {size} distinct"
    ):
        embedding = ANLLE(dimension, neighbors=rule).fit_transform(data.far_apart(first, second))
    assert embedding.shape == (200 + size, dimension)
    for group, part in zip((first, second), np.split(embedding, [200]), strict=True):
        alone = ANLLE(dimension, neighbors=rule).fit_transform(group)
        assert data.neighbors_kept(group, part) > 0.7 * data.neighbors_kept(group, alone)
        assert part.std(axis=0).max() > 0.1 * scale * embedding.std(axis=0).max()
    nearest = reference.distances_within(embedding).argmin(axis=1)
    assert_array_equal(nearest < 200, np.arange(200 + size) < 200)


def test_many_components_are_laid_out_clear_of_one_another():
    centres = 1000 * data.gaussian(12, 4, seed=1)
    embedding = ANLLE().fit_transform(np.repeat(centres, 30, axis=0) + data.gaussian(360, 4))
    nearest = reference.distances_within(embedding).argmin(axis=1)
    assert_array_equal(nearest // 30, np.arange(360) // 30)


@pytest.mark.slow
@every_kind
@pytest.mark.parametrize("factor", [1e3, 1e9])
def test_a_far_outlier_leaves_the_others_as_they_were(make, dimension, factor):
    points = make(600)
    with pytest.warns(UserWarning, match=r"1 outlier.*\(row 600\)"):
        embedding = ANLLE(dimension).fit_transform(data.with_outlier(points, factor))
    assert_embedded_alike(embedding[:600], ANLLE(dimension).fit_transform(points))


@pytest.mark.slow
@every_rule
@pytest.mark.parametrize("n_features", [4, 40])
@pytest.mark.parametrize(
    "make",
    [
        pytest.param(data.near_ten_thousand, id="near 10,000"),
        pytest.param(data.full_range_bytes, id="bytes"),
        pytest.param(lambda *shape: (1e-8 * data.gaussian(*shape)).astype(np.float32), id="1e-8"),
        pytest.param(lambda *shape: (1e8 * data.gaussian(*shape)).astype(np.float32), id="1e8"),
    ],
)
def test_narrow_dtypes_get_the_neighbours_of_centred_float64(rule, n_features, make):
    points = make(150, n_features)
    model = ANLLE(neighbors=rule).fit(points)
    centred = points - np.median(points.astype(np.float64), axis=0)
    chosen = model.weights_.toarray() != 0
    distances = reference.distances_within(centred)
    # Stated by distance, so that either of two tied neighbours will do.
    farthest_in = np.max(distances, axis=1, where=chosen, initial=0)
    assert (farthest_in <= np.min(distances, axis=1, where=~chosen, initial=np.inf)).all()
    expected = reference.weights(centred, centred, map(np.flatnonzero, chosen), model._model.reg)
    assert_allclose(model.weights_.toarray(), expected, atol=1e-9)
    assert np.isfinite(model.embedding_).all()


@every_rule
@pytest.mark.parametrize("n_features", [3, 20])
def test_differences_too_small_to_square_are_refused(rule, n_features):
    with pytest.raises(InputError, match="Scale the data up"):
        ANLLE(neighbors=rule).fit(1e-170 * data.gaussian(50, n_features))


@pytest.mark.slow
@every_rule
@pytest.mark.parametrize(
    "points",
    [data.grid(15), 0.1 * data.grid(6, 3, 16), data.rotated(data.grid(15), 600)],
    ids=["square", "cube", "turned"],
)
def test_a_grid_gives_one_result_for_any_block_size_and_worker_count(rule, points, monkeypatch):
    expected = ANLLE(3, neighbors=rule, n_jobs=1).fit(points)
    for block_rows, n_jobs in [(17, 1), (100, 3)]:
        monkeypatch.setattr(estimator, "Budget", partial(Budget, block_rows=block_rows))
        model = ANLLE(3, neighbors=rule, n_jobs=n_jobs).fit(points)
        assert_array_equal(model.weights_.indices, expected.weights_.indices)
        assert_allclose(model.embedding_, expected.embedding_, atol=1e-6)


@pytest.mark.parametrize("k", [0, 20, 21])
def test_an_impossible_neighbour_count_is_refused_with_the_range(k):
    with pytest.raises(InputError, match="between 1 and 19"):
        ANLLE(neighbors="knn", n_neighbors=k).fit(data.gaussian(20, 3))


@every_rule
@pytest.mark.parametrize("dimension", [0, 20, 21])
def test_an_impossible_dimension_is_refused_with_the_range(rule, dimension):
    with pytest.raises(InputError, match="between 1 and 19"):
        ANLLE(dimension, neighbors=rule).fit(data.with_copies(data.gaussian(20, 3), 5))


@every_rule
@pytest.mark.parametrize("n", [0, 1, 2])
def test_too_few_samples_are_refused_with_the_minimum(rule, n):
    with pytest.raises(InputError, match="at least 3 distinct samples"):
        ANLLE(1, neighbors=rule).fit(data.gaussian(n, 3))


@pytest.mark.parametrize("rule", ["adaptive", "paper"])
@pytest.mark.parametrize("n", [3, 4, 9, 17])
@pytest.mark.parametrize("make", [np.eye, partial(data.gaussian, n_features=1), data.grid])
def test_the_smallest_inputs_give_every_dimension_that_they_allow(rule, n, make):
    points = make(n)[:n]
    model = ANLLE(n - 1, neighbors=rule).fit(points)
    assert model.embedding_[:, 0].std() > 1e-3
    assert np.isfinite(model.transform(np.vstack([points, points + 0.1]))).all()


@pytest.mark.parametrize(
    ("value", "shown"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e200, r"1e\+200")]
)
def test_an_unusable_value_is_refused_with_its_row(value, shown):
    points = data.gaussian(40, 9000)
    model = ANLLE().fit(points)
    points[33, 2] = value
    for step in (model.transform, model.fit):
        with pytest.raises(InputError, match=f"Row 33 holds {shown} in feature 2"):
            step(points)


@pytest.mark.slow
@every_rule
@every_kind
def test_fitting_and_transforming_are_repeatable(rule, make, dimension):
    clean, new = np.split(make(220), [200])
    points = data.with_copies(data.with_near_duplicates(clean, 10), 2)
    model = ANLLE(dimension, neighbors=rule).fit(points)
    assert_array_equal(ANLLE(dimension, neighbors=rule).fit_transform(points), model.embedding_)
    mixed = model.transform(np.vstack([new, points]))
    assert_array_equal(mixed[20:], model.embedding_)
    alone = np.vstack([model.transform(row[None]) for row in new])
    assert_allclose(alone, mixed[:20], atol=1e-11 * np.abs(mixed).max())


def test_two_fits_by_the_sparse_route_are_identical():
    points = data.swiss_roll(2000)[0]
    assert_array_equal(ANLLE().fit_transform(points), ANLLE().fit_transform(points))


@pytest.mark.slow
def test_10000_features_with_500_neighbours_stay_within_the_budget(monkeypatch):
    memory = 300_000_000
    monkeypatch.setattr(estimator, "Budget", partial(Budget, memory=memory))
    points = data.full_range_bytes(501, 10_000)
    tracemalloc.start()
    try:
        model = ANLLE(neighbors="knn", n_neighbors=500, n_jobs=2).fit(points)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < memory
    assert_array_equal(model.neighbor_counts_, 500)


def test_the_paper_rule_refuses_60000_rows_before_any_search(monkeypatch):
    monkeypatch.setattr(estimator, "search", lambda *args, **kwargs: pytest.fail("searched"))
    with pytest.raises(InputError, match=r"60,000 samples.* edges.* GB.*'adaptive'"):
        ANLLE(neighbors="paper").fit(data.gaussian(60_000, 3))


def test_many_small_classes_are_components_and_not_near_duplicates():
    classes = np.repeat(np.arange(60), 30)
    points = 5 * data.gaussian(60, 20)[classes] + data.gaussian(1800, 20, seed=1)
    with pytest.warns(UserWarning, match=r"\d\d components") as caught:
        ANLLE().fit(points)
    assert not any(re.search("crowded|near-duplicate", str(each.message)) for each in caught)


def test_a_handful_of_samples_keeps_its_classes_apart_in_all_its_dimensions():
    points = data.gaussian(12, 100) + 3 * data.gaussian(2, 100, seed=1).repeat(6, axis=0)
    model = ANLLE(11).fit(points)
    assert model.intrinsic_dimension_ < 3
    before, after = (np.linalg.norm(x[:, None] - x, axis=2) for x in (points, model.embedding_))
    np.testing.assert_allclose(after, before, atol=1e-6)
