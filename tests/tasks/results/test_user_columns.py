"""The user's own columns, parts and groups, from their table to every result."""

import csv

import numpy as np
import pandas as pd
import pytest
import xarray

from anlle.tasks.output.export import write_table
from anlle.tasks.sources.base import TEXT
from support.data import digits, gaussian
from support.images import encoded, noise
from support.workspace import computed

VALUES, LABELS = digits(200)
ROWS = np.arange(200)


def run_with(workspace, columns, values=VALUES, labels=LABELS, **settings):
    source = workspace.save(values, labels)
    pd.DataFrame(columns).to_csv(table := workspace.folder / "facts.csv", index_label="id")
    settings = {"source__metadata": str(table), "stages__targets": "findings"} | settings
    return workspace.open(workspace.run(source, **settings))


def test_columns_reach_every_export_whatever_they_are_called_and_hold(workspace):
    columns = {
        "=site": np.where(ROWS % 2, "=1+1", "north"),
        "../age": pd.array([None, *ROWS[1:]], "Int64"),
        "Confidence": ROWS / 8,
        "map_x": ["007"] * 200,
        "file": ["1.1", "1.10"] * 100,
        "essay": ["long " * 100] + [""] * 199,
    }
    run = run_with(workspace, columns, stages__targets="map,findings")
    names = ["=site", "../age", "source_Confidence", "source_map_x", "source_file", "essay"]
    table = run.findings()
    assert list(table)[-6:] == names
    assert table.loc[1, names].tolist() == ["=1+1", 1, 0.125, "007", "1.10", ""]
    for ending in ("csv", "parquet", "npz", "zarr"):
        assert workspace.anlle("export", "-o", f"out.{ending}").status == 0
    with (workspace.folder / "out.csv").open() as file:
        header, first, second, *_ = csv.reader(file)
    assert (header[-6], first[-5], second[-6:-4]) == ("'=site", "", ["'=1+1", "1"])
    exported = pd.read_parquet(workspace.folder / "out.parquet")
    pd.testing.assert_frame_equal(exported[names], table[names])
    for arrays in (
        np.load(workspace.folder / "out.npz"),
        xarray.open_zarr(workspace.folder / "out.zarr"),
    ):
        np.testing.assert_array_equal(arrays["age"][:3], [np.nan, 1, 2])
        assert arrays["site"][1] == "=1+1"
        assert arrays["essay"][0] == table.essay[0]
    assert workspace.anlle("explain", "0", "--json").json["columns"]["=site"] == "north"
    assert "source_map_x" in workspace.anlle("explain", "0").out
    assert workspace.anlle("report", "-o", "report.html").status == 0


def test_editing_a_column_repeats_no_other_stage(workspace):
    run_with(workspace, {"site": ROWS % 3}, stages__targets=None)
    run = run_with(workspace, {"site": ROWS % 4, "lens": ROWS % 2}, stages__targets=None)
    assert computed(run.record) == {"metadata"}
    assert run.findings().site.max() == 3


