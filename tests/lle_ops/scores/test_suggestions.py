"""Suggested labels: who may vote, how far a few labels reach, and what a confidence is worth."""

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.neighbors import KNeighborsClassifier

from anlle import ANLLEClassifier
from anlle.lle_ops.blocks.runner import ThreadRunner
from anlle.lle_ops.neighbors.convex import convex_graph
from anlle.lle_ops.scores import propagation
from anlle.lle_ops.scores.suggestions import suggest
from anlle.lle_ops.search.candidates import find
from support.data import digits, gaussian

POINTS, LABELS = digits(800)


def graph_of(points):
    return convex_graph(points, find(points, 32, ThreadRunner()), ThreadRunner())


@pytest.fixture(scope="module")
def graph():
    return graph_of(POINTS)


def first_of_each(labels, count):
    rank = np.array([(labels[:i] == label).sum() for i, label in enumerate(labels)])
    return np.where(rank < count, labels, -1)


def test_with_every_label_it_is_the_vote_of_the_squared_weights(graph):
    votes, _ = suggest(graph, LABELS, 10)
    shares = np.einsum("ik,ikc->ic", graph.weights**2, np.eye(10)[LABELS[graph.columns]])
    np.testing.assert_allclose(votes.shares.toarray(), shares / shares.sum(1)[:, None], atol=1e-6)
    np.testing.assert_allclose(votes.probabilities.max(axis=1), votes.confidence)


@pytest.mark.parametrize("count", [2, 30, 800])
def test_a_samples_own_label_has_no_say_in_its_vote(graph, count):
    codes = first_of_each(LABELS, count)
    before = suggest(graph, codes, 10)[0].shares
    for row in np.flatnonzero(codes >= 0)[:3]:
        changed = np.where(np.arange(800) == row, (codes + 1) % 10, codes)
        assert not (suggest(graph, changed, 10)[0].shares[[row]] != before[[row]]).nnz


def test_copies_do_not_vouch_for_a_wrong_label():
    points = np.vstack([POINTS, np.tile(POINTS[:4], (3, 1)) + 0.2 * gaussian(12, 64)])
    codes = np.concatenate([(LABELS[:4] + 1) % 10, LABELS[4:], np.tile((LABELS[:4] + 1) % 10, 3)])
    assert (ANLLEClassifier().fit(points, codes).suggested_[:4] == LABELS[:4]).all()


def test_one_label_a_class_goes_much_farther_than_the_nearest_label(graph):
    known = (codes := first_of_each(LABELS, 1)) >= 0
    nearest = KNeighborsClassifier(1).fit(POINTS[known], LABELS[known]).score(POINTS, LABELS)
    assert (suggest(graph, codes, 10)[0].suggested == LABELS)[~known].mean() > nearest + 0.1


@pytest.mark.parametrize("most_values", [propagation.MOST_VALUES, 0])
def test_a_label_reaches_the_far_end_of_a_long_shape(monkeypatch, most_values):
    monkeypatch.setattr(propagation, "MOST_VALUES", most_values)
    points, labels = make_moons(4000, noise=0.03, random_state=0)
    codes = first_of_each(labels, 1)
    assert (suggest(graph_of(points), codes, 2)[0].suggested == labels)[codes < 0].all()


def test_a_component_without_a_label_gets_no_suggestion():
    votes, _ = suggest(
        graph_of(np.vstack([POINTS, POINTS[:50] + 1000])), np.r_[LABELS, [-1] * 50], 10
    )
    assert (votes.suggested[800:] == -1).all()
    assert not votes.confidence[800:].any()


@pytest.mark.parametrize("noise", [0, 0.3])
def test_confidence_is_calibrated_however_noisy_the_labels(graph, noise):
    random = np.random.default_rng(0)
    codes = np.where(random.random(800) < noise, random.integers(10, size=800), LABELS)
    votes, _ = suggest(graph, codes, 10)
    gaps = np.bincount(
        (5 * votes.confidence).astype(int), (votes.suggested == codes) - votes.confidence
    )
    assert np.abs(gaps).sum() / 800 < (0.1 if noise else 0.05)


@pytest.mark.slow
def test_five_thousand_small_classes_are_told_apart():
    labels = np.arange(15_000) % 5_000
    points = gaussian(5_000, 8)[labels] + 0.02 * gaussian(15_000, 8, seed=1)
    votes, _ = suggest(graph_of(points), np.where(np.arange(15_000) < 14_000, labels, -1), 5_000)
    assert (votes.suggested == labels).mean() > 0.99


def test_noisy_labels_are_outvoted_by_the_neighbours_neighbours(graph):
    random = np.random.default_rng(0)
    codes = np.where(random.random(800) < 0.3, random.integers(10, size=800), LABELS)
    plain = np.einsum("ik,ikc->ic", graph.weights**2, np.eye(10)[codes[graph.columns]])
    votes, _ = suggest(graph, codes, 10)
    assert (votes.suggested == LABELS).mean() > (plain.argmax(axis=1) == LABELS).mean() + 0.05
    np.testing.assert_allclose(votes.shares.sum(axis=1), 1)
    codes[0] = (codes[0] + 1) % 10
    own_changed = suggest(graph, codes, 10)[0].shares[[0]].toarray()
    np.testing.assert_allclose(own_changed, votes.shares[[0]].toarray(), atol=1e-12)
