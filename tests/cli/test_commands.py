import csv
import os
import subprocess
import sys
from importlib import metadata

import numpy as np
import pandas as pd
import pytest

from support.data import digits
from support.workspace import Workspace

LABELS = ["=1+1", "007", "NA", "-1", "[bold]\x1b[31m", "é 猫"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("commands"))
    images = digits(120)[0]
    source = workspace.save(np.vstack([images, images[:6]]), np.append(LABELS * 20, LABELS[::-1]))
    workspace.run("swiss-roll")
    workspace.run(source, name="mine", embedding__dims=[3, 5])
    return workspace


@pytest.mark.slow
def test_run_prints_one_json_document(workspace):
    document = workspace.anlle("run", "digits", "--direct", "--json").json
    assert document["n_samples"] == 1797
    assert {"name", "key", "status", "seconds", "path"} <= document["stages"][0].keys()
    assert 0.9 < document["metrics"]["accuracy"]["30"] < 1
    assert document["metrics"]["baselines"].keys() == {"raw", "pca"}
    assert workspace.anlle("inspect", "--json").json == document


def test_a_run_is_found_by_id_by_name_or_as_the_latest(finished):
    newest, oldest = finished.anlle("runs", "--json").json
    assert finished.anlle("inspect", "--json").json["run"] == newest["run"]
    assert finished.anlle("inspect", "swiss-roll", "--json").json["run"] == oldest["run"]
    assert finished.anlle("inspect", oldest["run"], "--json").json["name"] == "swiss-roll"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["inspect", "swis-roll"], "Did you mean 'swiss-roll'"),
        (["inspect", "--stage", "wieghts"], "Did you mean 'weights'"),
        (["inspect", "--plot", "map.txt"], "must end in .png"),
        (["inspect", "--plot", "anlle-store/map.png"], "inside the store"),
        (["explain", "1255"], "Did you mean '125'"),
        (["explain", "0", "--run", "mien"], "Did you mean 'mine'"),
        (["diff", "mine", "swis-roll"], "Did you mean 'swiss-roll'"),
        (["inspect", "--fold", "2"], "between 1 and 1"),
        (["inspect", "--store", "nowhere"], "holds no run"),
        (["run", "digit", "--direct"], "Did you mean 'digits'"),
        (["run", "absent.npy"], "does not exist"),
        (["export", "-o", "data.npz"], "is a source of the data"),
        (["export", "-o", "anlle-store/out.csv"], "inside the store"),
        (["report", "-o", "anlle-store/out.html"], "inside the store"),
        (["export", "-o", "out.xlsx"], "must end in"),
        (["export", "-o", "out.csv", "--dims", "4"], "[2, 3, 5]"),
    ],
)
def test_a_wrong_argument_gets_one_message(finished, arguments, message):
    result = finished.anlle(*arguments)
    assert (result.status, len(result.err.splitlines())) == (2, 1)
    assert message in result.err


def test_exports_agree_and_keep_labels_as_text(finished):
    for suffix in ("npz", "csv", "parquet"):
        assert finished.anlle("export", "-o", f"out/e.{suffix}").status == 0
    arrays = np.load(finished.folder / "out/e.npz")
    table = pd.read_parquet(finished.folder / "out/e.parquet")
    with (finished.folder / "out/e.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert arrays["embedding"].shape == (126, 5)
    assert arrays["ids"].tolist() == table["id"].tolist() == [str(i) for i in range(126)]
    assert arrays["labels"][:6].tolist() == table["label"][:6].tolist() == LABELS
    assert [row["label"] for row in rows[:6]] == ["'=1+1", *LABELS[1:]]
    last = arrays["embedding"][:, 4].tolist()
    assert [float(row["dim_5"]) for row in rows] == table["dim_5"].tolist() == last


@pytest.mark.slow
def test_a_label_cannot_drive_the_terminal(workspace):
    images = digits(20)[0]
    source = workspace.save(np.vstack([images, images[0]]), ["a"] * 20 + [LABELS[4]])
    assert r"20 ([bold]\x1b[31m)" in " ".join(
        workspace.anlle("run", source, "--direct").out.split()
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        ["runs"],
        ["inspect", "--stage", "evaluate", "--plot"],
        ["explain", "0"],
        ["diff", "mine", "mine"],
        ["export", "-o", "e.npz"],
        ["export", "-o", "e.zarr", "--features"],
        ["findings", "-o", "findings.csv"],
        ["plan", "swiss-roll"],
    ],
)
def test_reading_commands_load_no_heavy_library(finished, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "anlle", *arguments]
    done = subprocess.run(command, cwd=finished.folder, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"prefect", "dask", "sklearn", "numba"}


