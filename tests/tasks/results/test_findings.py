"""The map and the suggestions, as they reach users: tables, data sets and new samples."""

import shutil
import tarfile

import numpy as np
import pandas as pd
import pytest
import xarray
from compatibility import release

from anlle import open_run
from anlle.tasks.output import export, zarr_export
from support.album import IMAGES, LABELS
from support.data import digits
from support.workspace import Workspace

COLUMNS = [
    *("id", "path", "label", "part", "map_x", "map_y", "suggested", "confidence"),
    *("mislabel_score", "is_mislabel", "duplicate_group", "is_leak", "outlier_score", "is_outlier"),
    *("novelty", "label_next", "hash", "group"),
    *("duplicate_kind", "quality", "sharpness", "width", "height"),
]
NAMES = np.array(["=1+1", "007", "NA", *"defghij"])


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Row 20 is mislabelled, the last 30 have no label, and the last is a copy of the first."""
    workspace, labels = Workspace(tmp_path_factory.mktemp("findings")), NAMES[LABELS[:300]]
    labels[20], labels[270:] = NAMES[LABELS[20] - 1], ""
    source = workspace.save(IMAGES[[*range(299), 0]], labels)
    workspace.run(source, embedding__dims=[3], output__dir=workspace.folder / "out")
    return workspace


def require_consistent(run):
    """The table, the data set and `embed` all say the same of the run's own samples."""
    table, data = run.findings(), run.to_xarray(features=True)
    assert list(table) == COLUMNS
    assert table.index.equals(pd.RangeIndex(len(run.ids)))
    assert table["id"].tolist() == data.ids.values.tolist() == run.ids.tolist()
    np.testing.assert_array_equal(table[["map_x", "map_y"]], run.map())
    np.testing.assert_array_equal(data["map"], run.map())
    assert data.suggested.values.tolist() == table["suggested"].tolist()
    return table


def test_the_table_has_a_row_for_each_input(finished):
    table = require_consistent(finished.open())
    assert set(table["path"]) == {str(finished.folder / "data.npz")}
    assert set(table["part"]) == {""}
    assert (table["suggested"][:299] == NAMES[LABELS[:299]]).mean() > 0.9
    assert table.loc[0, "map_x":"confidence"].equals(table.loc[299, "map_x":"confidence"])


def test_files_hold_the_table_and_keep_text_as_text(finished):
    for name in ("f.csv", "f.parquet"):
        assert finished.anlle("findings", "-o", name).status == 0
    table = finished.open().findings()
    pd.testing.assert_frame_equal(pd.read_parquet(finished.folder / "f.parquet"), table)
    text = pd.read_csv(finished.folder / "f.csv", dtype=str, keep_default_na=False)
    assert text["suggested"].tolist() == table["suggested"].replace("=1+1", "'=1+1").tolist()
    assert (finished.folder / "out/findings.csv").read_bytes() == (
        finished.folder / "f.csv"
    ).read_bytes()
    for refused in ("f.npz", "anlle-store/f.csv"):
        assert finished.anlle("findings", "-o", refused).status == 2


def test_paths_open_the_images_and_the_output_folder_follows_the_run(workspace, album):
    written = workspace.folder / "out/findings.csv"
    workspace.run(album.path, embedding__dims=[2], output__dir=written.parent)
    album.move(album.names[0], "0/moved.png")
    for _ in range(2):  # Stale, then missing.
        workspace.run(album.path, embedding__dims=[2], output__dir=written.parent)
        paths = pd.read_csv(written)["path"]
        assert sorted(paths) == [str(album.path / name) for name in album.names]
        written.unlink()
    shutil.rmtree(album.path)
    assert workspace.open().findings()["path"].tolist() == paths.tolist()


@pytest.mark.filterwarnings("error")
def test_xarray_opens_the_zarr_export(finished):
    for flags in ([], ["--features"]):
        assert finished.anlle("export", "-o", "deep/e.zarr", *flags).status == 0
        opened = xarray.open_zarr(finished.folder / "deep/e.zarr").load()
        xarray.testing.assert_identical(opened, finished.open().to_xarray(features=bool(flags)))
    np.testing.assert_array_equal(opened.features, IMAGES[[*range(299), 0]].reshape(300, -1))
    assert [each.name for each in (finished.folder / "deep").iterdir()] == ["e.zarr"]


def test_only_an_export_of_ours_is_replaced(finished):
    finished.anlle("export", "-o", "added.zarr")
    (finished.folder / "foreign.zarr").mkdir()
    for name in ("added.zarr/notes.txt", "foreign.zarr/notes.txt", "file.zarr"):
        (mine := finished.folder / name).write_text("mine")
        result = finished.anlle("export", "-o", name.partition("/")[0])
        assert (result.status, "Remove it yourself" in result.err) == (2, True)
        assert mine.read_text() == "mine"


def test_a_failed_zarr_export_leaves_the_earlier_one(finished, monkeypatch):
    def full_disk(draft, *_):
        draft.mkdir()
        raise OSError("No space left on device")

    finished.anlle("export", "-o", "kept.zarr")
    monkeypatch.setattr(zarr_export, "write_group", full_disk)
    assert finished.anlle("export", "-o", "kept.zarr", "--features").status == 1
    kept = xarray.open_zarr(finished.folder / "kept.zarr").load()
    xarray.testing.assert_identical(kept, finished.open().to_xarray())
    assert not list(finished.folder.glob(".draft*"))


