"""A table about the inputs gives the same, whichever format and shape it was saved in."""

import json
import zipfile
from datetime import datetime

import openpyxl
import pandas as pd
import pytest

from anlle.configs import schema
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.labels.source import relabelled
from anlle.tasks.sources.roles import with_roles
from support.reading import scan_of_ids

IDS = ["1.png", "2.png", "3.png"]
FRAME = pd.DataFrame({"file": IDS, "label": ["007", "elm", "elm"], "age": [3, None, 41]})
EXPECTED = (["007", "elm", "elm"], {"age": ["3", "", "41"]})


def joined(path, ids=IDS, key="labels", root="data", **settings):
    source = schema.Source(path=root, **{key: str(path)}, **settings)
    return with_roles(relabelled(scan_of_ids(ids), source, are_files=True), source)


def content(scan):
    return scan.labels.tolist(), {name: each.tolist() for name, each in scan.user_columns.items()}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def as_json(document):
    return lambda path: path.write_text(json.dumps(document))


RECORDS = json.loads(FRAME.to_json(orient="records"))
ROWS = [list(FRAME), *(list(each.values()) for each in RECORDS)]
SAVED = {
    "plain.xlsx": FRAME.to_excel,
    "titled.XLSX": lambda path: workbook(
        path, legend=[["class", "meaning"]], data=[["Survey"], [], *([None, *row] for row in ROWS)]
    ),
    "lines.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "lines.json": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "records.json": as_json([each | {"boxes": [[1, 2]]} for each in RECORDS]),
    "listed labels.json": as_json([each | {"label": [each["label"]]} for each in RECORDS]),
    "wrapped.json": as_json({"version": 2, "items": RECORDS}),
    "columns.json": FRAME.to_json,
    "split.json": lambda path: FRAME.to_json(path, orient="split"),
    "by id.json": lambda path: FRAME.set_index("file").to_json(path, orient="index"),
    "table.parquet": FRAME.to_parquet,
}


@pytest.mark.parametrize("name", SAVED)
def test_every_format_gives_the_same(tmp_path, name):
    SAVED[name](path := tmp_path / name)
    assert (content(scan := joined(path)), scan.warnings) == (EXPECTED, [])


@pytest.mark.parametrize("shape", [dict, lambda pairs: {"labels": list(pairs)}])
def test_json_may_just_pair_names_and_labels(tmp_path, shape):
    as_json(shape(zip(IDS, [0, 1, 1], strict=True)))(path := tmp_path / "labels.json")
    assert content(joined(path)) == (["0", "1", "1"], {})


def test_a_workbooks_dates_and_numbers_are_as_it_shows_them(tmp_path):
    rows = [["id", "label", "day"], [1, 2.0, datetime(2024, 3, 1)], [2.0, "a\nb", "1 March"]]
    found = content(joined(workbook(tmp_path / "a.xlsx", data=rows)))
    assert found == (["2", "a\nb", ""], {"day": ["2024-03-01", "1 March", ""]})


def test_a_workbook_is_held_to_the_limits(tmp_path, monkeypatch):
    path = workbook(tmp_path / "a.xlsx", data=[*ROWS, *[{"XFD": 1}] * 10])
    monkeypatch.setattr("anlle.tasks.sources.formats.workbook._MOST_CELLS", 100_000)
    with pytest.raises(InputError, match="more than 100,000 cells"):
        joined(path)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding.xml", bytes(50_000_000))
    with pytest.raises(InputError, match="500 times its size"):
        joined(path)


