"""The map and the suggestions, as the summary, `inspect`, `explain` and `diff` show them."""

import tarfile
from collections import Counter

import numpy as np
import pytest
from compatibility import release

from anlle.lle_ops.scores.quality import NEIGHBORS
from anlle.tasks.output.details import details_text
from anlle.tasks.output.summary import summary_text
from support.data import digits
from support.workspace import Workspace

VALUES, LABELS = digits(150)


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """Row 150 is nearly row 0."""
    workspace = Workspace(tmp_path_factory.mktemp("answers"))
    workspace.run(workspace.save(np.vstack([VALUES, VALUES[0] + 0.01]), [*LABELS, LABELS[0]]))
    return workspace


def test_inspect_leads_with_the_suggestions_and_the_map(labelled):
    metrics = (record := labelled.open().record).metrics
    suggestions, map_, *_ = details_text(record).split("\n\n")[1].splitlines()
    assert suggestions == (
        f"Accuracy on 151 leave-one-out samples: suggested labels "
        f"{metrics['suggested_accuracy']:.2%}, 1-NN {metrics['baselines']['raw']:.2%}, "
        f"PCA (d = 30) {metrics['baselines']['pca']['30']:.2%}"
    )
    assert f"{metrics['map']['neighbor_recall']:.1%} of {NEIGHBORS} neighbours kept" in map_
    assert f"{100 * metrics['suggested_accuracy']:.2f}" in labelled.anlle("runs").out


def test_the_voters_decide_the_suggestion_and_a_copy_is_not_among_them(labelled):
    found = labelled.anlle("explain", "0", "--json").json
    suggestion, shares = found["suggestion"], Counter()
    for voter in suggestion["voters"]:
        shares[voter["label"]] += voter["weight"]
    assert shares.total() == pytest.approx(1)
    assert shares.most_common(1)[0][0] == suggestion["label"] == str(LABELS[0])
    assert [each["id"] for each in suggestion["left_out"]] == ["150"]
    assert "150" not in [each["id"] for each in suggestion["voters"]]
    assert found["map"] == labelled.open().map()[0].tolist()


def test_the_bands_of_confidence_add_up_to_the_right_suggestions(labelled):
    found = labelled.anlle("inspect", "--stage", "suggest", "--json").json["statistics"]
    right = sum(band["accuracy"] * band["samples"] for band in found["calibration"])
    table = labelled.open().findings()
    assert right == pytest.approx((table.suggested == table.label).sum())


@pytest.mark.slow
def test_a_held_out_neighbour_shows_no_label_of_its_own(workspace):
    run = workspace.open(workspace.run(workspace.save(VALUES, LABELS), split__kind="fraction"))
    held_out = set(run.ids[run.roles == "held_out"].tolist())
    for id_ in run.ids.tolist():
        voters = workspace.anlle("explain", id_, "--json").json["suggestion"]["voters"]
        if held_out & {each["id"] for each in voters}:
            break
    assert {each["id"] in held_out for each in voters if not each["label"]} == {True}
    assert not held_out & {each["id"] for each in voters if each["label"]}
    assert "passes on the labels propagated" in workspace.anlle("explain", id_).out


@pytest.mark.slow
def test_without_labels_there_is_a_map_and_no_suggestion(workspace):
    assert details_text(workspace.run(VALUES[:40])).split("\n\n")[1].startswith("Map")
    assert workspace.anlle("explain", "3", "--json").json["suggestion"] is None
    assert "suggest" not in workspace.anlle("explain", "3").out


@pytest.mark.slow
def test_new_labels_change_the_suggestions_and_not_the_map(workspace):
    a = workspace.run(workspace.save(VALUES, LABELS))
    b = workspace.run(workspace.save(VALUES, np.where(LABELS == 0, 77, LABELS)))
    found = workspace.anlle("diff", a.run, b.run, "--json").json
    assert found["map"]["movement"]["max"] < 1e-5
    flipped = found["suggestions"]["flipped"]
    assert {(each["a"], each["b"]) for each in flipped} == {("0", "77")}
    assert f"{len(flipped)} of 150 suggestions changed" in workspace.anlle("diff", a.run, b.run).out


@pytest.mark.slow
def test_the_stages_that_a_stored_run_lacks_are_no_difference(workspace):
    with tarfile.open(release.HERE / "format-1.tar.xz") as archive:
        archive.extractall(workspace.store, filter="data")
    n, settings = release.RUNS[-1]
    old = workspace.open(workspace.open().store.runs.find(settings["name"]))
    assert "Map" not in details_text(old.record)
    assert summary_text(old.record).startswith(f"{old.record.name}: {n} images")
    for name in ("map", "findings"):
        shown = workspace.anlle("inspect", old.record.run, "--stage", name, "--plot", "p.png")
        assert (shown.status, "stages.targets" in shown.err) == (2, True)
    found = workspace.anlle("explain", old.ids[0], "--run", old.record.run, "--json").json
    assert (found["map"], found["coordinates"]["3"]) == (None, old.embedding()[0].tolist())

    source = workspace.save(release.IMAGES[:n], release.LABELS[:n])
    new = workspace.run(source, embedding__dims=[3], **settings)
    found = workspace.anlle("diff", old.record.run, new.run, "--json").json
    assert found["first_difference"] == "neighbors"  # Its version has risen since.
    assert {"map", "findings"} < set(found["not_compared"])
    assert (found["map"], found["suggestions"]) == (None, None)
