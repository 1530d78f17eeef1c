"""A run gives what it has of the targets, and says how to add the others."""

import json

import numpy as np
import pandas as pd
import pytest

from anlle.flows.artifacts import finding_rows
from anlle.lle_ops.errors import InputError
from support.data import digits
from support.workspace import Workspace

pytestmark = pytest.mark.slow

VALUES, LABELS = digits(90)
IMAGES = VALUES.reshape(-1, 8, 8)
SETTINGS = {"embedding__dims": [2], "map__method": "neighbors"}
COLUMNS = {
    "embedding": ["predicted", "role", "dim_1", "dim_2"],
    "map": ["map_x", "map_y"],
    "findings": ["suggested", "confidence"],
}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """Its last input is a copy of its first."""
    workspace = Workspace(tmp_path_factory.mktemp("targets"))
    rows = [*range(80), 0]
    workspace.save(IMAGES[80:], name="new")
    source = workspace.save(IMAGES[rows], LABELS[rows])
    return workspace, source, workspace.run(source, **SETTINGS)


@pytest.fixture(scope="module", params=COLUMNS)
def partial(request, whole):
    workspace, source, _ = whole
    record = workspace.run(source, stages__targets=[request.param], **SETTINGS)
    return request.param, workspace.open(record)


def written(workspace, *arguments):
    done = workspace.anlle(*arguments, "-o", "out.csv")
    assert done.status == 0, done.err
    return pd.read_csv(workspace.folder / "out.csv")


def test_an_export_has_the_targets_columns_as_a_whole_run_has_them(whole, partial):
    (workspace, _, record), (target, run) = whole, partial
    expected = written(workspace, "export", record.run)[["id", "label", *COLUMNS[target]]]
    pd.testing.assert_frame_equal(written(workspace, "export", run.record.run), expected)
    for ending in ("npz", "zarr"):
        assert (
            workspace.anlle("export", run.record.run, "-o", f"x.{ending}", "--features").status == 0
        )
    assert ("dim_1" in run.samples()) == (target == "embedding")
    np.testing.assert_array_equal(run.features(), workspace.open(record).features())
    assert run.images([0]).shape == (1, 8, 8)


def test_new_samples_are_placed_in_what_the_run_has(whole, partial):
    (workspace, _, record), (target, run) = whole, partial
    expected = written(workspace, "embed", "new.npy", "--run", record.run)
    lacking = [name for other in COLUMNS.keys() - {target} for name in COLUMNS[other]]
    lacking += [] if target == "findings" else ["copy_of", "is_outlier"]
    found = written(workspace, "embed", "new.npy", "--run", run.record.run)
    pd.testing.assert_frame_equal(found, expected.drop(columns=lacking, errors="ignore"))


def test_the_commands_that_need_no_one_target_serve_it(whole, partial):
    workspace, (target, run) = whole[0], partial
    which = ("--run", run.record.run)
    assert workspace.anlle("similar", "0", *which, "--json").json["similar"][0]["id"] == "80"
    explained = workspace.anlle("explain", "0", *which, "--plot", "sample.png")
    assert "Identical inputs" in explained.out, explained.err
    assert ("embedding, d = 2" in explained.out) == (target == "embedding")
    assert ("map position" in explained.out) == (target == "map")
    assert ("Duplicates: 2 identical" in explained.out) == (target == "findings")
    assert ("Findings: " in workspace.anlle("inspect", run.record.run).out) == (
        target == "findings"
    )
    assert bool(finding_rows(run)) == (target == "findings")
    drawn = workspace.anlle("inspect", run.record.run, "--plot", "map.png")
    assert drawn.status == (2 if target == "findings" else 0)


def test_asking_for_another_target_says_how_to_add_it(whole, partial):
    workspace, (target, run) = whole[0], partial
    asks = {
        "embedding": [run.embedding, run.predictions, run.spectrum, lambda: run.samples(2)],
        "map": [run.map],
        "findings": [run.findings],
    }
    for ask in (ask for other in asks.keys() - {target} for ask in asks[other]):
        with pytest.raises(InputError, match=r"anlle run .*stages\.targets"):
            ask()
    listed = workspace.anlle("findings", run.record.run)
    assert (listed.status, "stages.targets" in listed.err) == (
        (0, False) if target == "findings" else (2, True)
    )


def test_the_output_folder_keeps_no_file_of_a_target_that_the_run_lacks(whole):
    workspace, source, _ = whole
    out = workspace.folder / "published"
    for targets, files in [
        (["embedding", "findings"], {"embedding.npz", "embedding.csv", "findings.csv"}),
        (["findings"], {"findings.csv"}),
        (["embedding"], {"embedding.npz", "embedding.csv"}),
        (["map"], set()),
    ]:
        record = workspace.run(source, stages__targets=targets, output__dir=out, **SETTINGS)
        assert {each.name for each in out.iterdir()} == {"report.html", "status.json", *files}
        status = json.loads((out / "status.json").read_text())
        assert (status["run"], status["report_error"]) == (record.run, None)
        assert (status["findings"] is None) == ("findings" not in targets)
