"""Folders that are no classes, images that are no samples, and what labelling tools export."""

import json
import shlex
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from anlle.configs.loading import parse_overrides
from anlle.lle_ops.errors import InputError
from support.data import digits
from support.images import Reader, encoded, noise, pictures, write_archive, write_folder

TREES = ("ash", "elm", "oak")
N = range(6)


@pytest.fixture(params=["folder", "a.zip", "a.tar"])
def write(request, tmp_path):
    writer = write_folder if request.param == "folder" else write_archive
    return lambda files: writer(tmp_path / request.param, files)


def scan_of(path, **settings):
    (reader := Reader()).read(path, **settings)
    return reader.scan


def told(scan):
    """Each id's label and part."""
    return dict(zip(scan.ids.tolist(), zip(scan.labels, scan.parts, strict=True), strict=True))


def photographs(*names):
    return {name: encoded(noise(seed, (8, 8, 3)), "JPEG") for seed, name in enumerate(names)}


def as_advised(path, error, choice):
    option = shlex.split(str(error.value).split("--set")[choice].partition(". ")[0].rstrip("."))
    return scan_of(path, **parse_overrides(option))


@pytest.mark.parametrize(
    ("image", "mask", "label", "part"),
    [
        ("{tree}/scan ({n}).jpg", "{tree}/scan ({n})_mask.png", "{tree}", ""),
        ("{tree}/{n}.jpg", "{tree}/{n}_Mask_2.png", "{tree}", ""),
        ("{tree}{n}.jpg", "{tree}{n}.seg.png", "", ""),
        ("{tree}{n}.jpg", "mask_{tree}{n}.png", "", ""),
        ("{tree}/images/{n}.jpg", "{tree}/masks/{n}.png", "{tree}", ""),
        ("JPEGImages/{tree}{n}.jpg", "SegmentationClass/{tree}{n}.png", "", ""),
        ("images/a{tree}{n}.jpg", "masks/b{tree}{n}.png", "", ""),
        ("images/{tree}{n}.jpg", "annotations/trimaps/{tree}{n}.png", "", ""),
        ("{part}/images/{tree}{n}.jpg", "{part}/GT/{tree}{n}.png", "", "{part}"),
        ("img/{part}/{tree}{n}.jpg", "labels/{part}/{tree}{n}.png", "", "{part}"),
        ("{part}/{tree}{n}.jpg", "{part}_masks/{tree}{n}_mask.gif", "", "{part}"),
        ("{part}/{tree}{n}.jpg", "{part}_labels/{tree}{n}_L.png", "", "{part}"),
        (
            "leftImg8bit/{part}/{tree}{n}_left.jpg",
            "gtFine/{part}/{tree}{n}_color.png",
            "",
            "{part}",
        ),
        ("{part}/{tree}/{n}.jpg", "ground_truth/{tree}/{n}_mask.png", "{tree}", "{part}"),
    ],
)
def test_masks_are_left_out_and_counted(write, image, mask, label, part):
    facts = [{"tree": tree, "n": n, "part": ("train", "test")[n % 2]} for tree in TREES for n in N]
    expected = {image.format(**e): (label.format(**e), part.format(**e)) for e in facts}
    path = write(photographs(*expected) | pictures(*(mask.format(**each) for each in facts)))
    scan = scan_of(path)
    assert told(scan) == expected
    assert any(note.startswith("18 masks left out") for note in scan.read_as.notes)
    assert len(scan_of(path, source__exclude=[], source__labels="none").ids) == 36


