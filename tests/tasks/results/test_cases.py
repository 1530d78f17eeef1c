"""A folder with planted faults, through the table, the commands and the output folder."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from anlle.flows.artifacts import as_text, finding_rows
from anlle.tasks.output.summary import summary_text
from support.album import IMAGES, LABELS, Album
from support.workspace import Workspace, computed

pytestmark = pytest.mark.slow

WRONG, STRAY, NEW = "train/7/=`[a](b)`.png", "train/1/stray.png", "train/0/new.png"
BURST = ["train/2/3.png", *(f"train/2/burst-{i}.png" for i in range(4))]
LEAK = ["train/6/5.png", "val/6/leak.png"]
TWINS = ["train/5/4.png", "train/8/twin.png"]


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("cases"))
    album, rng = Album(workspace.folder / "album"), np.random.default_rng(0)
    for i in range(1, 360):
        album.put(f"{'train' if i < 300 else 'val'}/{LABELS[i]}/{i}.png", IMAGES[i])
    album.put(WRONG, IMAGES[0])
    album.put(STRAY, (255 * (np.indices((8, 8)).sum(axis=0) % 2)).astype(np.uint8))
    for name in BURST[1:]:
        album.put(name, IMAGES[3] + rng.integers(3, size=(8, 8), dtype=np.uint8))
    album.put(LEAK[1], IMAGES[5] + 1)
    album.put(TWINS[1], IMAGES[4])
    for i in range(360, 380):
        album.put(f"inbox-{i}.png", IMAGES[i])
    settings = {"embedding__dims": [2], "output__dir": workspace.folder / "out"}
    workspace.run(album.path, **settings)
    album.put(NEW, IMAGES[np.flatnonzero(LABELS == 0)[45]])
    workspace.run(album.path, **settings)
    return workspace


def written(workspace, kind, ending="csv"):
    path = workspace.folder / f"{kind}.{ending}"
    assert workspace.anlle("findings", "--kind", kind, "-o", path).status == 0
    return pd.read_csv(path) if ending == "csv" else pd.read_parquet(path)


def test_each_kind_lists_its_own_rows_worst_first(planted):
    mislabels = written(planted, "mislabels")
    assert mislabels.id[0] == WRONG
    assert set(TWINS) & set(mislabels.id) == {TWINS[1]}
    assert mislabels.mislabel_score.is_monotonic_decreasing
    assert written(planted, "duplicates").id.tolist() == [*BURST, *TWINS, *LEAK]
    assert written(planted, "leaks", "parquet").id.tolist() == LEAK
    assert written(planted, "outliers").id[0] == STRAY
    assert written(planted, "new").id.tolist() == [NEW]
    wanted = written(planted, "label-next")
    assert wanted.label_next.tolist() == [*range(1, 21)]
    assert wanted.label_next.dtype == int
    assert all(name.startswith("inbox") for name in wanted.id)
    assert all(Path(path).is_file() for path in planted.open().findings().path)


def test_the_counts_agree_everywhere(planted):
    run = planted.open()
    table = run.findings()
    counts = {
        "mislabels": table.is_mislabel.sum(),
        "duplicates": 9,
        "leaks": 2,
        "outliers": table.is_outlier.sum(),
        "quality": (table.quality != "").sum(),
    }
    status = json.loads((planted.folder / "out/status.json").read_text())
    assert status["findings"] == planted.anlle("inspect", "--json").json["findings"] == counts
    told = planted.anlle("findings", "--json").json
    assert told["counts"] == counts | {"new": 1, "label-next": 20}
    for text in (summary_text(run.record), planted.anlle("findings").out):
        words = " ".join(text.split())
        assert f"Likely wrong labels {counts['mislabels']} images" in words
        assert f"Duplicates 9 images in {table.duplicate_group.max() + 1} groups" in words
        assert "Leaks between parts 2 images in 1 group: 1 in " in words


def test_explain_names_the_inputs_behind_each_flag(planted):
    def reasons(id_):
        return {
            each["kind"]: each for each in planted.anlle("explain", id_, "--json").json["findings"]
        }

    assert {each["label"] for each in reasons(WRONG)["mislabels"]["inputs"]} == {"6"}
    assert "a copy of it is labelled 5" in reasons(TWINS[1])["mislabels"]["reason"]
    leak = reasons(LEAK[1])["leaks"]
    assert leak["reason"] == "2 nearly identical in their features, across train (1) and val (1)"
    assert leak["inputs"] == [{"id": LEAK[0], "label": "6", "part": "train"}]
    assert "Outliers: " in planted.anlle("explain", STRAY).out
    assert reasons("train/1/10.png") == {}


def test_the_artifact_keeps_names_as_text(planted):
    rows = finding_rows(planted.open())
    assert as_text(WRONG) in [row["id"] for row in rows if row["kind"] == "mislabels"]


@pytest.mark.parametrize(
    ("n", "labels", "unjudged", "why"),
    [
        (60, None, {"mislabels", "leaks"}, "nothing is labelled"),
        (60, ["a"], {"mislabels", "leaks"}, "only one label"),
        (5, ["a", "b"], {"mislabels", "leaks", "outliers", "duplicates", "quality"}, "there are 4"),
    ],
)
def test_what_cannot_be_judged_is_empty_and_says_why(workspace, n, labels, unjudged, why):
    source = workspace.save(IMAGES[[*range(n - 1), 0]], labels and np.resize(labels, n))
    record = workspace.run(source, embedding__dims=[2])
    table = workspace.open().findings()
    assert set(record.unjudged) == unjudged
    assert why in " ".join(summary_text(record).split())
    assert why in " ".join(workspace.anlle("findings").out.split())
    assert table.mislabel_score.isna().all()
    assert table.outlier_score.isna().all() == ("outliers" in unjudged)
    assert np.flatnonzero(table.duplicate_group == 0).tolist() == [0, n - 1]
    for ending in ("csv", "parquet"):
        assert list(empty := written(workspace, "mislabels", ending)) == list(table)
        assert empty.empty
    assert workspace.anlle("inspect", "--stage", "findings", "--json").status == 0


def test_an_update_finds_what_a_fresh_run_finds(workspace):
    labels = np.where(np.arange(200) % 4, LABELS[:200].astype(str), "")
    workspace.run(workspace.save(IMAGES[:190], labels[:190]), embedding__dims=[2])
    source, fresh = workspace.save(IMAGES[:200], labels), workspace.elsewhere()
    assert "findings" in computed(workspace.run(source, embedding__dims=[2]))
    fresh.run(source, embedding__dims=[2])
    tables = (
        each.open().findings().drop(columns=["map_x", "map_y", "novelty"])
        for each in (workspace, fresh)
    )
    pd.testing.assert_frame_equal(*tables)
