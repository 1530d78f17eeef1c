"""Which files of a folder are read, under which ids and labels, and when they are read again."""

import csv
import itertools
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from anlle.lle_ops.blocks.runner import Budget
from anlle.lle_ops.errors import InputError
from support.images import Reader, encoded, noise, numbered, pictures, scene, write_folder
from support.workspace import cached


@pytest.fixture
def photos(tmp_path):
    names = [f"{label}/{number}.png" for label in ("cats", "dogs") for number in range(6)]
    return write_folder(tmp_path / "photos", pictures(*names))


def test_ids_are_intact_and_in_natural_order(tmp_path):
    names = ["1.png", "02.png", "2.png", "10.png", "A.JPG", "b/9/x.png", "b/10/x.png", "b c.png"]
    names += ["s2/1.png", "s10/1.png", "é 猫.png"]
    assert list(Reader().read(write_folder(tmp_path, pictures(*reversed(names))))) == names


@pytest.mark.parametrize(
    "labels",
    [
        {"cats/1.png": "cats", "cats/2024/1.png": "cats", "007/1.png": "007", "new.png": ""},
        {"all/cats/1.png": "cats", "all/dogs/1.png": "dogs", "all/new.png": ""},
        {"train/cats/1.png": "cats", "Test/cats/1.png": "cats", "Test/2.png": ""},
        {"train/1.png": "", "test/1.png": ""},
        {"train/red/1.png": "train", "truck/red/1.png": "truck"},
        {"cats/1.png": "cats", "cats/2.png": "cats"},
        {"1.png": "", "2.png": ""},
    ],
)
def test_the_label_is_the_first_folder_that_tells_images_apart(tmp_path, labels):
    reader = Reader()
    reader.read(write_folder(tmp_path, pictures(*labels)))
    assert reader.labels == labels
    reader.read(tmp_path, source__labels="none")
    assert set(reader.labels.values()) == {""}


def test_clutter_is_neither_sample_nor_class_nor_error(photos):
    clean, cluttered = Reader(), Reader()
    clean.read(photos)
    others = [".DS_Store", "cats/._1.jpg", "Thumbs.db", "README", "README.md", "videos/a.mp4"]
    others += ["cats/1.CR2", "cats/1.dng", "cats/1.png.xmp", "cats/1.AAE", "store/zarr.json"]
    write_folder(photos, dict.fromkeys(others, b"no image"))
    hidden = ["__MACOSX/cats", ".ipynb_checkpoints", "cats/@eaDir", "store", "store/runs"]
    write_folder(photos, pictures(*(f"{folder}/1.png" for folder in hidden)))
    cluttered.read(photos)
    assert (cluttered.labels, cluttered.skipped, cluttered.scan.warnings) == (clean.labels, {}, [])


def test_links_are_followed_and_only_loops_are_cut(photos, tmp_path):
    before = set(Reader().read(photos))
    write_folder(tmp_path / "elsewhere", numbered(1))
    links = {
        "birds": "../elsewhere",
        "a": "dogs",
        "cats/loop": "..",
        "up": "..",
        "x.png": "a/1.png",
    }
    for name, target in links.items():
        (photos / name).symlink_to(target)
    again = {f"a/{number}.png" for number in range(6)}
    assert set(Reader().read(photos)) == before | {"birds/0.png", "x.png"} | again


def test_links_that_multiply_the_paths_are_refused_at_once(tmp_path):
    write_folder(tmp_path, pictures(*(f"{depth}/1.png" for depth in range(40))))
    for depth, name in itertools.product(range(39), "ab"):
        (tmp_path / str(depth) / name).symlink_to(f"../{depth + 1}")
    with pytest.raises(InputError, match="more than 100 ways"):
        Reader().read(tmp_path)


def test_broken_links_and_pipes_are_reported(photos):
    (photos / "disk").symlink_to("../unmounted")
    (photos / "self.png").symlink_to("self.png")
    os.mkfifo(photos / "pipe.png")
    reader = Reader()
    assert len(reader.read(photos)) == 12
    assert list(reader.skipped) == ["disk", "pipe.png", "self.png"]


