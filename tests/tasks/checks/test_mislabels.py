"""Which labels are flagged, and when the run says that they cannot be."""

import numpy as np
import pytest
from sklearn.datasets import make_circles
from sklearn.metrics import f1_score

from anlle import audit
from anlle.lle_ops.blocks.runner import ThreadRunner
from anlle.lle_ops.neighbors.convex import CANDIDATES, convex_graph
from anlle.lle_ops.scores import ridge, separation
from anlle.lle_ops.scores.sets import Sets
from anlle.lle_ops.scores.suggestions import suggest
from anlle.lle_ops.search.candidates import find
from anlle.tasks.checks.collection import Collection
from anlle.tasks.checks.mislabels import Mislabels
from anlle.tasks.output.summary import summary_text
from support.data import OnDisk, digits, gaussian, swiss_roll

VALUES, LABELS = digits(800)
BLIND = "cannot tell the classes apart"


def collection_of(points, labels):
    n = len(points)
    candidates = find(points, min(CANDIDATES, n - 1), ThreadRunner())
    graph = convex_graph(points, candidates, ThreadRunner())
    votes = suggest(graph, labels, labels.max() + 1)[0]
    return Collection(
        points=OnDisk(points),
        candidates=candidates,
        graph=graph,
        first_copy=Sets.by_distance(points, candidates).first_copy,
        rows=np.arange(n),
        labels=labels,
        parts=np.full(n, -1),
        suggested=votes.suggested,
        confidence=votes.confidence,
        is_confirmed=np.zeros(n, bool),
    )


def with_errors(labels, share):
    rng, n_classes = np.random.default_rng(0), labels.max() + 1
    is_wrong = rng.random(len(labels)) < share
    return (labels + is_wrong * rng.integers(1, n_classes, len(labels))) % n_classes


