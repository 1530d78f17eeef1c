"""The array functions behind the findings."""

import numpy as np
import pytest
from sklearn.datasets import make_swiss_roll
from sklearn.metrics import average_precision_score

from anlle.lle_ops.blocks.runner import ThreadRunner
from anlle.lle_ops.neighbors.convex import convex_graph
from anlle.lle_ops.scores import mislabels
from anlle.lle_ops.scores.duplicates import first_copies, group_numbers
from anlle.lle_ops.scores.label_next import worth_labelling
from anlle.lle_ops.scores.leaks import spans_parts
from anlle.lle_ops.scores.outliers import Outlying
from anlle.lle_ops.scores.sets import Sets
from anlle.lle_ops.search.candidates import find
from support import turntables
from support.data import digits

VALUES, LABELS = digits(600)


def searched(points):
    return find(points, 32, ThreadRunner())


def graph_of(points):
    return convex_graph(points, searched(points), ThreadRunner())


def groups_of(points):
    return group_numbers(first_copies(points, searched(points)))


def jittered(point, count, spread=0.3):
    return np.random.default_rng(count).normal(point, spread, (count, len(point)))


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_copies_form_one_group_each_whatever_their_number(scale):
    copies = [jittered(VALUES[row], count) for row, count in enumerate([49, 11, 1])]
    group = groups_of(scale * np.vstack([VALUES, *copies]))
    assert group.tolist() == [0, 1, 2, *[-1] * 597, *[0] * 49, *[1] * 11, 2]


def test_copies_are_found_when_every_sample_has_one():
    twins = np.random.default_rng(0).normal(VALUES, 0.3)
    group = groups_of(np.vstack([VALUES, twins]))
    assert (group[:600] == group[600:]).all()
    assert len(set(group)) > 595


@pytest.mark.parametrize("lengths", [[5], [8], [16], range(1, 13)], ids=str)
def test_each_burst_of_frames_is_a_group_when_every_sample_has_one(lengths):
    rng = np.random.default_rng(0)
    sizes = rng.choice(lengths, 300)
    burst = np.arange(300).repeat(sizes)
    frame = np.concatenate([np.arange(size) for size in sizes])
    points = VALUES[burst] + 0.03 * frame[:, None] * rng.normal(size=(300, 64))[burst]
    assert burst[first_copies(points, searched(points))].tolist() == burst.tolist()
    assert len(set(first_copies(points, searched(points)))) == 300


@pytest.mark.parametrize(("classes", "spread"), [(60, 0.2), (20, 0.05)])
def test_small_classes_are_no_bursts_unless_they_are_both_many_and_minute(classes, spread):
    rng = np.random.default_rng(0)
    points = rng.normal(rng.normal(size=(classes, 20)).repeat(10, axis=0), spread)
    assert groups_of(points).max() == -1


@pytest.mark.parametrize("views", [turntables.loops(), turntables.silhouettes()])
def test_the_views_of_a_turntable_are_no_copies(views):
    assert groups_of(views).max() == -1


def test_frames_that_drift_far_are_not_chained_into_a_group():
    drift = VALUES[0] + np.linspace(0, 1, 200)[:, None] * np.full(64, 20)
    assert np.bincount(groups_of(np.vstack([VALUES[1:], drift])) + 1)[1:].sum() == 0


def test_chance_pairs_on_a_surface_are_seldom_copies():
    assert (groups_of(make_swiss_roll(2000, random_state=0)[0]) >= 0).mean() < 0.005


def test_a_leak_needs_two_named_parts():
    group, part = np.array([[0, 0, 1, 1, 2, 2, -1, -1, 0], [0, 1, 0, 0, 1, -1, 0, 1, -1]])
    assert np.flatnonzero(spans_parts(group, part)).tolist() == [0, 1, 8]


def test_strays_do_not_hide_behind_one_another():
    strays = jittered(np.full(64, 16.0), 6, spread=2)
    distances = searched(points := np.vstack([VALUES, strays])).distances
    found = Outlying.among(points, distances, Sets(np.arange(len(distances))))
    scores = found.scores
    assert set(np.argsort(-scores)[:6]) == set(range(600, 606))
    assert found.flags[600:].all()
    assert found.flags[:600].mean() < 0.03


@pytest.mark.parametrize("labelled_share", [1, 0.5])
def test_wrong_labels_are_ranked_first(labelled_share):
    rng, rows = np.random.default_rng(0), np.arange(600)
    wrong, known = rng.random(600) < 0.05, rng.random(600) < labelled_share
    given = np.where(known, (LABELS + wrong * rng.integers(1, 10, 600)) % 10, -1)
    verdicts = mislabels.judge_labels(graph_of(VALUES), rows, rows, given, ThreadRunner())
    assert np.isnan(verdicts.score).tolist() == (~known).tolist()
    assert average_precision_score(wrong[known], verdicts.score[known]) > 0.9
    is_outvoted = (verdicts.score >= 0.85) & (verdicts.rival_support >= 0.3)
    assert wrong[is_outvoted].mean() > 0.9
    assert is_outvoted[wrong & known].mean() > 0.8 * labelled_share
    assert (verdicts.rival == LABELS)[wrong & is_outvoted].all()


def test_one_round_of_the_vote_is_its_formula(monkeypatch):
    monkeypatch.setattr(mislabels, "_ROUNDS", 1)
    monkeypatch.setattr(mislabels, "_ROWS_AT_ONCE", 7)
    graph, rows = graph_of(VALUES[:80]), np.arange(80)
    codes = np.where(rows % 5, LABELS[:80], -1)
    say = graph.matrix(graph.weights).toarray().astype(float)
    say = (say + say.T) / (say + say.T).sum(axis=1, keepdims=True)
    twice = say @ say * (1 - np.eye(80))
    support = (0.7 * say + 0.3 * twice) @ (codes[:, None] == np.arange(10))
    verdicts, known = mislabels.judge_labels(graph, rows, rows, codes, ThreadRunner()), codes >= 0
    np.testing.assert_allclose(verdicts.own_support[known], support[rows, codes][known], atol=1e-5)
    support[rows, codes] = 0
    np.testing.assert_allclose(verdicts.rival_support[known], support.max(axis=1)[known], atol=1e-5)


def test_copies_do_not_vouch_for_their_wrong_label():
    points = np.vstack([VALUES, jittered(VALUES[0], 10)])
    given, copies = np.append(LABELS, [LABELS[0]] * 10), [0, *range(600, 610)]
    given[copies] = LABELS[0] + 1
    first = first_copies(points, searched(points))
    verdicts = mislabels.judge_labels(
        graph_of(points), first, np.arange(610), given, ThreadRunner()
    )
    assert (verdicts.score[copies] > 0.9).all()


def test_the_first_samples_to_label_cover_the_classes_that_have_no_label():
    graph, no_confidence = graph_of(VALUES), np.full(600, np.nan)
    chosen = worth_labelling(graph, np.zeros(600, bool), no_confidence)
    assert len(set(chosen)) == len(chosen) == 500
    assert set(LABELS[chosen[:15]]) == set(range(10))
    known = (LABELS < 7) & (np.arange(600) % 3 == 0)
    chosen = worth_labelling(graph, known, no_confidence)
    assert not known[chosen].any()
    assert set(LABELS[chosen[:4]]) == {7, 8, 9}