@pytest.mark.parametrize(
    "classes", [("with_mask", "without_mask"), ("mask", "no_mask"), ("ski mask", "gas mask")]
)
def test_classes_that_are_about_masks_stay(tmp_path, classes):
    path = write_folder(tmp_path, photographs(*(f"{each}/{n}.jpg" for each in classes for n in N)))
    assert Counter(scan_of(path).labels.tolist()) == dict.fromkeys(classes, 6)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("hat/{}", "mask/{}"),
        ("person{}", "person{}_mask"),
        ("images/{}", "thumbnails/{}"),
        ("images/{}", "manual/{}x"),
    ],
)
def test_what_may_or_may_not_be_masks_stops_with_both_settings(tmp_path, one, other):
    path = write_folder(
        tmp_path, photographs(*(f"{e.format(n)}.jpg" for e in (one, other) for n in N))
    )
    with pytest.raises(InputError, match="6 images, such as") as stop:
        scan_of(path)
    assert as_advised(path, stop, 1).ids.tolist() == [f"{one.format(n)}.jpg" for n in N]
    assert len(as_advised(path, stop, 2).ids) == 12


@pytest.mark.parametrize(
    ("patterns", "left_out"),
    [
        ("*_old.png", {"ash/1_old.png", "elm/deep/2_OLD.PNG"}),
        (["elm/**"], {"elm/1.png", "elm/deep/2_OLD.PNG"}),
        (["deep", ".\\ash\\[1].png"], {"elm/deep/2_OLD.PNG", "ash/[1].png", "ash/1.png"}),
        ("**/deep/", {"elm/deep/2_OLD.PNG"}),
        ("ash/**/1_*", {"ash/1_old.png"}),
        ("a*.png", set()),
    ],
)
def test_patterns_leave_files_out(write, patterns, left_out):
    names = {"ash/1.png", "ash/[1].png", "ash/1_old.png", "elm/1.png", "elm/deep/2_OLD.PNG"}
    scan = scan_of(write(pictures(*sorted(names))), source__exclude=patterns)
    assert names - set(scan.ids.tolist()) == left_out
    counts = [note.split()[0] for note in scan.read_as.notes if note.endswith("(source.exclude)")]
    assert counts == [str(len(left_out))] * bool(left_out)
    assert any("matches nothing" in each for each in scan.warnings) == (not left_out)


def test_an_excluded_file_is_not_opened_and_its_row_is_no_fault(tmp_path):
    files = pictures("1.png", "2.png") | {"raw/3.png": b"broken"}
    (table := tmp_path / "labels.csv").write_text("file,label\n1.png,a\n2.png,b\n3.png,a\n")
    reader = Reader()
    path = write_folder(tmp_path / "data", files)
    reader.read(path, source__exclude="raw", source__labels=str(table))
    assert (reader.opened, reader.skipped, reader.scan.warnings) == (2, {}, [])


