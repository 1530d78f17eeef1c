"""A project that commit 89c57e5 stored opens whole, and a run on it repeats no costly work."""

import lzma
import pickle

import numpy as np
import pandas as pd
import pytest
from compatibility import projects
from PIL import Image
from PIL.PngImagePlugin import PngImageFile
from sklearn.base import clone

from anlle import open_run
from support.workspace import Workspace

CONFIGS = {
    "images": ("scans", "parts", "folds", "corrected", "sheet"),
    "model": ("pixels", "thumbnails"),
}
# One worker imports torch.
WITH_TORCH = pytest.mark.xdist_group("models")
EACH_CONFIG = pytest.mark.parametrize(
    ("project", "name"),
    [
        pytest.param(project, name, marks=[WITH_TORCH] if project == "model" else [])
        for project, names in CONFIGS.items()
        for name in names
    ],
)


def assert_same(found, expected, rtol=1e-7, atol=0):
    """Each of the `expected` lists is among those `found`, where later versions may add more."""
    assert expected
    for name, values in expected.items():
        if any(isinstance(each, float) for each in np.array(values, object).flat):
            both = np.array(found[name], float), np.array(values, float)
            np.testing.assert_allclose(*both, rtol=rtol, atol=atol, err_msg=name)
        else:
            assert found[name] == values, name


@pytest.fixture
def runs(request, workspace, project, name):
    """The answers of the config's runs by run id, oldest first, with its project unpacked."""
    if project == "model":
        request.getfixturevalue("transformers")
    unpacked = projects.unpack(project, workspace)
    runs = {run: unpacked[run] for run in sorted(unpacked) if unpacked[run]["name"] == name}
    assert runs
    return runs


@pytest.fixture
def decoded(monkeypatch):
    """An entry for each PNG file whose pixels Pillow decodes."""
    files, prepare = [], PngImageFile.load_prepare

    def record(image):
        files.append(image.size)
        prepare(image)

    monkeypatch.setattr(PngImageFile, "load_prepare", record)
    return files


@pytest.fixture
def encoded(transformers, monkeypatch):
    """An entry for each image that goes through the project's model."""
    images, forward = [], transformers.ViTModel.forward

    def record(network, pixel_values, **options):
        # A model that has just been loaded is tried on a blank image, which does not count.
        images.extend(image for image in pixel_values if image[0].min() < image[0].max())
        return forward(network, pixel_values, **options)

    monkeypatch.setattr(transformers.ViTModel, "forward", record)
    return images


@pytest.mark.parametrize("project", CONFIGS)
def test_the_store_verifies_and_every_run_reads_as_it_did(workspace, project):
    expected = projects.unpack(project, workspace)
    assert {each["name"] for each in expected.values()} == set(CONFIGS[project])
    assert workspace.anlle("verify").status == 0
    assert {each["run"] for each in workspace.anlle("runs", "--json").json} == set(expected)
    for run, answers in expected.items():
        assert_same(projects.stored_results(open_run(workspace.store, run)), answers["stored"])


@pytest.mark.slow
@EACH_CONFIG
def test_every_stage_reads_whole_and_new_samples_land_where_they_did(workspace, runs):
    for run, answers in runs.items():
        opened = open_run(workspace.store, run)
        stages = {stage.name for stage in opened.record.stages}
        assert stages >= {"convex", "arrivals", "map", "suggest", "findings"}
        for stage in stages:
            assert all(len(array[:]) == len(array) for array in opened.stage(stage).values())
        placed = projects.placed_results(opened, workspace.folder)
        assert_same(placed, answers["placed"], rtol=1e-3, atol=1e-4)


