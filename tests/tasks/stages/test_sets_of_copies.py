"""A set of copies counts as one sample in the suggestions, the findings and the map."""

import numpy as np
import pytest

from anlle import ANLLEClassifier, ANLLEMap
from support.data import digits, gaussian

VALUES, RIGHT = digits(400)
LABELS = np.where(np.arange(400) < 20, (RIGHT + 3) % 10, RIGHT)
TARGETS = {"stages__targets": ["map", "findings"]}


def run_on(workspace, values, labels):
    return workspace.open(workspace.run(workspace.save(values, labels), **TARGETS))


def test_a_darker_copy_of_everything_changes_neither_flags_nor_accuracy(workspace):
    alone = run_on(workspace.elsewhere(), VALUES, LABELS)
    doubled = run_on(workspace, np.vstack([VALUES, 0.98 * VALUES]), np.tile(LABELS, 2))
    flags = alone.findings().is_mislabel
    assert flags[:20].sum() >= 15
    assert doubled.findings().is_mislabel.tolist() == 2 * flags.tolist()
    expected = alone.record.metrics["suggested_accuracy"]
    assert doubled.record.metrics["suggested_accuracy"] == pytest.approx(expected, abs=0.003)
    assert doubled.record.metrics["map"]["accuracy"] < 0.95


def test_copies_are_judged_exactly_as_their_representatives_would_be_alone(workspace):
    # At this darkness, distances alone leave a few pairs apart, which then count as two samples.
    values, labels = np.vstack([VALUES, 0.95 * VALUES]), np.tile(LABELS, 2)
    doubled = run_on(workspace, values, labels)
    chosen = doubled.stage("copies")["first_copy"][:][doubled.rows] == doubled.rows
    assert 400 <= chosen.sum() <= 412
    alone = run_on(workspace.elsewhere(), values[chosen], labels[chosen])
    assert doubled.findings().is_mislabel[chosen].tolist() == alone.findings().is_mislabel.tolist()
    accuracy = alone.record.metrics["suggested_accuracy"]
    assert doubled.record.metrics["suggested_accuracy"] == pytest.approx(accuracy)


def test_the_map_keeps_its_kind_and_its_place_when_every_sample_gets_copies(workspace):
    before = run_on(workspace, VALUES, LABELS).map()
    copies = np.tile(VALUES, (2, 1)) + 0.2 * gaussian(800, 64)
    run = run_on(workspace, np.vstack([VALUES, copies]), np.tile(LABELS, 3))
    assert run.record.metrics["map"]["method"] == "neighbors"
    assert run.record.metrics["intrinsic_dimension"] > 5
    np.testing.assert_array_equal(run.map(), np.tile(before, (3, 1)))


@pytest.mark.parametrize(("frames", "step"), [(3, 0.1), (5, 0.1), (11, 0.05)])
def test_the_map_keeps_its_kind_and_its_place_when_every_sample_gets_drifting_frames(
    workspace, frames, step
):
    before = run_on(workspace, VALUES, LABELS).map()
    drift = step * np.arange(frames + 1)[:, None, None] * gaussian(400, 64)
    run = run_on(workspace, np.vstack(VALUES + drift), np.tile(LABELS, frames + 1))
    assert run.record.metrics["map"]["method"] == "neighbors"
    assert run.record.metrics["intrinsic_dimension"] > 5
    np.testing.assert_array_equal(run.map(), np.tile(before, (frames + 1, 1)))


def test_the_rest_is_judged_as_it_would_be_without_a_placeholder_that_is_half_of_all(workspace):
    values = np.vstack([VALUES, 16 - VALUES[:3]])
    labels = np.append(LABELS, [-1] * 3)
    placeholders = 8 + np.random.default_rng(0).integers(-1, 2, (400, 64)) / 16
    alone = run_on(workspace.elsewhere(), values, labels).findings()
    table = run_on(
        workspace, np.vstack([values, placeholders]), np.append(labels, RIGHT)
    ).findings()
    assert alone.is_outlier.sum() >= 3
    for flag in ("is_outlier", "is_mislabel"):
        assert (table[flag][:403] != alone[flag]).sum() <= 1
    assert table.duplicate_group.tolist() == [-1] * 403 + [0] * 400
    assert not table.is_mislabel[403:].any()


def test_the_estimators_count_copies_once_too():
    doubled = np.vstack([VALUES, VALUES + 0.1 * gaussian(400, 64)])
    suggested = ANLLEClassifier().fit(doubled, np.tile(LABELS, 2)).suggested_
    assert (suggested[:20] == RIGHT[:20]).sum() >= 17
    picture = ANLLEMap().fit(doubled)
    assert picture.method_ == "neighbors"
    np.testing.assert_array_equal(picture.embedding_[:400], picture.embedding_[400:])
