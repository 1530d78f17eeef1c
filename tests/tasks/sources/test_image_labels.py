"""Where the labels and parts of a folder or an archive of images come from."""

import shlex

import pytest

from anlle.configs.loading import load_config, parse_overrides
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.images.layout import by_folders
from anlle.tasks.sources.images.patterns import hints_from_names
from anlle.tasks.sources.labels.tidying import with_tidy_labels
from anlle.tasks.sources.opening import open_source
from support.images import Reader, pictures, write_archive, write_folder

TREES = ("ash", "elm", "oak")


@pytest.fixture(params=["folder", "a.zip", "a.tgz"])
def write(request, tmp_path):
    writer = write_folder if request.param == "folder" else write_archive
    return lambda files: writer(tmp_path / request.param, files)


def scan_of(path, **settings):
    reader = Reader()
    reader.read(path, **settings)
    return reader.scan


@pytest.mark.parametrize("stray", [None, "new.png", "inbox/new.png"])
@pytest.mark.parametrize(
    ("shape", "parts"),
    [
        ("{part}/{tree}", ["training_set", "test_set"]),
        ("all/{part}/{tree}", ["train2017", "val2017", "holdout"]),
        ("{part}/{part}/{tree}", ["seg_train", "seg_test"]),
        ("{part}/images/{tree}", ["Train", "eval"]),
        ("{part}/{tree}", ["train"]),
        ("{part}/{tree}", ["monday", "tuesday"]),
        ("{part}/{tree}", [f"fold{number}" for number in range(5)]),
        ("{tree}/{part}", ["train", "test"]),
        ("{part}", ["train", "test"]),
        ("{part}", ["train"]),
        ("{part}/images", ["train", "valid"]),
        ("trees/{tree}", [""]),
    ],
)
def test_classes_and_parts_are_told_apart_whatever_strays_in(shape, parts, stray):
    expected = {
        f"{shape.format(part=part, tree=tree)}/{tree}{number}.png": (tree * ("tree" in shape), part)
        for part in parts
        for tree in TREES
        for number in range(10)
    } | ({stray: ("", "")} if stray else {})
    found = by_folders(list(expected), packed=False)
    assert list(zip(found.labels, found.parts, strict=True)) == list(expected.values())


@pytest.mark.parametrize(
    ("classes", "inside"),
    [
        (TREES, ["2023/", "2024/"]),
        (TREES, ["images/", "masks/"]),
        (["steam_train", "freight_train"], [""]),
        (["train", "test_tube", *TREES], [""]),
        (["eval_board", "test_tube", "beaker", "flask"], [""]),
    ],
)
def test_classes_stay_classes(classes, inside):
    ids = [f"{name}/{folder}1.png" for name in classes for folder in inside]
    found = by_folders(ids, packed=False)
    assert found.labels == [id_.partition("/")[0] for id_ in ids]
    assert (set(found.parts), found.warnings) == ({""}, [])


def labels_as_advised(path, warning):
    overrides = parse_overrides(shlex.split(warning.split("--set")[1].partition(" (or")[0]))
    scan = scan_of(path, **overrides)
    scan = with_tidy_labels(scan, load_config(str(path), overrides).source)
    assert scan.warnings == []
    return set(scan.labels.tolist())


def test_a_doubtful_layout_stops_with_the_setting_for_each_reading(write):
    path = write(pictures(*(f"{a}/{b}/1.png" for a in ("cats", "dogs") for b in ("old", "young"))))
    with pytest.raises(InputError, match=r"two ways.*source\.labels=folders") as stop:
        scan_of(path)
    assert labels_as_advised(path, str(stop.value)) == {"cats", "dogs"}
    assert scan_of(path, source__labels="folders").parts.tolist() == 2 * ["cats"] + 2 * ["dogs"]


@pytest.mark.parametrize(
    "name", ["{}_{}", "{2}/{0}.{1}", "{} ({})", "{}_x{}f", "{1}-{0}", "{2}_{0}/{1}", "{0}_{2}/{1}"]
)
def test_labels_in_names_get_a_hint_that_works(tmp_path, name):
    parts = list(enumerate(["train", "train", "test", "test"]))
    names = [name.format(tree, number, part) + ".png" for tree in TREES for number, part in parts]
    path = write_folder(tmp_path, pictures(*names))
    assert labels_as_advised(path, *scan_of(path).warnings) == set(TREES)


def test_the_names_that_cameras_give_get_no_hint():
    starts = ("IMG_", "DSC", "20240101_", "20240102_", "")
    assert not hints_from_names([f"{start}{n}.jpg" for start in starts for n in range(100, 120)])


def test_metadata_labels_each_part(write):
    path = write(
        pictures("train/1.png", "train/2.png", "test/1.png")
        | {
            "train/metadata.jsonl": b'{"file_name": "1.png", "label": "ash", "site": 1}\n'
            b'{"file_name": "2.png", "label": "elm", "site": 2, "boxes": [1]}\n',
            "test/metadata.csv": b"file_name,label,site\n1.png,oak,007\ngone.png,oak,3\n",
            "README.md": b"",
        }
    )
    scan = scan_of(path)
    assert scan.labels.tolist() == ["oak", "ash", "elm"]
    assert scan.parts.tolist() == ["test", "train", "train"]
    [warning] = scan.warnings
    assert "test/gone.png" in warning
    assert "column 'label'" in scan.read_as.labels
    assert scan.read_as.notes == (
        "read at 8 x 8 (source.size) in grey (source.color)",
        "rows of metadata.csv matched by column 'file_name' (source.id_column)",
        "rows of metadata.jsonl matched by column 'file_name' (source.id_column)",
        "1 other file left out",
    )
    assert scan_of(path, source__label_column="site").labels.tolist() == ["007", "1", "2"]


def test_class_folders_come_before_metadata_unless_a_column_is_chosen(tmp_path):
    table = {"metadata.csv": b"file_name,label\na/1.png,ash\nb/1.png,elm\n"}
    path = write_folder(tmp_path, pictures("a/1.png", "b/1.png") | table)
    assert scan_of(path).labels.tolist() == ["a", "b"]
    assert scan_of(path, source__label_column="label").labels.tolist() == ["ash", "elm"]
    before = open_source(load_config(str(path), {})).fingerprint()
    (path / "metadata.csv").write_text("file_name,label\n")
    assert open_source(load_config(str(path), {})).fingerprint() != before


def test_broken_metadata_is_warned_of(write):
    scan = scan_of(write(pictures("1.png", "2.png") | {"metadata.jsonl": b'{"file_name": '}))
    assert scan.labels.tolist() == ["", ""]
    assert "metadata.jsonl, line 1" in scan.warnings[0]


def test_a_source_without_images_names_what_it_holds(write):
    path = write(dict.fromkeys(["README", "a-labels-idx1-ubyte", "b-images-idx3-ubyte"], b"data"))
    with pytest.raises(InputError, match=r"README, a-labels-idx1.*one file.*b-images-idx3-ubyte$"):
        scan_of(path)