@pytest.mark.parametrize(
    ("name", "save", "message"),
    [
        ("a.xlsx", lambda path: path.write_text("file,label"), "no Excel workbook"),
        ("a.xlsx", lambda path: workbook(path, train=ROWS, test=ROWS), "'train', 'test'"),
        ("a.xls", lambda path: path.write_text(""), r"Save it as \.csv"),
        ("a.json", lambda path: path.write_text('[{"file": '), "not valid JSON"),
        ("a.json", as_json({"images": [], "annotations": []}), "COCO"),
        ("a.json", as_json([{"file": "1.png", "labels": [1, 2]}]), "one label an image"),
        ("a.json", as_json([{"annotations": [], "data": {}}]), "JSON-MIN"),
        ("a.json", as_json([]), "no rows"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(tmp_path, name, save, message):
    save(path := tmp_path / name)
    with pytest.raises(InputError, match=message):
        joined(path)


@pytest.fixture
def read(tmp_path):
    def read(text, name="table.csv", **settings):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return joined(path, root=tmp_path / "data", **settings)

    return read


@pytest.mark.parametrize(
    ("one", "zero"), [("1", "0"), ("1.0e+00", "0.0"), ("TRUE", "FALSE"), ("x", "")]
)
def test_one_hot_columns_are_one_label(read, one, zero):
    text = "photo,ash,elm,site\n1.png,Y,N,s\n2.png,N,Y,s\n3.png,N,N,t\n"
    found = read(text.replace("Y", one).replace("N", zero))
    assert content(found) == (["ash", "elm", ""], {"site": list("sst")})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("train_labels.csv", "id,label\n1,a\n2,b\n"),
        ("data/training/labels.csv", "id,label\n1,a\n2,b\n"),
        ("labels.csv", "id,label,split\n1,a,Train\n2,b,train\n1,,test\n"),
    ],
)
def test_namesakes_are_told_apart_by_the_tables_name_place_or_parts(read, name, text):
    found = read(text, name, ids=["test/x/1.png", "training/x/1.png", "training/x/2.png"])
    assert (found.labels.tolist(), found.warnings) == (["", "a", "b"], [])


def test_parts_come_from_a_column_that_holds_their_names(read):
    found = read("file,tree,Split\n1.png,a,train\n2.png,b,Train. \n3.png,a,test\n")
    assert (found.parts.tolist(), content(found)) == (["train", "train", "test"], (list("aba"), {}))
    text = "file,label,part\n1.png,a,leaf\n2.png,a,bark\n"
    assert read(text).parts is None
    assert read(text, part_column="PART").parts.tolist() == ["leaf", "bark", ""]


def test_groups_ignore_case_and_several_rows_lose_nothing(read):
    text = "photo,by,box\n1.png,Site A,3\n1.png,Site A,5\n2.png,site  a,\ngone.png,B,1\n"
    found = read(text, key="metadata", group_column="by")
    assert found.groups.tolist() == ["Site A", "Site A", ""]
    assert found.user_columns["box"].tolist() == ["3; 5", "", ""]
    assert "1 row matching no sample, such as 'gone.png' in line 5" in found.read_as.notes[-1]


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("file,split\n1.png,train\n1.png,test\n", {}, "several parts: train; test"),
        ("file,split,set\n1.png,train,test\n", {}, "Choose one with source.part_column"),
        ("file,day\n1.png,2024-02-01\n2.png,1/2/2024\n", {"group_column": "day"}, "several ways"),
        ("file,day\n1.png,1\n", {"group_column": "dya"}, "source.group_column.*day"),
        ("file,day\n1.png,\n", {"group_column": "day"}, "is empty"),
        ("file,day\n1.png,1\n", {"group_pattern": "(cat)"}, "matches no id"),
        ("file,day\nx.png,a\n", {}, "No row of"),
    ],
)
def test_columns_that_cannot_serve_their_role_say_why(read, text, settings, message):
    with pytest.raises(InputError, match=message):
        read(text, key="metadata", **settings)


def test_a_slip_in_a_one_hot_table_is_named_and_a_row_of_totals_is_not_a_sample(read):
    text = "file,ash,elm,oak\n1.png,1,0,0\n2.png,0,1,0\n3.png,0,0,1\n"
    assert read(text + "Total,7,8,9\n").labels.tolist() == ["ash", "elm", "oak"]
    with pytest.raises(InputError, match=r"line 4 .* 'oak' holds 'l'"):
        read(text.replace("0,0,1", "0,0,l"))


def test_a_column_name_with_a_dot_is_no_file_name(read):
    found = read("Roi.X1;ClassId;Path\n5;7;1.png\n6;8;2.png\n", label_column="ClassId")
    assert content(found) == (["7", "8", ""], {"Roi.X1": ["5", "6", ""]})