@pytest.mark.parametrize("samples", ["image", "vector", "features"])
def test_a_parquet_source_brings_its_columns(workspace, samples):
    columns = {
        "image": {"image": [encoded(noise(seed)) for seed in range(20)]},
        "vector": {"vector": list(VALUES[:20])},
        "features": dict(zip("ab", gaussian(2, 20), strict=True)),
    }[samples]
    facts = {"split": ["train", "test"] * 10, "patient": ROWS[:20] // 2, "label": LABELS[:20]}
    pd.DataFrame(columns | facts).to_parquet(path := workspace.folder / "data.parquet")
    record = workspace.run(path, source__group_column="patient", stages__targets="findings")
    run = workspace.open(record)
    table = run.findings()
    assert table.patient.tolist() == table.group.astype(int).tolist() == facts["patient"].tolist()
    assert (table.part.tolist(), table.is_leak.all()) == (facts["split"], True)
    assert run.features().shape[1] == (2 if samples == "features" else 64)


def test_a_group_in_two_parts_is_one_leak(workspace):
    columns = {"split": np.where(ROWS < 143, "train", "test")}
    run = run_with(workspace, columns, source__group_pattern=r"^(\d\d)\d$")
    assert np.flatnonzero(run.findings().is_leak).tolist() == list(range(140, 150))
    shown = workspace.anlle("findings", "--kind", "leaks").out
    assert "10 samples in 1 group" in shown
    assert "the group 14 lies in several parts: 7 in test, 3 in train" in shown


@pytest.mark.parametrize(
    "split",
    [
        {"split__kind": "fraction", "split__fraction": 0.3},
        {"split__kind": "folds", "split__folds": 3},
        {"split__kind": "per_class", "split__train": 8, "split__test": 4},
    ],
)
def test_the_runs_own_splits_keep_a_group_together(workspace, split):
    groups = ROWS // 5
    run = run_with(workspace, {"patient": groups}, source__group_column="patient", **split)
    for role in run.stage("split")["entry_role"][:]:
        fitted, held_out = set(groups[role == 1]), set(groups[role == 2])
        assert (len(held_out) >= 6, len(fitted) >= 15, fitted & held_out) == (True, True, set())


def crowd(workspace, worst_rate, seed):
    """3,000 samples of five clear classes by ten photographers, of whom p3 errs at `worst_rate`."""
    random = np.random.default_rng(seed)
    truth, photographer = random.integers(5, size=3000), random.integers(10, size=3000)
    is_wrong = random.random(3000) < np.where(photographer == 3, worst_rate, 0.01)
    labels = (truth + is_wrong * random.integers(1, 5, 3000)) % 5
    values = 3 * np.eye(5, 16)[truth] + 0.7 * random.normal(size=(3000, 16))
    columns = {"photographer": [f"p{each}" for each in photographer], "focus": random.random(3000)}
    run_with(workspace, columns | {"serial": np.arange(3000)}, values, labels)
    again = ("--set", "source.metadata=facts.csv", "--set", "stages.targets=findings")
    summary = " ".join(workspace.anlle("run", "data.npz", "--direct", *again).out.split())
    rows = workspace.anlle("findings", "--by", "Photographer", "--json").json["values"]
    marked = [row["value"] for row in rows if any(row[k]["stands_out"] for k in list(row)[2:])]
    return rows, marked, summary


@pytest.mark.slow
def test_a_careless_photographer_is_named(workspace):
    rows, marked, summary = crowd(workspace, 0.1, seed=0)
    assert (rows[0]["value"], marked) == ("p3", ["p3"])
    assert rows[0]["mislabels"]["rate"] == pytest.approx(0.1, abs=0.04)
    assert "wrong labels stand out where photographer is 'p3'" in summary
    assert workspace.anlle("findings", "--by", "focus").out.count(" to 0.") == 5
    shown = workspace.anlle("findings", "--by", "serial", "-o", "rates.csv").out
    assert "2,970 more values" in shown
    assert len(pd.read_csv(workspace.folder / "rates.csv")) == 3000
    assert "photographer" in workspace.anlle("findings", "--by", "photografer").err


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_nobody_is_named_when_all_are_alike(workspace, seed):
    _, marked, summary = crowd(workspace, 0.01, seed)
    assert (marked, "stand out" in summary) == ([], False)


def test_one_large_group_of_copies_does_not_mark_its_value(workspace):
    values = np.vstack([VALUES, np.tile(VALUES[0], (30, 1))])
    run_with(workspace, {"site": [0, *ROWS[1:] % 4, *[0] * 30]}, values, None)
    rows = workspace.anlle("findings", "--by", "site", "--json").json["values"]
    assert rows[0]["duplicates"] == {"count": 31, "rate": 31 / 80, "stands_out": False}


def test_decimal_commas_are_numbers_unless_they_may_mark_thousands(workspace):
    table = run_with(workspace, {"mm": ["1,5", "2"] * 100, "g": ["1,500", "2"] * 100}).findings()
    assert table.loc[0, ["mm", "g"]].tolist() == [1.5, "1,500"]


def test_a_column_that_would_fill_the_disk_as_npz_is_named(tmp_path, caplog):
    essays = np.array(["x" * 100_000] + [""] * 999, TEXT)
    write_table(tmp_path / "out.npz", {"id": np.arange(1000), "essay": essays})
    assert list(np.load(tmp_path / "out.npz")) == ["ids"]
    assert "'essay' are too long" in caplog.text
