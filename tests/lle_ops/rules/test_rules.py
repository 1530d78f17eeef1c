import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from anlle.lle_ops.blocks.runner import Budget, ThreadRunner
from anlle.lle_ops.embedding.placement import place
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.neighbors.selection import find_neighborhoods, make_rule
from anlle.lle_ops.search.candidates import find
from anlle.lle_ops.search.intrinsic_dimension import probe_dimension
from support import data, reference

RUNNER = ThreadRunner(Budget(memory=2_000_000, workers=2, block_rows=64))
PLAIN = {
    "knn": lambda row, rule: reference.knn_rule(row, rule.k),
    "paper": lambda row, rule: reference.paper_rule(row),
    "adaptive": lambda row, rule: reference.adaptive_rule(row, rule.pool),
}
every_rule = pytest.mark.parametrize("name", PLAIN)
both_homes = pytest.mark.parametrize("held", [np.asarray, data.OnDisk], ids=["memory", "disk"])
both_kinds = pytest.mark.parametrize(
    "points", [data.swiss_roll(200)[0], data.digits(200)[0]], ids=["roll", "digits"]
)


def neighborhoods(points, name, among=None):
    rule = make_rule(name)
    return find_neighborhoods(points, find(points, rule.width, RUNNER), rule, RUNNER, among)


def lists(graph):
    return [sorted(row) for row in np.split(graph.indices, graph.indptr[1:-1])]


@every_rule
@both_homes
@both_kinds
@pytest.mark.parametrize("among", [None, np.arange(0, 200, 2)], ids=["all", "half"])
def test_a_rule_chooses_what_its_definition_says(name, held, points, among):
    found = neighborhoods(held(points), name, among)
    distances = reference.distances_within(points if among is None else points[among])
    expected = [PLAIN[name](row, found.rule) for row in distances]
    assert lists(found.graph) == expected
    chosen = [row[columns] for row, columns in zip(distances, expected, strict=True)]
    assert_allclose(found.nearest, distances.min(axis=1))
    assert_allclose(found.reach, [np.sqrt(np.mean(row**2)) for row in chosen])
    assert (found.threshold >= np.array([row.max() for row in chosen]) * (1 - 1e-12)).all()


@every_rule
@both_homes
@both_kinds
def test_new_samples_are_placed_by_the_same_rule_and_weights(name, held, points):
    fitted, new = points[:130], points[130:]
    rule = neighborhoods(fitted, name).rule
    placed = place(held(new), held(fitted), rule, 1e-3, RUNNER)
    chosen = [PLAIN[name](row, rule) for row in reference.distances(new, fitted)]
    expected = reference.weights(new, fitted, chosen, 1e-3)
    assert_allclose(placed.weights.toarray(), expected, atol=1e-10)
    assert_allclose(placed.error, np.linalg.norm(new - expected @ fitted, axis=1), rtol=1e-7)


def test_the_paper_rule_keeps_all_when_all_tie():
    found = neighborhoods(data.rotated(np.eye(12)), "paper")
    assert_array_equal(found.graph.counts, 11)


@pytest.mark.parametrize("dimension", [1, 2, 5])
def test_the_intrinsic_dimension_ignores_the_space_around_it(dimension):
    points = data.rotated(data.gaussian(600, dimension), 30)
    assert probe_dimension(points, RUNNER) == pytest.approx(dimension, rel=0.15)


@pytest.mark.parametrize(
    ("n_samples", "dimension", "pool"),
    [(1000, 1, 32), (1000, 2, 48), (1000, 50, 256), (200, 50, 96), (60_000, 50, 64), (5, 2, 4)],
)
def test_the_pool_grows_with_the_dimension_within_what_the_size_allows(n_samples, dimension, pool):
    assert make_rule("adaptive").tuned(n_samples, lambda: dimension).width == pool


def test_a_misspelt_rule_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'adaptive'"):
        make_rule("adaptiv")
