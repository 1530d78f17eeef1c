"""What every source gets after its reader: a description, tidy labels, and its parts."""

import json

import numpy as np
import pytest

from anlle import InputError
from support.data import digits

POINTS, LABELS = digits(60)


def run_on(workspace, labels=LABELS % 3, **settings):
    return workspace.open(
        workspace.run(workspace.save(POINTS, labels), embedding__dims=2, **settings)
    )


def test_the_plan_the_run_and_the_status_say_how_the_source_was_read(workspace):
    source = workspace.save(POINTS, np.array(["a", "b", ""])[np.arange(60) % 3])
    planned = workspace.anlle("plan", source, "--json").json["read_as"]["summary"]
    assert planned.startswith("60 samples of 64 features\nids from row numbers")
    assert "2 classes (a, b), 20 unlabelled" in planned
    assert not workspace.store.exists()
    ran = workspace.anlle("run", source, "--direct", "--set", "output.dir=out")
    assert " ".join(f"Read as: {planned}".split()) in " ".join(ran.out.split())
    assert json.loads((workspace.folder / "out/status.json").read_text())["read_as"] == {
        "summary": planned
    }
    assert "60 samples of 64 features" in (workspace.folder / "out/report.html").read_text()


@pytest.mark.parametrize("minus_one", [-1, "-1.0", "-1.000000000000000000e+00"])
def test_minus_one_among_class_numbers_is_no_label_unless_the_config_says(workspace, minus_one):
    labels = np.where(np.arange(60) % 2, minus_one, np.array(7, type(minus_one)))
    for unlabelled, n_classes in ((None, 1), ([], 2), ([-1], 1)):
        run = run_on(workspace, labels, source__unlabelled=unlabelled)
        assert len(set(run.labels.tolist()) - {""}) == n_classes
        assert not any("source.unlabelled" in each for each in run.record.warnings)
        is_told = "30 labels of -1 taken as none" in run.record.read_as["summary"]
        assert is_told == (unlabelled is None)


@pytest.mark.parametrize("classes", [[-1, 1], [-2, -1, 0], ["-1", "cat"]])
def test_beside_other_labels_minus_one_is_a_class_with_a_warning(workspace, classes):
    run = run_on(workspace, np.resize(classes, 60))
    assert set(run.labels.tolist()) == set(map(str, classes))
    assert any("source.unlabelled" in each for each in run.record.warnings)


def test_labels_from_savetxt_are_plain_numbers(workspace):
    np.savetxt(table := workspace.folder / "labels.txt", LABELS)
    assert run_on(workspace, source__labels=str(table)).labels.tolist() == list(map(str, LABELS))


def test_two_unicode_forms_of_a_folder_are_one_class(workspace, album):
    for digit, name in (("1", "caf\u00e9"), ("2", "cafe\u0301")):
        (album.path / digit).rename(album.path / name)
    assert len(set(workspace.open(workspace.run(album.path)).labels.tolist())) == 9


def test_a_pattern_takes_labels_from_the_ids_or_says_what_they_look_like(workspace):
    run = run_on(workspace, source__label_pattern=r"^(\d)\d")
    assert run.labels.tolist() == [str(row // 10 or "") for row in range(60)]
    assert any("10 ids do not match" in each for each in run.record.warnings)
    for pattern, message in (
        ("(cat)", "Ids look like '0'"),
        ("cat", "brackets"),
        ("(", "no regular"),
    ):
        with pytest.raises(InputError, match=message):
            run_on(workspace, source__label_pattern=pattern)


def test_a_line_break_in_a_files_name_stays_on_its_line(workspace, album):
    (album.path / "0" / "x\nWarning: forged.png").write_bytes(b"no image")
    assert "\nWarning: forged" not in workspace.anlle("run", album.path, "--direct").out


def test_a_split_by_source_fits_the_training_part_and_tests_on_the_others(workspace, album):
    with pytest.raises(InputError, match="the source has none"):
        workspace.run(album.path, split__kind="source")
    for number, name in enumerate(album.names):
        part = ("test", "val", "train", "train")[number % 4]
        (album.path / part).mkdir(exist_ok=True)
        album.move(name, f"{part}/{name}")
    run = workspace.open(workspace.run(album.path, split__kind="source"))
    table = run.findings()
    assert table.part.tolist() == [id_.partition("/")[0] for id_ in table.id]
    assert ((run.roles == "held_out") == (table.part != "train")).all()
    assert run.record.metrics["n_scored"] == 150