def test_rows_of_an_array_can_be_excluded_but_not_all(workspace, tmp_path):
    run = workspace.open(workspace.run(digits(30)[0], source__exclude=["1?", 3]))
    assert run.ids.tolist() == [str(row) for row in range(30) if row != 3 and row // 10 != 1]
    for source in (digits(30)[0], write_folder(tmp_path / "data", pictures("1.png", "2.png"))):
        with pytest.raises(InputError, match=r"source\.exclude leaves out every one"):
            workspace.run(source, source__exclude="*")


@pytest.mark.parametrize("table", ["metadata.jsonl", "metadata.csv", "metadata.parquet"])
def test_numbered_folders_give_way_to_a_table(tmp_path, table):
    names = [f"{n // 2:03}/{n}.png" for n in N]
    path = write_folder(tmp_path, pictures(*(f"train/{name}" for name in names)))
    frame = pd.DataFrame({"file_name": names, "label": 2 * TREES, "site": list("xxxyyy")})
    save = {
        "metadata.jsonl": lambda each, to: each.to_json(to, orient="records", lines=True),
        "metadata.csv": lambda each, to: each.to_csv(to, sep=";"),
        "metadata.parquet": pd.DataFrame.to_parquet,
    }[table]
    save(frame, path / "train" / table)
    scan = scan_of(path)
    assert scan.labels.tolist() == 2 * list(TREES)
    assert {name: "".join(each) for name, each in scan.user_columns.items()} == {"site": "xxxyyy"}
    save(
        frame.assign(label=list("abcdef")).rename(columns={"label": "text"}), path / "train" / table
    )
    assert set(scan_of(path).labels.tolist()) == {""}


def test_numbered_folders_are_batches_or_classes_or_a_question(tmp_path):
    names = [f"{n // 3:05}/{n}" for n in range(8)]
    path = write_folder(tmp_path, pictures(*(f"{name}.png" for name in names)))
    with pytest.raises(InputError, match="classes or mere batches") as stop:
        scan_of(path)
    assert len(set(as_advised(path, stop, 1).labels.tolist())) == 3
    assert set(as_advised(path, stop, 2).labels.tolist()) == {""}
    write_folder(path, pictures("00001/more.png"))
    assert len(set(scan_of(path).labels.tolist())) == 3
    write_folder(path, {f"{name}.json": b"{}" for name in names})
    assert set(scan_of(path).labels.tolist()) == {""}


def test_named_folders_that_a_table_contradicts_are_a_question(tmp_path):
    table = b"file_name,label\nash/1.png,elm\nash/2.png,ash\nelm/1.png,elm\n"
    files = pictures("ash/1.png", "ash/2.png", "elm/1.png") | {"metadata.csv": table}
    with pytest.raises(InputError, match="give different labels") as stop:
        scan_of(path := write_folder(tmp_path, files))
    assert as_advised(path, stop, 1).labels.tolist() == ["elm", "ash", "elm"]
    assert as_advised(path, stop, 2).labels.tolist() == ["ash", "ash", "elm"]


@pytest.mark.parametrize("top", ["", "train/"])
def test_initials_are_no_classes(write, top):
    folders = {"a/ash": "ash", "a/aspen": "aspen", "o/oak/red": "oak/red", "o/oak/pin": "oak/pin"}
    scan = scan_of(write(pictures(*(f"{top}{each}/{n}.png" for each in folders for n in N))))
    assert Counter(scan.labels.tolist()) == dict.fromkeys(folders.values(), 6)


@pytest.mark.parametrize("parts", [[""], ["train/", "test/"]])
@pytest.mark.parametrize("again", ["scans/", "backup/trees/"])
def test_a_copy_inside_the_collection_is_no_class(write, parts, again):
    expected = {
        f"{top}{part}{tree}/{n}.png": (tree, part.strip("/"))
        for top in ("", again)
        for part in parts
        for tree in TREES
        for n in N
    }
    assert told(scan_of(write(pictures(*expected)))) == expected


def coco(names):
    return json.dumps({"images": [{"file_name": name} for name in names], "annotations": []})


TRAIN, VAL = ["a1", "a2", "b3"], ["a4", "b5"]
PARTS = {"train": TRAIN, "val": VAL}
EXPORTS = {
    "YOLO": ("images/{part}/{name[0]}/{name}.jpg", {f"labels/x/{n}.txt": "" for n in TRAIN + VAL}),
    "YOLO by part": ("{part}/images/{name}.jpg", {"data.yaml": ""}),
    "Darknet": (
        "obj/{name}.jpg",
        {"obj.data": ""}
        | {f"{p}.txt": "\r\n".join(f"./obj/{n}.jpg" for n in each) for p, each in PARTS.items()},
    ),
    "COCO": (
        "images/default/{name}.jpg",
        {f"annotations/instances_{p}.json": coco(f"{n}.jpg" for n in e) for p, e in PARTS.items()},
    ),
    "VOC": (
        "VOCdevkit/VOC2012/JPEGImages/{name}.jpg",
        {"VOCdevkit/VOC2012/ImageSets/Segmentation/train.txt": "a4"}
        | {
            f"VOCdevkit/VOC2012/ImageSets/Main/{part}.txt": "\n".join(each)
            for part, each in (PARTS | {"trainval": TRAIN + VAL}).items()
        },
    ),
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_a_labelling_tools_export_is_unlabelled_images_with_their_parts(write, tool):
    shape, others = EXPORTS[tool]
    expected = {
        shape.format(part=part, name=name): ("", part) for part in PARTS for name in PARTS[part]
    }
    scan = scan_of(write(photographs(*expected) | {n: text.encode() for n, text in others.items()}))
    assert (told(scan), scan.warnings) == (expected, [])


def test_one_hot_tables_label_each_part(write):
    files = pictures("train/1.png", "train/2.png", "test/1.png") | {
        "train/_classes.csv": b"filename, ash, elm, oak\n1.png, 1, 0, 0\n2.png, 0, 0, 1\n",
        "test/_classes.csv": b"filename, ash, elm, oak\n1.png, 0, 1, 0\n",
    }
    scan = scan_of(write(files))
    assert (scan.labels.tolist(), scan.user_columns) == (["elm", "ash", "oak"], {})
    files["test/_classes.csv"] = files["test/_classes.csv"].replace(b"0, 1, 0", b"1, 1, 0")
    with pytest.raises(InputError, match=r"line 2 .* 'ash', 'elm'\. anlle takes one label an"):
        scan_of(write(files))


def test_dicom_is_named_as_not_read(write):
    with pytest.raises(InputError, match="does not read DICOM"):
        scan_of(write({"a/1.dcm": b"", "a/2.DCM": b""}))


def test_new_images_are_placed_however_their_folders_could_be_read(workspace, album, tmp_path):
    run = workspace.open(workspace.run(album.path, stages__targets="map"))
    new = pictures(*(f"{a}/{b}/1.png" for a in ("cats", "dogs") for b in ("old", "young")))
    assert np.isfinite(run.embed(write_folder(tmp_path / "new", new)).map).sum() == 8


def test_a_lossless_companion_under_any_mark_is_a_question(tmp_path):
    files = photographs(*(f"{n}.jpg" for n in N)) | pictures(*(f"{n}_parts_1.png" for n in N))
    with pytest.raises(InputError, match="may be masks") as stop:
        scan_of(path := write_folder(tmp_path, files))
    assert len(as_advised(path, stop, 1).ids) == 6


@pytest.mark.parametrize(
    "folders",
    [
        {"images_part_1": ("", ""), "images_part_2": ("", "")},
        {"crops_train": ("", "crops_train"), "crops_test": ("", "crops_test"), "query": ("", "")},
        {"big/a/ash": ("ash", "big"), "big/e/elm": ("elm", "big")}
        | {"val": ("", "val"), "test": ("", "test")},
    ],
)
def test_halves_of_a_download_and_oddly_named_parts_are_no_classes(tmp_path, folders):
    expected = {f"{folder}/{n}.png": each for folder, each in folders.items() for n in N}
    scan = scan_of(write_folder(tmp_path, pictures(*expected) | {"facts.csv": b""}))
    assert told(scan) == expected
    assert ("table facts.csv" in scan.read_as.notes[-1]) == ("val" not in folders)


def test_classes_that_repeat_below_a_container_are_a_question(tmp_path):
    names = [f"{site}/images/{tree}/1.png" for site in ("north", "south") for tree in TREES]
    with pytest.raises(InputError, match="two ways"):
        scan_of(write_folder(tmp_path, pictures(*names)))


def test_the_label_of_an_excluded_file_does_not_fall_on_its_namesake(tmp_path):
    files = pictures(*(f"{part}/{n}.png" for part in ("train", "test") for n in N))
    path = write_folder(tmp_path, files | {"train.csv": b"id,label\n0,a\n1,b\n"})
    scan = scan_of(path, source__labels=str(path / "train.csv"), source__exclude="train")
    assert (set(scan.labels.tolist()), scan.warnings) == ({""}, [])
