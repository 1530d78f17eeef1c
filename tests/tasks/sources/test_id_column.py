"""Files that are named by number, and a table in which several columns could name them."""

import csv
import json
from itertools import permutations

import pytest

from anlle.configs.loading import load_config
from anlle.lle_ops.blocks.runner import Budget
from anlle.lle_ops.errors import InputError
from anlle.store.store import Store
from anlle.tasks.sources import scanner
from anlle.tasks.sources.images.survey import Survey
from anlle.tasks.sources.labels.id_column import IdColumn
from support.images import Reader, pictures, write_folder

# In the order of their names, as a listing gives them: 0, 1, 10, 11, 2, ...
NUMBERS = sorted(range(12), key=str)
COUNTER = list(range(12))
LABELS = [("ash", "elm", "oak")[number % 3] for number in NUMBERS]
RIGHT = {f"{number}.png": label for number, label in zip(NUMBERS, LABELS, strict=True)}


def named(pattern):
    return [pattern.format(number) for number in NUMBERS]


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "photos", pictures(*RIGHT))


def write_table(path, columns, header=True):
    rows = list(zip(*columns.values(), strict=True))
    with path.open("w", newline="") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows)
        else:
            csv.writer(file).writerows([list(columns)] * header + rows)


@pytest.fixture(params=["labels.csv", "photos/metadata.csv", "photos/metadata.jsonl"])
def read(request, folder):
    def read(columns, **settings):
        write_table(table := folder.parent / request.param, columns)
        if table.parent != folder:
            settings["labels"] = str(table)
        return labelled(folder, **settings)

    return read


def labelled(folder, **settings):
    reader = Reader()
    reader.read(folder, **{f"source__{key}": value for key, value in settings.items()})
    scan = reader.scan
    return dict(zip(scan.ids.tolist(), scan.labels.tolist(), strict=True)), scan.read_as.notes


@pytest.mark.parametrize(
    ("counter", "name", "pattern"),
    [
        ("id", "filename", "{}.png"),
        ("id", "photo", "{}.png"),
        ("id", "image", "{}"),
        ("", "img", "/elsewhere/photos/{}.png"),
        ("", "img", "{}"),
        ("Unnamed: 0", "id", "{}"),
        ("image_id", "url", "https://example.org/all/{}.png"),
        ("id", "image", "/data/upload/3/0a1b2c3d-{}.png"),
    ],
)
def test_file_names_win_over_a_counter_in_any_order(read, counter, name, pattern):
    for columns in permutations([(counter, COUNTER), (name, named(pattern)), ("label", LABELS)]):
        if not columns[-1][0]:
            continue  # A header that is one cell short is refused, as a sign of a stray comma.
        labels, notes = read(dict(columns))
        assert labels == RIGHT
        assert f"matched by column {name!r} (source.id_column)" in " ".join(notes)


def test_file_names_win_though_the_counter_matches_more_files(read):
    names = [*named("{}.png")[:-1], "gone.png"]
    labels, _ = read({"id": COUNTER, "photo": names, "label": LABELS})
    assert labels == RIGHT | {"9.png": ""}


def test_a_counter_is_not_taken_for_the_labels_either(read):
    assert read({"nr": COUNTER, "photo": named("{}.png"), "tree": LABELS})[0] == RIGHT


@pytest.mark.parametrize("pattern", ["{}", "{}.0"])
def test_numbers_that_lost_their_leading_zeros(tmp_path, pattern):
    folder = write_folder(tmp_path / "padded", pictures(*named("{:04}.png")))
    write_table(table := tmp_path / "labels.csv", {"id": named(pattern), "label": LABELS})
    expected = dict(zip(named("{:04}.png"), LABELS, strict=True))
    assert labelled(folder, labels=str(table))[0] == expected


def test_a_table_without_a_header(folder, tmp_path):
    for columns in permutations([COUNTER, named("{}.png"), LABELS]):
        write_table(tmp_path / "labels.csv", dict(enumerate(columns)), header=False)
        assert labelled(folder, labels=str(tmp_path / "labels.csv"))[0] == RIGHT


@pytest.mark.parametrize(
    "other",
    [
        {"age": [number // 2 for number in COUNTER]},
        {"number": NUMBERS},
        {"original": named("scans/{:03}.tif")},
        {"copy_of": ["3.png", *[""] * 11]},
    ],
)
def test_numbers_are_the_ids_where_no_other_column_contradicts_them(read, other):
    assert read({"id": NUMBERS, **other, "label": LABELS})[0] == RIGHT


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ({"id": COUNTER}, {"image_id": NUMBERS}),
        ({"id": COUNTER}, {"photo": NUMBERS}),
        ({"left": named("{}.png")[::-1]}, {"right": named("{}.png")}),
        ({"original": named("IMG_{}.jpg")}, {"id": NUMBERS}),
        ({"file": named("IMG_{}")}, {"id": NUMBERS}),
    ],
)
def test_columns_that_contradict_each_other_need_the_setting(read, wrong, right):
    columns, [name] = wrong | right | {"label": LABELS}, right
    with pytest.raises(InputError, match=r"Cannot tell which column .* source\.id_column"):
        read(columns)
    assert read(columns, id_column=name)[0] == RIGHT


def test_a_scan_under_older_rules_is_repeated_without_decoding(folder, tmp_path, monkeypatch):
    write_table(tmp_path / "l.csv", {"id": COUNTER, "file": named("{}.png"), "label": LABELS})
    config = load_config(str(folder), {"source.labels": str(tmp_path / "l.csv")})

    def scanned():
        with (store := Store(tmp_path / "store")).writing():
            scan, _ = scanner.Scanner(config, store, Budget()).read(lambda *_: None)
        return dict(zip(scan["ids"][:].tolist(), scan["labels"][:].tolist(), strict=True))

    with monkeypatch.context() as older:
        older.setattr(scanner, "_LABELLING_VERSION", 0)
        older.setattr(
            "anlle.tasks.sources.labels.joining.id_column",
            lambda table, _label, _wanted, directory: IdColumn.of(table, 0, directory),
        )
        assert scanned() != RIGHT
    monkeypatch.delattr(Survey, "decode")
    monkeypatch.delattr("PIL.Image.open")
    assert scanned() == RIGHT
