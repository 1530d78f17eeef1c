import numpy as np
import pandas as pd
import pytest

from anlle.configs import schema
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.labels.source import relabelled
from anlle.tasks.sources.labels.tidying import with_tidy_labels
from support.reading import read, scan_of_ids, source_of

IDS = ["cats/1.jpg", "dogs/1.jpg", "dogs/rex.PNG", "e\u0301 猫.png"]
CLEAN = "file,label\ncats/1.jpg,007\ndogs/1.jpg,NA\ndogs/rex.PNG,1.0\n"
LABELS = ["007", "NA", "1.0", ""]


@pytest.fixture
def table(tmp_path):
    def save(text):
        (path := tmp_path / "labels.csv").write_bytes(text.encode())
        return str(path)

    return save


@pytest.fixture
def match(tmp_path, table):
    def match(text, **settings):
        settings = {"path": tmp_path / "photos", "labels": table(text)} | settings
        source = schema.Source(**settings)
        scan = relabelled(scan_of_ids(IDS), source, are_files=True)
        return scan.labels.tolist(), scan.warnings

    return match


@pytest.fixture
def array(tmp_path):
    np.savez(path := tmp_path / "data.npz", X=np.eye(4), y=[9, 9, 8, 8])
    return path


AS_SAVED = {
    "clean": CLEAN,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "blank rows": CLEAN.replace("\n", "\n\n,\n"),
    "title": "Labels\n\n" + CLEAN,
    "padded title": "Labels,\n" + CLEAN,
    "capitals": CLEAN.replace("file,label", "File Name,Label"),
    "own words": CLEAN.replace("file,label", "photo,species"),
    "own words and title": "My pets\n" + CLEAN.replace("file,label", "photo,species"),
    "no header": CLEAN.partition("\n")[2],
    "label first": "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines()),
    "a counter": "id,path,class\n1,cats/1.jpg,007\n2,dogs/1.jpg,NA\n3,rex,1.0\n",
    "row given twice": CLEAN + "rex,1.0\n",
    "label left out": CLEAN + "é 猫.png\n",
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_label_tables_as_people_save_them(match, form):
    assert match(AS_SAVED[form]) == (LABELS, [])


@pytest.mark.parametrize(
    "name",
    [
        "dogs\\rex.PNG",
        "./dogs/rex.PNG",
        ".\\dogs\\rex.png",
        "photos/dogs/rex.PNG",
        "{root}/dogs/rex.PNG",
        "C:\\Users\\me\\Photos\\dogs\\rex.PNG",
        "dogs/rex",
        "rex.PNG",
        "rex",
    ],
)
def test_ways_to_name_a_file(match, tmp_path, name):
    name = name.format(root=tmp_path / "photos")
    assert match(CLEAN.replace("dogs/rex.PNG", name)) == (LABELS, [])


def test_unicode_forms_do_not_matter(match):
    labels, _ = match("file,label\n\u00e9 猫.png,caf\u00e9\nrex,cafe\u0301\n")
    assert labels == ["", "", "caf\u00e9", "caf\u00e9"]


def test_invisible_differences_do_not_split_a_class(match):
    labels, _ = match("file,label\ncats/1.jpg,a b\ndogs/1.jpg,a\u00a0b\nrex,a b\0\n")
    assert labels == ["a b"] * 3 + [""]


def test_paths_from_before_the_folder_was_renamed(match):
    assert match(CLEAN.replace("\nd", "\n/old/d").replace("\nc", "\n/old/c")) == (LABELS, [])


def test_rows_that_name_no_file_or_several_are_reported(match):
    labels, (unmatched, ambiguous) = match(CLEAN + "1.jpg,x\nother/dogs/1.jpg,y\nbirds/rex.PNG,z\n")
    assert labels == LABELS
    assert "2 rows" in unmatched
    assert "'other/dogs/1.jpg' in line 6" in unmatched
    assert "'1.jpg' in line 5 could be cats/1.jpg or dogs/1.jpg" in ambiguous


def test_columns_can_be_chosen(match):
    text = "old,new,kind,by\nrex,cats/1.jpg,a,me\n"
    assert match(text, id_column="New", label_column="kind") == (["a", "", "", ""], [])


def test_a_parquet_label_table(match, tmp_path):
    pd.DataFrame({"label": [3, np.nan]}, index=IDS[:2]).to_parquet(path := tmp_path / "l.parquet")
    assert match("", labels=str(path)) == (["3", "", "", ""], [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "rex,cat\n", "dogs/rex.PNG as '1.0' in line 4 and as 'cat' in line 5"),
        ("file,label\nx.jpg,a\n", "No row .* 'x.jpg', and ids look like 'cats/1.jpg'"),
        ("file,colour,size\nrex,a,b\n", "source.label_column"),
        ("id,file\n0,rex\n1,cats/1.jpg\n", "source.label_column"),
        (CLEAN.replace("NA", "cat, big"), "Line 3 .* 3 cell"),
        ("label\na\nb\na\nb\n", "which file each label is for"),
        ("file,label\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_a_faulty_label_table_is_explained(match, text, message):
    with pytest.raises(InputError, match=message):
        match(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,label\n3,b\n0,a\n", ["a", "", "", "b"]),
        ("3,1\n0,2\n", ["2", "", "", "1"]),
        (",label\n0,a\n1,b\n2,a\n3,b\n", list("abab")),
        ("n,label\n3,a\n2,b\n1,a\n0,b\n", list("baba")),
        ("label\n1\n0\n1\n0\n", list("1010")),
        ("species\na\nb\na\nb\n", list("abab")),
        ("y\nn\ny\nn\n", list("ynyn")),
        ("label\na\n\na\nb\n", ["a", "", "a", "b"]),
        ("age,label\n2,a\n30,b\n2,a\n41,b\n", list("abab")),
    ],
)
def test_an_array_is_labelled_by_row_number_or_in_order(array, table, text, expected):
    found = read(array, labels=table(text))
    assert (found.labels, found.warnings) == (expected, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label\na\nb\na\n", "3 rows for 4 samples"),
        ("a\nb\na\nb\na\n", "5 rows for 4 samples"),
        ("id,label\n1,a\n2,b\n3,a\n4,b\n", "rows count from 0"),
        ("id,label\n1.0,a\n2.0,b\n3.0,a\n4.0,b\n", "rows count from 0"),
    ],
)
def test_labels_that_may_be_shifted_are_refused(array, table, text, message):
    with pytest.raises(InputError, match=message):
        read(array, labels=table(text))


def test_labels_from_an_npy(array, tmp_path):
    np.save(path := tmp_path / "y.npy", np.array([[1.0], [2], [np.nan], [1]]))
    assert read(array, labels=str(path)).labels == ["1", "2", "", "1"]


def test_a_table_of_features_is_labelled_by_its_ids(tmp_path, table):
    (path := tmp_path / "features.csv").write_text("id,a,label\np,1,7\nq,2,7\nr,3,7\n")
    found = read(path, labels=table("id,kind,by\nr,x,me\np,z,me\n"), label_column="kind")
    assert (found.labels, found.samples.tolist()) == (["z", "", "x"], [[1], [2], [3]])


def test_classes_that_differ_only_in_case_are_named(array, table):
    scan = read(array, labels=table("label\nRed Oak\nred oak\na\nA\n")).scan
    [warning] = with_tidy_labels(scan, schema.Source(path=array)).warnings
    assert "'Red Oak' and 'red oak'" in warning


def test_none_drops_the_labels(array):
    assert read(array).labels == list("9988")
    assert read(array, labels="none").labels == [""] * 4


@pytest.mark.parametrize("name", ["data.npy", "data.csv"])
def test_the_table_is_part_of_the_fingerprint(tmp_path, table, name):
    (path := tmp_path / name).touch()
    before = source_of(path, labels=table("a\n")).fingerprint()
    assert source_of(path, labels=table("a\nb\n")).fingerprint() != before
    with pytest.raises(InputError, match="no label table at"):
        source_of(path, labels=str(tmp_path / "absent.csv")).fingerprint()


def test_an_empty_label_column_is_announced(match):
    labels, [warning] = match("file,label\ncats/1.jpg,\ndogs/1.jpg,\n")
    assert labels == [""] * 4
    assert "label column 'label' of labels.csv is empty" in warning