def test_plain_inspect_loads_nothing_that_reads_arrays(finished):
    command = [sys.executable, "-X", "importtime", "-m", "anlle", "inspect"]
    done = subprocess.run(command, cwd=finished.folder, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"zarr", "scipy", "pandas", "matplotlib"}


@pytest.mark.slow
def test_a_label_that_the_terminal_cannot_show_is_spelt_out(finished):
    command = [sys.executable, "-m", "anlle", "explain", "5"]
    latin = os.environ | {"PYTHONIOENCODING": "latin-1"}
    done = subprocess.run(command, cwd=finished.folder, env=latin, capture_output=True, check=True)
    assert r"é \u732b" in done.stdout.decode("latin-1")


def test_the_version_is_printed(workspace):
    assert workspace.anlle("--version").out.startswith(f"anlle {metadata.version('anlle')}, ")


@pytest.mark.slow
def test_a_stray_file_among_the_records_is_left_alone(workspace):
    workspace.run("swiss-roll")
    (stray := workspace.store / "runs" / "notes.json").write_text("{}")
    workspace.run("swiss-roll")
    assert workspace.anlle("verify").status == workspace.anlle("gc", "--keep", 1).status == 0
    assert stray.exists()


@pytest.mark.slow
def test_a_run_is_found_by_the_path_of_its_data(workspace, album):
    first = workspace.run(album.path)
    workspace.run("swiss-roll")
    for typed in ("album", "./album/", album.path):
        assert workspace.anlle("inspect", typed, "--json").json["run"] == first.run


@pytest.mark.slow
def test_embedding_one_image_prints_its_suggestion_and_its_original(workspace, album):
    workspace.run(album.path)
    label, name = (id_ := album.names[0]).split("/")
    printed = workspace.anlle("embed", album.path / id_, "-o", "one.csv").out
    shown = dict(zip(*map(str.split, printed.splitlines()[:2]), strict=True))
    assert shown == {
        "id": name,
        "novelty": "0.00",
        "nearest_1": id_,
        "copy_of": id_,
        "is_outlier": "False",
        "suggested": label,
        "confidence": "1.00",
    }


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["source.samples=50", "source.noise=0.1", "source.size=4"])
def test_a_source_setting_without_effect_gets_a_warning(workspace, setting):
    source = workspace.save(np.random.default_rng(0).random((40, 6, 6)))
    warnings = workspace.anlle("run", source, "--direct", "--set", setting, "--json").json[
        "warnings"
    ]
    assert any(each.startswith(f"{setting.partition('=')[0]} has no effect") for each in warnings)


def test_running_a_grid_points_to_study(workspace):
    (workspace.folder / "grid.toml").write_text("[grid]\nneighbors.k = [5, 6]")
    assert "`anlle study grid.toml`" in workspace.anlle("run", "grid.toml").err


@pytest.mark.slow
def test_a_path_finds_its_own_run_though_the_name_has_moved_on(workspace, album):
    first = workspace.run(album.path, name="swiss-roll")
    workspace.run("swiss-roll")
    assert workspace.anlle("inspect", "album", "--json").json["run"] == first.run


@pytest.mark.slow
def test_no_runs_images_are_written_over_even_through_a_link(workspace, album):
    (linked := workspace.folder / "linked").mkdir()
    (linked / "0").symlink_to(album.path / "0")
    workspace.run(linked)
    workspace.run("swiss-roll")
    before = (image := linked / album.names[0]).read_bytes()
    assert "inside the source" in workspace.anlle("inspect", "--plot", image).err
    assert image.read_bytes() == before
    assert workspace.anlle("inspect", "--plot", "linked/../map.png").status == 0


def test_an_output_folder_in_the_store_is_refused_before_any_work(workspace):
    ended = workspace.anlle("run", "swiss-roll", "--direct", "--set", "output.dir=anlle-store/out")
    assert (ended.status, "inside the store" in ended.err) == (2, True)
    assert not workspace.store.exists()