def blobs(sizes, n_features, apart):
    """Classes of these sizes, whose centres lie `apart` standard deviations from one another."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    centres = gaussian(len(sizes), n_features, seed=1)
    centres *= apart / np.sqrt(2) / np.linalg.norm(centres, axis=1, keepdims=True)
    return centres[labels] + gaussian(len(labels), n_features), labels


def banded_roll():
    points, angle = swiss_roll(1500)
    return points, (angle // 1.2).astype(int) % 3


def threes_and_eights():
    rows = np.isin(LABELS, [3, 8])
    return VALUES[rows], (LABELS[rows] == 8).astype(int)


def blind_with_copies():
    """Each sample has a near copy under its own label, which would vouch for any label."""
    points = np.tile(gaussian(200, 40), (2, 1)) + 0.01 * gaussian(400, 40, seed=1)
    return points, np.arange(400) % 4


CLEAR = {
    "ten classes": lambda: (VALUES, LABELS),
    "a hundred samples": lambda: (VALUES[:100], LABELS[:100]),
    "two classes": threes_and_eights,
    "one class in ten": lambda: (VALUES, (LABELS == 0).astype(int)),
    "rings": lambda: make_circles(800, noise=0.04, factor=0.5, random_state=0),
    "bands on a roll": banded_roll,
    "many small classes, more features than samples": lambda: blobs([10] * 40, 600, apart=25),
}
UNCLEAR = {
    "shuffled labels": lambda: (VALUES, np.random.default_rng(0).permutation(LABELS)),
    "classes cut in two at random": lambda: (VALUES, 2 * LABELS + np.arange(800) % 2),
    "five classes that overlap": lambda: blobs([100] * 5, 20, apart=2),
    "two classes that overlap": lambda: blobs([200, 200], 20, apart=2),
    "a hundred samples": lambda: blobs([20] * 5, 300, apart=4),
    "a small class inside a large one": lambda: blobs([480, 20], 20, apart=0.5),
    "copies": blind_with_copies,
}


@pytest.mark.parametrize("share", [0, 0.05, 0.2])
@pytest.mark.parametrize("name", CLEAR)
def test_clear_classes_are_judged_however_many_labels_are_wrong(name, share):
    points, labels = CLEAR[name]()
    given = with_errors(labels, share)
    collection = collection_of(points, given)
    assert Mislabels().why_unjudged(collection) is None
    is_flagged, is_wrong = Mislabels().compute(collection)["is_mislabel"], given != labels
    assert (is_flagged & is_wrong).sum() >= is_wrong.sum() / 3


@pytest.mark.parametrize("name", UNCLEAR)
def test_blind_features_flag_and_score_no_label(name):
    collection = collection_of(*UNCLEAR[name]())
    assert BLIND in Mislabels().why_unjudged(collection)
    found = Mislabels().compute(collection)
    assert not found["is_mislabel"].any()
    assert np.isnan(found["mislabel_score"]).all()


def test_a_rare_class_that_the_features_see_is_judged():
    points, labels = blobs([970, 30], 20, apart=12)
    labels[:10] = 1
    is_flagged = Mislabels().compute(collection_of(points, labels))["is_mislabel"]
    assert is_flagged[:10].sum() >= 8
    assert not is_flagged[10:].any()


def test_a_tiny_collection_of_clear_classes_is_judged():
    assert Mislabels().why_unjudged(collection_of(*blobs([7, 7], 20, apart=12))) is None


def test_labels_on_a_tenth_of_the_samples_are_judged():
    labels = np.where(np.arange(800) < 80, LABELS, -1)
    assert Mislabels().why_unjudged(collection_of(VALUES, labels)) is None


def test_a_sample_of_the_rows_is_enough(monkeypatch):
    monkeypatch.setattr(ridge, "_LEARNT_ROWS", 300)
    monkeypatch.setattr(separation, "_ASKED_ROWS", 100)
    assert collection_of(VALUES, with_errors(LABELS, 0.35)).tells_classes_apart
    assert not collection_of(*UNCLEAR["shuffled labels"]()).tells_classes_apart
    given = with_errors(LABELS, 0.1)
    is_flagged = Mislabels().compute(collection_of(VALUES, given))["is_mislabel"]
    assert f1_score(given != LABELS, is_flagged) > 0.9


def test_one_sample_less_leaves_the_other_scores_as_they_were(monkeypatch):
    monkeypatch.setattr(ridge, "_LEARNT_ROWS", 300)
    monkeypatch.setattr(ridge, "_SAMPLE_ROWS", 100)
    given = with_errors(LABELS, 0.1)
    before, after = (audit(VALUES[:n], given[:n]).mislabel_score for n in (800, 799))
    assert np.mean(np.abs(before[:799] - after) > 0.005) < 0.03


@pytest.mark.parametrize(
    ("labels", "why"),
    [
        (np.where(np.arange(100) < 8, np.arange(100) % 2, -1), "Label more samples"),
        (np.arange(100), "more than one distinct sample"),
    ],
)
def test_too_few_labels_are_not_blamed_on_the_features(labels, why):
    assert why in Mislabels().why_unjudged(collection_of(VALUES[:100], labels))


def test_a_run_names_both_causes_and_still_lists_one_sample_under_two_labels(workspace):
    labels = np.append(np.arange(100) % 4, 1)
    source = workspace.save(VALUES[[*range(100), 0]], labels)

    record = workspace.run(source, embedding__dims=[2])

    table, printed = workspace.open().findings(), workspace.anlle("findings").out
    assert BLIND in summary_text(record)
    for words in (BLIND, "labels do not belong", "features.model", "labelled 0 (1) and 1 (1)"):
        assert words in " ".join(printed.split())
    assert table.mislabel_score.isna().all()
    assert not table.is_mislabel.any()
    assert np.flatnonzero(table.duplicate_group == 0).tolist() == [0, 100]


def test_the_threshold_and_the_estimate_follow_the_noise():
    thresholds = []
    for share in (0.02, 0.1, 0.35):
        given = with_errors(LABELS, share)
        collection, is_wrong = collection_of(VALUES, given), given != LABELS
        found = Mislabels().compute(collection)
        assert found["label_error_rate"] == pytest.approx(is_wrong.mean(), rel=0.2)
        assert f1_score(is_wrong, found["is_mislabel"]) > 0.85
        assert (collection.suggested != given)[found["is_mislabel"]].all()
        thresholds.append(found["mislabel_threshold"])
    assert thresholds[0] > thresholds[1] > thresholds[2]


def test_the_summary_and_inspect_give_the_error_rate(workspace):
    given = LABELS[:400].copy()
    given[::10] = (given[::10] + 1) % 10

    record = workspace.run(workspace.save(VALUES[:400], given), embedding__dims=[2])

    printed = " ".join(workspace.anlle("findings").out.split())
    shown = workspace.anlle("inspect", "--stage", "findings", "--json").json
    rate = shown["statistics"]["label_error_rate"]
    assert rate == pytest.approx(0.1, abs=0.02)
    assert f"an estimated {rate:.0%} of the labels are wrong" in printed
    assert record.findings["mislabels"] > 30


def findings_of(workspace, points, labels):
    workspace.run(workspace.save(points, labels), embedding__dims=[2])
    return workspace.open().findings()


def test_of_two_copies_under_two_labels_only_the_wrong_one_is_flagged(workspace):
    points = np.vstack([VALUES[:400], VALUES[:10] + 0.1 * gaussian(10, 64)])
    table = findings_of(workspace, points, np.append(LABELS[:400], (LABELS[:10] + 1) % 10))
    is_clear = table.suggested[:10].to_numpy() == LABELS[:10].astype(str)
    assert is_clear.sum() >= 8
    assert (table.duplicate_group[400:] >= 0).all()
    assert not table.is_mislabel[:10][is_clear].any()
    assert table.is_mislabel[400:][is_clear].all()


def test_rare_classes_near_a_common_one_are_named_and_not_flagged(workspace):
    points, labels = blobs([50, 50, 50], 30, apart=12)
    names = np.array(["heron", "otter", "viper"])[labels]
    rare = {"egret": [0, 1], "mink": [50, 51], "adder": [100, 101, 102], "boa": range(110, 116)}
    for name, rows in rare.items():
        names[list(rows)] = name

    table = findings_of(workspace, points, names)

    assert not table.is_mislabel.any()
    assert table.mislabel_score.isna().tolist() == np.isin(names, list(rare)).tolist()
    printed = " ".join(workspace.anlle("findings").out.split())
    assert "none; 4 classes are too small to judge: adder, boa, egret, mink" in printed


def test_a_small_class_that_holds_together_is_judged():
    points, labels = blobs([100, 100, 5], 30, apart=12)
    labels[0] = 2
    is_flagged = Mislabels().compute(collection_of(points, labels))["is_mislabel"]
    assert np.flatnonzero(is_flagged).tolist() == [0]


@pytest.mark.parametrize("n_classes", [2, 10])
def test_a_placeholder_under_every_label_is_no_wrong_label(workspace, n_classes):
    """It looks like a proper sample, so it is no outlier."""
    labels = LABELS[:400] % n_classes
    given, copies = with_errors(labels, 0.05), VALUES[500] + 0.05 * gaussian(400, 64)

    table = findings_of(workspace, np.vstack([VALUES[:400], copies]), np.append(given, labels))

    assert table.duplicate_group[400:].tolist() == [0] * 400
    assert not (table.is_mislabel | table.is_outlier)[400:].any()
    alone = Mislabels().compute(collection_of(VALUES[:400], given))["is_mislabel"]
    assert alone.sum() >= 10
    assert (table.is_mislabel[:400] != alone).sum() <= 1


def test_a_few_wrong_labels_in_a_burst_are_flagged(workspace):
    points = np.vstack([VALUES[:400], VALUES[0] + 0.05 * gaussian(40, 64)])
    labels = np.append(LABELS[:400], [1, 2, 3, 4, *[LABELS[0]] * 36])
    is_flagged = findings_of(workspace, points, labels).is_mislabel[400:]
    assert np.flatnonzero(is_flagged).tolist() == [0, 1, 2, 3]


def test_a_stray_is_not_offered_for_relabelling():
    points, labels = blobs([100, 100], 30, apart=12)
    points[0] = 4 * points[100:].mean(axis=0)
    collection = collection_of(points, labels)
    found = Mislabels().compute(collection)
    assert collection.is_stray[0]
    assert found["mislabel_score"][0] > found["mislabel_threshold"]
    assert not found["is_mislabel"].any()