@pytest.mark.slow
@EACH_CONFIG
def test_the_commands_serve_a_stored_run(workspace, runs):
    def table(file):
        return pd.read_csv(workspace.folder / file, dtype={"id": str}).to_dict("list")

    for run, answers in runs.items():
        stored = answers["stored"]
        ids = stored["findings.id"]
        found = workspace.anlle("findings", run, "-o", "findings.csv", "--json").json
        assert found["counts"].items() >= answers["counts"].items()
        columns = ("id", "map_x", "is_mislabel", "duplicate_group", "is_leak", "outlier_score")
        expected = {column: stored[f"findings.{column}"] for column in columns}
        assert_same(table("findings.csv"), expected, rtol=1e-5)

        assert workspace.anlle("export", run, "-o", "export.csv").status == 0
        expected = {column: stored[f"samples.{column}"] for column in ("id", "role", "dim_1")}
        assert_same(table("export.csv"), expected, rtol=1e-5)

        explained = workspace.anlle("explain", ids[0], "--run", run, "--json").json
        assert explained["map"] == pytest.approx(stored["map"][0])
        assert workspace.anlle("report", run, "-o", "report.html").status == 0
        assert run in (workspace.folder / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("project", "name"), [("images", name) for name in CONFIGS["images"]])
def test_a_new_run_decodes_the_images_once_more_and_gives_the_same_answers(
    workspace, name, runs, decoded
):
    """The release's file cache does not say which files have colour profiles or several pages."""
    for _ in range(2):
        assert workspace.anlle("run", f"{name}.toml", "--direct").status == 0
        assert len(decoded) == (0 if name == "sheet" else 91)
    stored = list(runs.values())[-1]["stored"]
    kept = ("map", "features", "embedding", "findings.label")
    kept += ("findings.is_mislabel", "findings.is_leak", "samples.role", "samples.arrival")
    found = projects.stored_results(open_run(workspace.store, name))
    assert_same(found, {each: stored[each] for each in kept}, rtol=1e-3, atol=1e-4)
    # The neighbours' neighbours now vote too, which can turn a suggestion that was in doubt.
    differ = np.array(found["findings.suggested"]) != np.array(stored["findings.suggested"])
    assert differ.sum() <= 1
    assert (np.array(stored["findings.confidence"], float)[differ] < 0.6).all()
    assert workspace.anlle("verify").status == 0


@pytest.mark.slow
@WITH_TORCH
@pytest.mark.parametrize("name", CONFIGS["model"])
def test_a_named_model_reads_the_files_once_more_and_then_only_new_ones(tmp_path, name, encoded):
    """The release stretched each image to a square, so its vectors do not mix with today's."""
    projects.unpack("model", workspace := Workspace(tmp_path))
    for _ in range(2):
        assert workspace.anlle("run", f"{name}.toml", "--direct").status == 0
        assert len(encoded) == 20

    Image.fromarray(projects.DIGITS[100]).save(tmp_path / "photos" / "one" / "new.png")
    record = workspace.anlle("run", f"{name}.toml", "--direct", "--json").json
    assert (record["changes"]["added"], len(encoded)) == (1, 21)
    assert workspace.anlle("gc", "--keep", "1").status == workspace.anlle("verify").status == 0


@pytest.mark.slow
def test_a_stored_collection_grows_with_its_corrections_and_its_history(workspace, decoded):
    projects.unpack("images", workspace)
    before = open_run(workspace.store, "corrected")
    Image.fromarray(projects.DIGITS[100]).save(workspace.folder / "scans" / "train" / "new.png")
    record = workspace.anlle("run", "corrected.toml", "--direct", "--json").json
    assert {kind: n for kind, n in record["changes"].items() if n} == {"added": 1}
    assert len(decoded) == 91 + 1
    after = open_run(workspace.store, "corrected").samples()
    assert after.loc["train/one/wrong-1.png", "label"] == "zero"
    arrivals = dict.fromkeys(before.ids.tolist(), before.record.run)
    assert after["arrival"].to_dict() == arrivals | {"train/new.png": record["run"]}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("number", range(len(projects.estimators())))
def test_a_pickled_map_or_classifier_answers_as_it_did_and_fits_again(number):
    model, expected = pickle.loads(lzma.decompress(projects.ESTIMATORS_FILE.read_bytes()))[number]
    unfitted, X, y, new = projects.estimators()[number]
    assert (type(model), model.get_params()) == (type(unfitted), unfitted.get_params())
    assert_same(projects.answers(model, X, new), expected, rtol=1e-4, atol=1e-5)
    # A layout follows every rounding error, so a new fit need not be the same on another machine.
    again = projects.answers(clone(model).fit(X, y), X, new)
    decisions = ("method_",) if "method_" in expected else ("suggested_", "predict")
    assert_same(again, {each: expected[each] for each in decisions})