@pytest.mark.parametrize("size", [(60, 80), (300, 400)])
def test_unfinished_files_are_skipped_and_taken_up_once_whole(photos, size):
    whole = encoded(scene(0, size), "JPEG", quality=98)
    half = whole[: len(whole) // 2]
    unfinished = {"half.jpg": half, "empty.jpg": b"", "reserved.jpg": half.ljust(len(whole), b"\0")}
    write_folder(photos, unfinished)
    with Image.open(photos / "half.jpg") as image:
        image.verify()
    reader = Reader()
    assert len(reader.read(photos)) == 12
    reasons = reader.skipped
    assert reasons.keys() == unfinished.keys()
    assert "empty" in reasons["empty.jpg"]
    assert "incomplete" in reasons["half.jpg"]
    samples = reader.read(write_folder(photos, dict.fromkeys(unfinished, whole)))
    assert (len(samples), reader.skipped) == (15, {})


def test_a_ruined_source_is_an_error_and_the_last_good_run_stays(workspace, photos):
    good = workspace.run(photos)
    write_folder(photos, {f"{number}.png": b"no image" for number in range(4)})
    with pytest.raises(InputError, match="4 of the 16 images"):
        workspace.run(photos)
    shutil.rmtree(photos)
    with pytest.raises(InputError, match="does not exist"):
        workspace.run(photos)
    photos.mkdir()
    with pytest.raises(InputError, match="holds no images"):
        workspace.run(photos)
    assert workspace.open().record.run == good.run


def test_the_unreadable_share_is_a_setting(photos):
    write_folder(photos, {f"{number}.png": b"no image" for number in range(4)})
    assert len(Reader().read(photos, source__max_unreadable=0.25)) == 12
    with pytest.raises(InputError, match="allows 24%"):
        Reader().read(photos, source__max_unreadable=0.24)


def test_five_images_give_the_dimensions_that_five_allow(workspace, tmp_path):
    record = workspace.run(write_folder(tmp_path / "five", numbered(5)))
    embedding = workspace.open(record).embedding()
    assert len(embedding) == 5 > embedding.shape[1] > 0
    assert np.isfinite(embedding).all()
    assert any("dimension" in warning for warning in record.warnings)


def test_one_image_under_two_labels_or_in_training_and_test_is_reported(workspace, photos):
    shutil.copy(photos / "cats/0.png", photos / "dogs/copy.png")
    warnings = " ".join(workspace.run(photos, split__kind="per_class", split__train=4).warnings)
    assert "cats/0.png (cats) and dogs/copy.png (dogs)" in warnings
    assert "both the training and the test set" in warnings


@pytest.mark.slow
def test_odd_names_stay_text(workspace, photos):
    names = ["<script>/1.png", "=1+1/1.png", "[bold]/1.png", os.fsdecode(b"caf\xe9/\xff.png")]
    write_folder(photos, {name: encoded(noise(50 + seed)) for seed, name in enumerate(names)})
    write_folder(photos, {"[bold]\x1b[31m.png": b""})
    finished = workspace.anlle("run", photos, "--direct")
    assert r"[bold]\x1b[31m.png" in finished.out
    assert workspace.anlle("export", "-o", "out.csv").status == 0
    with (workspace.folder / "out.csv").open(encoding="utf-8") as file:
        labels = {row["id"]: row["label"] for row in csv.DictReader(file)}
    assert labels["<script>/1.png"] == "<script>"
    assert labels["'=1+1/1.png"] == "'=1+1"
    assert labels["[bold]/1.png"] == "[bold]"
    assert labels[r"caf\xe9/\xff.png"] == r"caf\xe9"


def test_only_new_stamps_are_opened_and_only_new_bytes_decoded(photos):
    reader = Reader()
    reader.read(write_folder(photos, {"bad.png": b"no image"}))
    reader.read(photos)
    assert (reader.opened, reader.decoded, list(reader.skipped)) == (0, 0, ["bad.png"])
    (photos / "cats/0.png").rename(photos / "dogs/moved.png")
    os.utime(photos / "cats/1.png", (0, 0))
    shutil.copy(photos / "cats/2.png", photos / "copy.png")
    (photos / "cats/3.png").unlink()
    write_folder(photos, {"cats/4.png": encoded(noise(50)), "new.png": encoded(noise(51))})
    np.testing.assert_equal(reader.read(photos), Reader().read(photos))
    assert (reader.opened, reader.decoded) == (5, 2)


def test_samples_that_the_store_lost_are_decoded_again(photos):
    reader = Reader()
    before = reader.read(photos)
    reader.held[8, 8].popitem()
    np.testing.assert_equal(reader.read(photos), before)
    assert reader.decoded == 1


def test_when_the_majority_changes_an_update_equals_a_fresh_scan(tmp_path):
    reader = Reader()
    reader.read(write_folder(tmp_path, numbered(2)))
    write_folder(tmp_path, {f"new{seed}.png": encoded(noise(seed, (4, 16))) for seed in range(3)})
    np.testing.assert_equal(reader.read(tmp_path), Reader().read(tmp_path))
    assert reader.shape == (4, 16)


@pytest.mark.slow
def test_a_new_label_table_decodes_nothing(workspace, photos, monkeypatch):
    workspace.run(photos)
    monkeypatch.delattr(Image, "open")
    table = workspace.folder / "labels.csv"
    for label in ("tabby", "ginger"):
        table.write_text(f"id,label\ncats/0.png,{label}\ncats/1.png,{label}\ndogs/0.png,pug\n")
        record = workspace.run(photos, source__labels=str(table))
        assert workspace.open(record).labels[:3].tolist() == [label, label, ""]
        assert cached(record) >= {"ingest", "distances", "eigen"}


@pytest.mark.slow
def test_a_file_that_is_away_during_a_scan_is_taken_up_by_the_next(workspace, photos):
    """Moving its folder away and back leaves the file's own stamp, and the fingerprint, alone."""
    write_folder(photos, {"birds/1.png": encoded(noise(50))})
    birds, away = photos / "birds", workspace.folder / "away"

    def move_away(*_):
        if birds.exists():
            birds.rename(away)

    assert [entry.id for entry in workspace.run(photos, move_away).skipped] == ["birds/1.png"]
    away.rename(birds)
    record = workspace.run(photos)
    assert (record.n_samples, record.skipped) == (13, [])


def test_a_file_that_changes_between_its_two_readings_is_not_mistaken(photos):
    reader, changed = Reader(Budget(memory=1)), photos / "cats/0.png"
    original = changed.read_bytes()

    def begin(*form, **_):
        changed.write_bytes(encoded(noise(50, (9, 9))))
        Reader.begin(reader, *form)

    reader.begin = begin
    reader.read(photos)
    assert "changed" in reader.skipped["cats/0.png"]
    del reader.begin
    changed.write_bytes(original)
    assert np.array_equal(reader.read(photos)["cats/0.png"], noise(0))


def test_looking_for_changes_loads_no_decoder(photos):
    script = (
        "import sys; from anlle.configs.loading import load_config;"
        "from anlle.tasks.sources.opening import open_source;"
        "open_source(load_config(sys.argv[1], {})).fingerprint();"
        "assert not {'PIL', 'scipy', 'pillow_heif'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-P", "-c", script, photos], check=True)
