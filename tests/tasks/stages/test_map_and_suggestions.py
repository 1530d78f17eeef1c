"""The `convex`, `map` and `suggest` stages, over changing settings, labels and samples."""

import numpy as np
import pytest

from anlle.lle_ops.embedding.alignment import movement
from anlle.tasks.stages.convex import ConvexView
from support.data import digits, swiss_roll
from support.workspace import cached, computed, statuses

POINTS, LABELS = digits(400)


def run_on(workspace, points=POINTS, labels=LABELS, **settings):
    settings = {"name": "mine", "embedding__dims": 5} | settings
    return workspace.open(workspace.run(workspace.save(points, labels), **settings))


def test_the_answers_beat_the_embedding_and_every_input_has_them(workspace):
    run = run_on(workspace, np.vstack([POINTS, POINTS[:2]]), np.r_[LABELS, LABELS[:2]])
    metrics, table = run.record.metrics, run.findings()
    assert metrics["suggested_accuracy"] == pytest.approx(
        (table.suggested == table.label)[:-2].mean()
    )
    assert min(metrics["suggested_accuracy"], metrics["map"]["accuracy"]) > metrics["accuracy"]["5"]
    np.testing.assert_array_equal(run.map()[-2:], run.map()[:2])


def test_order_budget_rule_and_split_do_not_change_the_map(workspace):
    order, expected = np.random.default_rng(0).permutation(400), run_on(workspace).map()
    settings = {"compute__block_rows": 50, "neighbors__rule": "paper", "split__kind": "fraction"}
    other = run_on(workspace.elsewhere(), POINTS[order], LABELS[order], **settings)
    np.testing.assert_array_equal(other.map(), expected[order])


def test_the_embeddings_settings_and_the_labels_leave_the_map_cached(workspace):
    run_on(workspace)
    assert computed(run_on(workspace, labels=LABELS % 2, embedding__dims=3).record) >= {"suggest"}
    assert cached(workspace.open().record) >= {"convex", "map"}


def test_growth_reuses_weights_and_continues_the_map_which_gc_then_keeps(workspace):
    before = run_on(workspace, POINTS[:396], LABELS[:396], retention__keep=1).map()
    grown = run_on(workspace, retention__keep=1)
    assert statuses(grown.record).items() >= {"convex": "updated", "map": "updated"}.items()
    moved = np.median(movement(before, (after := grown.map())[:396]))
    assert moved == pytest.approx(grown.record.metrics["map"]["movement"]["median"])
    assert moved < 0.02
    fresh = run_on(workspace.elsewhere())
    np.testing.assert_array_equal(*(ConvexView.of(run).weights[:] for run in (grown, fresh)))
    assert run_on(workspace, retention__keep=1).record.run == grown.record.run
    (grown.stage("map").path / "manifest.json").unlink()
    np.testing.assert_array_equal(run_on(workspace, retention__keep=1).map(), after)


@pytest.mark.parametrize("kind", ["fraction", "per_class"])
def test_a_held_out_label_never_votes(workspace, kind):
    settings = {"split__kind": kind} | ({"split__train": 20} if kind == "per_class" else {})
    run = run_on(workspace, **settings)
    held_out, table = run.roles == "held_out", run.findings()
    assert (
        run.record.metrics["suggested_accuracy"]
        == (table.suggested == table.label)[held_out].mean()
    )
    # Rolled among themselves, so that each class keeps its first samples for training.
    late = np.flatnonzero(held_out & (np.arange(400) > 330))
    changed = LABELS.copy()
    changed[late] = np.roll(LABELS[late], 1)
    again = run_on(workspace, labels=changed, **settings).findings()
    assert again[["suggested", "confidence"]].equals(table[["suggested", "confidence"]])


def test_identical_inputs_do_not_vote_for_one_another(workspace):
    wrong = (LABELS[0] + 1) % 10
    run = run_on(
        workspace, np.vstack([POINTS, POINTS[[0, 0]]]), np.r_[wrong, LABELS[1:], wrong, wrong]
    )
    assert set(run.findings().suggested[[0, 400, 401]]) == {str(LABELS[0])}


@pytest.mark.parametrize(
    ("points", "labels", "suggested"),
    [
        (POINTS[:3], ["a", "a", "b"], {"a", "b"}),
        (POINTS[:50], ["a"] * 50, {"a"}),
        (POINTS[:50], ["a"] + [""] * 49, {"a", ""}),
        (POINTS[:50], None, {""}),
    ],
    ids=["three samples", "one class", "one label", "no label"],
)
def test_next_to_no_labels_are_no_error(workspace, points, labels, suggested):
    run = run_on(workspace, points, labels, embedding__dims=2)
    assert set(run.findings().suggested) <= suggested
    assert np.isfinite(run.map()).all()
    assert ("suggested_accuracy" in run.record.metrics) == (labels is not None and "" not in labels)


def test_a_sheet_gets_its_embedding_unless_told_otherwise(workspace):
    roll = swiss_roll(500)[0]
    run = run_on(workspace, roll, None, embedding__dims=2)
    np.testing.assert_array_equal(run.map(), run.embedding(2))
    told = run_on(workspace, roll, None, embedding__dims=2, map__method="neighbors")
    assert (
        told.record.metrics["map"]["neighbor_recall"] > run.record.metrics["map"]["neighbor_recall"]
    )
    forced = run_on(workspace, map__method="embedding")
    np.testing.assert_array_equal(forced.map(), forced.embedding(2))


def test_a_label_that_is_given_once_is_named_and_not_doubted(workspace):
    run = run_on(workspace, POINTS[:60], ["lone", *["usual"] * 59])
    assert any("only once, such as lone" in warning for warning in run.record.warnings)
    assert run.findings().suggested[0] == "usual"
    assert not run.findings().is_mislabel.any()
