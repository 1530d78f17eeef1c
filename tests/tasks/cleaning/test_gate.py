"""Dismissed findings, `--fail-on`, and the alert about new findings."""

import numpy as np
import pytest

from anlle.flows.artifacts import finding_rows
from anlle.tasks.checks.duplicates import still_grouped
from support.album import IN_TURN, Album
from support.data import digits


def gate(workspace, kinds):
    return workspace.anlle("findings", "--fail-on", kinds).status


def decide(workspace, rows):
    (workspace.folder / "given.csv").write_text(f"id,exclude,dismiss\n{rows}")
    assert workspace.anlle("correct", "given.csv").status == 0


def test_the_gate_opens_once_all_is_decided_and_dismissals_last(workspace, faulty):
    assert [gate(workspace, kinds) for kinds in ("leaks", "quality", "all", "x", "")] == [
        3,
        0,
        3,
        2,
        2,
    ]
    decide(workspace, "train/0/leak.png,true\n")
    assert (gate(workspace, "Leaks, quality"), gate(workspace, "duplicates")) == (0, 3)
    found = workspace.open().findings().query("is_mislabel or is_outlier or duplicate_group >= 0")
    decide(workspace, "".join(f"{id_},,all\n" for id_ in found.id))
    assert gate(workspace, "all") == 0
    record = workspace.run(faulty.path, stages__targets="findings")
    assert (set(record.findings.values()), record.alerts, gate(workspace, "all")) == ({0}, [], 0)


def test_a_kind_that_was_named_and_not_judged_fails(workspace):
    workspace.run(
        workspace.save(np.random.default_rng(0).random((100, 30))), stages__targets="findings"
    )
    shown = workspace.anlle("findings", "--fail-on", "leaks")
    assert (shown.status, "leaks not judged: the source has no parts" in shown.out) == (3, True)
    assert gate(workspace, "all") == 0
    values, labels = digits(200)
    workspace.run(workspace.save(values, np.roll(labels, 77) * 7 % 3 + np.arange(200) % 4))
    assert "mislabels" in workspace.anlle("findings", "--fail-on", "all").out.partition("fails")[2]


def test_identical_files_leak_even_if_they_are_fine_as_duplicates(workspace, faulty):
    decide(workspace, "train/0/leak.png,,duplicates\ntest/0/0.png,,duplicates\n")
    assert gate(workspace, "leaks") == 3
    record = workspace.run(faulty.path, stages__targets="findings")
    assert (record.findings["duplicates"], record.findings["leaks"]) == (2, 2)
    assert "2 identical, across" in workspace.anlle("findings", "--kind", "leaks").out


def test_a_dismissed_group_comes_back_whole_when_another_joins_it():
    groups, dismissed = np.array([[0, 0, 1, 1, 2, 2, 2, 3, 3, 3], [1, 1, 1, 0, 1, 0, 0, 1, 1, 0]])
    assert still_grouped(groups, dismissed == 1).tolist() == [-1] * 5 + [2, 2, 3, 3, 3]


def test_only_new_findings_raise_the_alert_and_they_lead_the_artifact(workspace, faulty):
    faulty.move("train/1/twin.png", "train/1/renamed.png")
    assert workspace.run(faulty.path, stages__targets="findings").alerts == []
    faulty.put(leak := "train/4/new.png", IN_TURN[14])
    record = workspace.run(faulty.path, stages__targets="findings")
    [alert] = record.alerts
    assert (alert.kind, set(alert.ids)) == ("new_findings", {leak, "test/4/14.png"})
    assert "duplicates in 2 inputs, leaks in 2 inputs" in alert.message
    rows = finding_rows(workspace.open(record))
    assert [row["new"] for row in rows[:5]] == ["new"] * 4 + [""]
    assert list(rows[0]) == ["kind", "new", "id", "reason", "label", "path"]
    assert workspace.run(faulty.path, stages__targets="findings").alerts == []


@pytest.mark.parametrize(
    ("lists", "n_leaks", "part"),
    [
        ({"train": range(31), "val": range(30, 40)}, 1, "val"),
        ({"train": range(40), "val": range(40)}, 40, "val"),
        ({"trainval": range(31), "test": range(30, 40)}, 1, "test"),
        ({"train": range(30), "val": range(30, 40), "trainval": range(40)}, 0, "val"),
        (
            {"a/train": range(30), "a/val": range(30, 40), "b/train": range(9, 40), "b/val": [0]},
            0,
            "val",
        ),
    ],
)
def test_an_image_that_two_parts_list_is_a_leak(workspace, lists, n_leaks, part):
    album = Album(workspace.folder / "album")
    names = [album.put(f"images/{n}.png", IN_TURN[n]) for n in range(40)]
    for name, numbers in lists.items():
        (file := album.path / f"{name}.txt").parent.mkdir(exist_ok=True)
        file.write_text("\n".join(names[n] for n in numbers))
    assert workspace.run(album.path, stages__targets="findings").findings["leaks"] == n_leaks
    assert gate(workspace, "leaks") == (3 if n_leaks else 0)
    assert (f"and {part}" in workspace.anlle("findings", "--kind", "leaks").out) == bool(n_leaks)
    told = workspace.anlle("clean", "-o", "out", "--accept", "leaks", "--json").json
    assert (told["n_kept"], told["undecided"]["leaks"]) == (40, 0)
    assert sum(each["count"] for each in told["changes"]) == n_leaks
    assert [each.parent.name for each in workspace.folder.glob("out/*/30.png")] == [part]
    decide(workspace, "".join(f"{name},,leaks\n" for name in names))
    assert gate(workspace, "leaks") == 0
    assert workspace.run(album.path, stages__targets="findings").findings["leaks"] == 0


def test_a_flagged_input_that_is_only_not_excluded_is_named(workspace, faulty):
    (workspace.folder / "given.csv").write_text(
        "id,exclude,dismiss\ntrain/3/noise.png,FALSE,\ntrain/2/2.png,FALSE,\n"
        "train/1/twin.png,FALSE,all\n"
    )
    told = workspace.anlle("correct", "given.csv").out
    assert "1 input is still flagged despite exclude=false" in told
    assert "train/3/noise.png. To keep one, write all in its column dismiss" in told