def test_features_come_after_the_released_columns(finished, monkeypatch):
    for block in ("_CSV_BLOCK", "_PARQUET_BLOCK"):
        monkeypatch.setattr(export, block, 5_000)
    for ending in ("npz", "csv", "parquet"):
        assert finished.anlle("export", "-o", f"e.{ending}", "--features").status == 0
    features = finished.open().features()
    np.testing.assert_array_equal(np.load(finished.folder / "e.npz")["features"], features)
    released = ["id", "label", "predicted", "role", "dim_1", "dim_2", "dim_3"]
    for read, name in ((pd.read_csv, "e.csv"), (pd.read_parquet, "e.parquet")):
        table = read(finished.folder / name)
        assert list(table) == released + [f"feature_{i}" for i in range(1, 65)] + COLUMNS[4:8]
        np.testing.assert_array_equal(table.iloc[:, 7:71], features)
    assert list(pd.read_csv(finished.folder / "out/embedding.csv")) == released + COLUMNS[4:8]


def test_new_samples_get_a_place_and_a_label_and_known_ones_their_own(finished):
    run = finished.open()
    placed, table = run.embed(IMAGES[200:400]), run.findings()
    np.testing.assert_array_equal(placed.map[:99], run.map()[200:299])
    np.testing.assert_array_equal(placed.confidence[:99], table["confidence"][200:299])
    assert placed.suggested[:99].tolist() == table["suggested"][200:299].tolist()
    assert (placed.suggested[99:] == NAMES[LABELS[299:400]]).mean() > 0.85
    beside = np.linalg.norm(placed.map[99:, None] - run.map()[:299], axis=2).argmin(axis=1)
    assert (LABELS[beside] == LABELS[299:400]).mean() > 0.85

    new = finished.save(IMAGES[300:303], name="new")
    assert "suggested  confidence" in finished.anlle("embed", new, "-o", "new.csv").out
    last = list(pd.read_csv(finished.folder / "new.csv"))[-5:]
    assert last == ["dim_3", *COLUMNS[4:8]]
    finished.anlle("embed", new, "-o", "placed.npz")
    np.testing.assert_allclose(np.load(finished.folder / "placed.npz")["map"], placed.map[100:103])


def test_a_sheet_without_labels_is_mapped_by_its_embedding_and_suggests_nothing(workspace):
    run = workspace.open(workspace.run("swiss-roll", source__samples=300, map__method="embedding"))
    table, placed = require_consistent(run), run.embed(run.features()[:3] + 0.01)
    assert set(table["path"]) == set(table["suggested"]) == set(placed.suggested) == {""}
    assert np.isnan([*table["confidence"], *placed.confidence]).all()
    np.testing.assert_array_equal(placed.map, placed.embedding)
    assert workspace.anlle("findings", "-o", "f.csv").status == 0
    assert (
        pd.read_csv(workspace.folder / "f.csv")[["suggested", "confidence"]].isna().all(axis=None)
    )


def test_an_embedding_map_is_the_first_folds_in_every_fold(workspace):
    settings = {"split__kind": "folds", "split__folds": 2, "map__method": "embedding"}
    workspace.run(workspace.save(IMAGES[:100], LABELS[:100]), embedding__dims=[3], **settings)
    require_consistent(second := workspace.open(fold=2))
    expected = workspace.open().embed(IMAGES[95:105], 2).embedding
    np.testing.assert_array_equal(second.embed(IMAGES[95:105]).map, expected)


def test_inputs_that_a_split_leaves_unused_have_no_row(workspace):
    settings = {"split__kind": "per_class", "split__train": 10, "split__test": 3}
    source = workspace.save(IMAGES[:200], LABELS[:200])
    run = workspace.open(workspace.run(source, embedding__dims=[3], **settings))
    table, placed = require_consistent(run), run.embed(run.features())
    assert len(table) == 130
    assert (table["suggested"] == table["label"]).mean() > 0.85
    np.testing.assert_array_equal(placed.confidence, table["confidence"])


@pytest.mark.parametrize(("name", "fold"), [("grown", 1), ("planes", 1), ("folds", 2)])
def test_a_stored_run_with_only_the_embedding_is_served_and_left_as_it_was(workspace, name, fold):
    with tarfile.open(release.HERE / "format-1.tar.xz") as archive:
        archive.extractall(workspace.store, filter="data")
    before, run = workspace.snapshot(), open_run(workspace.store, name, fold=fold)
    placed = run.embed([release.IMAGES[0], 255 - release.IMAGES[0]])
    np.testing.assert_array_equal(placed.embedding[0], run.embedding()[0])
    assert (placed.map, placed.suggested) == (None, None)
    assert set(run.to_xarray().variables) == {"ids", "labels", "predicted", "role", "embedding"}
    assert "" not in set(run.samples().arrival)
    assert workspace.anlle("export", name, "-o", "e.zarr", "--features").status == 0
    refused = workspace.anlle("findings", name)
    assert (refused.status, "stages.targets" in refused.err) == (2, True)
    assert workspace.snapshot() == before


def test_an_unused_copy_of_a_used_sample_is_not_said_to_lack_a_suggestion(workspace):
    values, labels = digits(200)
    source = workspace.save([*values, values[0]], [*labels, labels[0]])

    record = workspace.run(source, split__kind="per_class", split__train=8, split__test=2)

    assert record.n_samples == 100
    assert not [warning for warning in record.warnings if "no suggested label" in warning]
