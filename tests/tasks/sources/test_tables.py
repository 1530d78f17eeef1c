"""CSV and Parquet files, in the many forms in which people save them."""

import bz2
import gzip
import lzma

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet

from anlle.lle_ops.errors import InputError
from support.reading import read

CLEAN = "id,a,b,label\np,1.5,-2,007\nq,0.25,3e2,NA\nr,4,5.125,1.0\ns,6,7,\n"
X = np.array([[1.5, -2], [0.25, 300], [4, 5.125], [6, 7]])
IDS, LABELS, ROWS = list("pqrs"), ["007", "NA", "1.0", ""], list("0123")
SEMICOLONS = "id;a;b;label\np;1,5;-2;007\nq;0,25;3e2;NA\nr;4;5,125;1.0\ns;6;7;\n"


@pytest.fixture
def csv(tmp_path):
    def save(text, encoding="utf-8"):
        (path := tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return path

    return save


@pytest.fixture
def pq(tmp_path):
    def save(**columns):
        parquet.write_table(pa.table(columns), path := tmp_path / "table.parquet")
        return path

    return save


AS_SAVED = {
    "clean": CLEAN,
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": SEMICOLONS,
    "decimal commas and tabs": SEMICOLONS.replace(";", "\t"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "title": "Measurements\n\n" + CLEAN,
    "padded title": "Labels,,,\n,,,\n" + CLEAN,
    "title with a year": "Measurements, 2024\n" + SEMICOLONS,
    "comments": "# Exported: today\n# By: the lab\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "capitals": CLEAN.replace("id,", "ID,").replace("label", "Label"),
    "spaces": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "typeset minus": CLEAN.replace("-", "−"),
    "NumPy's header": "# " + CLEAN,
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_csv_as_people_save_it(csv, form):
    found = read(csv(AS_SAVED[form]))
    assert_array_equal(found.samples, X)
    assert (found.ids, found.labels, found.warnings) == (IDS, LABELS, [])


@pytest.mark.parametrize(
    "write",
    [
        lambda path: np.savetxt(path, X),
        lambda path: np.savetxt(path, X, delimiter=","),
        lambda path: np.savetxt(path, X, delimiter=",", header="made by a script"),
        lambda path: pd.DataFrame(X).to_csv(path),
        lambda path: pd.DataFrame(X).to_csv(path, index=False),
        lambda path: pd.DataFrame(X, columns=["x", "y"]).to_csv(path),
        lambda path: pd.DataFrame(X, columns=["pc1", "2nd"]).to_csv(path, index=False),
        lambda path: pd.DataFrame(X).to_csv(path, sep=";", decimal=",", header=False, index=False),
    ],
)
def test_csv_of_numbers_alone(tmp_path, write):
    write(path := tmp_path / "table.csv")
    found = read(path)
    assert_array_equal(found.samples, X)
    assert (found.ids, found.labels, found.warnings) == (ROWS, [""] * 4, [])


def test_columns_are_chosen_by_name_or_without_a_header_by_number(csv):
    rows = "11,1.5,-2,1\n12,0.25,300,2\n13,4,5.125,1\n14,6,7,2\n"
    named = read(csv("Tube No,a,b,Kind\n" + rows), id_column="tube_no", label_column="kind")
    for found in (named, read(csv(rows), id_column=1, label_column=4)):
        assert_array_equal(found.samples, X)
        assert (found.ids, found.labels) == (["11", "12", "13", "14"], list("1212"))
    with pytest.raises(InputError, match="Did you mean 'label'"):
        read(csv(CLEAN), label_column="lable")


def test_a_lone_column_of_classes_is_used_and_announced(csv):
    found = read(csv("1.5,-2,y\n0.25,300,n\n4,5.125,y\n6,7,n\n"))
    assert_array_equal(found.samples, X)
    assert found.labels == list("ynyn")
    assert "taken as the labels" in found.warnings[0]


def test_other_text_is_left_out_and_announced(csv):
    found = read(csv("a,note,b,label\n1.5,ok,-2,1\n0.25,,300,2\n4,ok,5.125,1\n6,,7,2\n"))
    assert_array_equal(found.samples, X)
    assert "comparison: 'note'" in found.warnings[0]


def test_dropped_labels_do_not_become_a_feature(csv):
    found = read(csv(CLEAN), labels="none")
    assert_array_equal(found.samples, X)
    assert found.labels == [""] * 4


def test_a_repeating_index_gives_way_to_row_numbers(csv):
    found = read(csv(pd.DataFrame(X, index=[0, 1, 0, 1]).to_csv()))
    assert_array_equal(found.samples, X)
    assert found.ids == ROWS
    assert "row numbers" in found.warnings[0]


def test_doubtful_first_and_last_lines_are_announced(csv):
    assert "taken as the header" in read(csv("0,1\n5,7\n2,2\n3,4\n")).warnings[0]
    assert "Line 6" in read(csv(CLEAN + "Total,11.75,3,\n")).warnings[0]


def test_a_last_row_of_the_columns_sums_is_skipped(csv):
    found = read(csv(CLEAN + "Total,11.75,310.13,\n"))
    assert_array_equal(found.samples, X)
    assert (found.ids, "line 6 holds the totals" in found.warnings[0]) == (IDS, True)
    assert len(read(csv(CLEAN + "t,11.75,310.125,\n")).samples) == 5

    # These take several batches, and their last row has no name.
    rows = np.random.default_rng(0).integers(9, size=(3000, 100))
    for last, n_samples in ((rows.sum(axis=0), 3000), (rows[0], 3001)):
        assert len(read(csv(pd.DataFrame([*rows, last]).to_csv())).samples) == n_samples


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.25", "n/a"), "Line 3, column 'a' .* 'n/a'"),
        (CLEAN.replace("0.25", "nan"), "Line 3, column 'a' .* not a finite"),
        ("Title\n\n" + CLEAN.replace("3e2", ""), "Line 5, column 'b' .* is empty"),
        (CLEAN.replace("1.5,-2", ","), "Line 2, column 'a' .* is empty"),
        ("a,b\nNA,NA\n1,2\n3,4\n", "Line 2, column 'a'"),
        ("a,b\n1 kg,2\n3 kg,4\n", "Line 2, column 'a' .* '1 kg'"),
        ("1,?,3\n4,5,6\n7,8,9\n", "Line 1, column '2'"),
        ("1,\n4,5\n7,8\n", "Line 1, column '2'"),
        (CLEAN.replace("0.25,", ""), "Line 3 .* 3 cell"),
        (CLEAN.replace("0.25", "0,25"), "Line 3 .* 5 cell"),
        (CLEAN.replace("0.25", '"1,234"'), "Line 3, column 'a' .* ambiguous"),
        (SEMICOLONS.replace("3e2", "1.234"), "Line 3, column 'b' .* ambiguous"),
        ("a\tb\n1,234\t5\n2,500\t6\n", "Line 2, column 'a' .* ambiguous"),
        (CLEAN.replace("NA", '"NA'), "Line 3 .* quotation marks"),
        (CLEAN.replace("r,", "p,"), "line 2 and line 4 have the same id, 'p'"),
        (CLEAN.replace("r,", ","), "line 4 has no id"),
        (CLEAN.replace(",b,", ",Label,"), "both 'Label' and 'label'"),
        ("file,label\na.jpg,cat\nb.jpg,dog\n", "no column of numbers"),
        ("id,a,b\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_a_faulty_csv_is_explained(csv, text, message):
    with pytest.raises(InputError, match=message):
        read(csv(text))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_named_as_the_cause(csv, encoding):
    with pytest.raises(InputError, match="not UTF-8"):
        read(csv(CLEAN.replace("NA", "café"), encoding))


def test_long_tables_come_in_batches(tmp_path):
    values = np.random.default_rng(0).normal(size=(4000, 20))
    values[:3000] = values[:3000].round()
    frame = pd.DataFrame(values).add_prefix("f")
    frame.to_csv(tmp_path / "t.csv", sep=";", decimal=",", float_format="%.17g")
    frame.to_parquet(tmp_path / "t.parquet")
    for name in ("t.csv", "t.parquet"):
        found = read(tmp_path / name, memory=16_000_000)
        assert max(map(len, found.batches)) < 2000
        assert_array_equal(found.samples, values)
        assert found.ids == [str(row) for row in range(4000)]


def test_parquet_columns(pq):
    found = read(pq(ID=IDS, a=X[:, 0], b=X[:, 1], Label=[*LABELS[:3], None]))
    assert_array_equal(found.samples, X)
    assert (found.ids, found.labels, found.warnings) == (IDS, LABELS, [])


@pytest.mark.parametrize("index", [IDS, [7, 3, 9, 4], pd.Index([7, 3, 9, 4], name="tube")])
def test_a_pandas_index_gives_the_ids(tmp_path, index):
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "class": [1, np.nan, 2, 1]}, index=index)
    frame.to_parquet(path := tmp_path / "table.parquet")
    found = read(path)
    assert_array_equal(found.samples, X)
    assert (found.ids, found.labels) == (list(map(str, index)), ["1", "", "2", "1"])


@pytest.mark.parametrize(
    "vectors",
    [
        pa.array(X.tolist(), pa.list_(pa.float32())),
        pa.array(X.tolist(), pa.large_list(pa.float32())),
        pa.array(X.tolist(), pa.list_(pa.float32(), 2)),
        pa.FixedShapeTensorArray.from_numpy_ndarray(X.astype("f4")),
    ],
)
def test_a_column_of_vectors_is_the_features(pq, vectors):
    found = read(pq(id=[5, 6, 7, 8], image=vectors, width=[9] * 4, label=[1, 2, 1, 2]))
    assert_array_equal(found.samples, X.astype("f4"), strict=True)
    assert (found.ids, found.labels) == (list("5678"), list("1212"))
    assert found.scan.user_columns["width"].tolist() == ["9"] * 4


def test_one_of_several_vector_columns_is_chosen_and_may_hold_images(pq):
    images = np.arange(24).reshape(4, 2, 3)
    path = pq(clip=X.tolist(), pixels=images.tolist())
    with pytest.raises(InputError, match=r"'clip', 'pixels'.*source.variable"):
        read(path)
    assert_array_equal(read(path, variable="pixels").samples, images)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": [1, 2, None], "b": [1, 2, 3]}, "Row 2, column 'a' .* lacks a value"),
        ({"a": [1, 2, 3], "b": [1, np.nan, 3]}, "Row 1, column 'b' .* NaN"),
        ({"v": [[1, 2], None, [3, 4]]}, "Row 1, column 'v' .* lacks a value"),
        ({"v": [[1, 2], [3, 4], [5, None]]}, "Row 2, column 'v' .* lacks a value"),
        ({"v": [[1, 2], [3], [4, 5, 6]]}, "Row 1, column 'v' .* the 2 values"),
        ({"id": list("aba"), "a": [1, 2, 3]}, "row 0 and row 2 have the same id"),
        ({"note": list("abc")}, "no column of numbers"),
        ({"a": pa.array([], pa.int8())}, "no rows"),
    ],
)
def test_a_faulty_parquet_table_is_explained(pq, columns, message):
    with pytest.raises(InputError, match=message):
        read(pq(**columns))


def test_a_parquet_file_cut_short_is_named(pq):
    path = pq(a=X[:, 0])
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"table.parquet is cut short"):
        read(path)


def test_numbers_are_exactly_those_that_python_reads(csv):
    random = np.random.default_rng(0)
    values = random.normal(size=600) * 10.0 ** random.integers(-320, 140, 600)
    cells = [f"{value:.{at % 25}e}" for at, value in enumerate(values)]
    cells += ["-0", "+1", ".5", "5.", "9007199254740993", " 1E3 "]
    found = read(csv("a,b\n" + "".join(f"{cell},1\n" for cell in cells)))
    assert found.samples[:, 0].tobytes() == np.array(list(map(float, cells))).tobytes()


def test_quoted_cells_keep_their_text_and_lines_keep_their_numbers(csv):
    text = 'a,id,b,c,label\n1,"p,\r\n""q""",2,"3",x\n\n4,r,5,6,,,\n7,s,8,9,\n'
    found = read(csv(text))
    assert found.samples.tolist() == [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
    assert (found.ids, found.labels) == (['p,\r\n"q"', "r", "s"], ["x", "", ""])
    with pytest.raises(InputError, match="Line 6, column 'c'"):
        read(csv(text.replace("9", "9|9")))


@pytest.mark.parametrize(
    ("ending", "pack"),
    [
        (".csv.gz", gzip.compress),
        (".TSV.BZ2", bz2.compress),
        (".txt.xz", lzma.compress),
        (".csv.zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_tables(tmp_path, ending, pack):
    (path := tmp_path / f"t{ending}").write_bytes(pack(CLEAN.encode()))
    found = read(path)
    assert_array_equal(found.samples, X)
    assert (found.ids, found.labels) == (IDS, LABELS)
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match="cut short"):
        read(path)


def test_a_table_that_unpacks_to_too_much_is_refused(tmp_path):
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"1," * 3_000_000))
    with pytest.raises(InputError, match="500 times its size"):
        read(path)


@pytest.mark.parametrize(("separator", "quoting"), [(" ", 0), (" ", 2), ("\t", 0), (",", 2)])
def test_a_header_one_cell_short_is_above_row_names(tmp_path, frame, separator, quoting):
    frame.index = [f"s{row}" for row in frame.index] if quoting else frame.index + 1
    path = tmp_path / "t.txt"
    frame.assign(label="ash").to_csv(path, sep=separator, index_label=False, quoting=quoting)
    found = read(path)
    assert_array_equal(found.samples, frame)
    assert (found.ids, found.warnings) == (list(map(str, frame.index)), [])
    assert found.scan.columns == list("abcd")


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("spell", [lambda row: str(row.tolist()), str])
def test_vectors_written_as_text(csv, separator, spell):
    values = np.arange(-60, 60).reshape(4, 30) / 4
    table = pd.DataFrame({"id": IDS, "image": list(map(spell, values)), "label": LABELS})
    found = read(csv(table.to_csv(sep=separator, index=False)))
    assert_array_equal(found.samples, values)
    assert (found.ids, found.labels, found.warnings) == (IDS, LABELS, [])
    assert_array_equal(read(csv(table[["image"]].to_csv(index=False))).samples, values)


@pytest.mark.parametrize(("cell", "message"), [("[3]", "2 values"), ("[3 ... 4]", "whole list")])
def test_a_faulty_vector_is_explained(csv, cell, message):
    with pytest.raises(InputError, match=f"Line 3, column 'v' .* {message}"):
        read(csv(f"id,v\np,[1 2]\nq,{cell}\nr,[5 6]\n"))


def test_skipping_hides_neither_a_fault_nor_an_empty_result(csv):
    with pytest.raises(InputError, match=r"Line 3, column 'b' .* 'oops'"):
        read(csv(CLEAN.replace("0.25,3e2", "NA,oops")), missing="skip")
    with pytest.raises(InputError, match="Every row"):
        read(csv("a,b\n1,\n,2\n"), missing="skip")


@pytest.mark.slow
def test_a_table_gives_the_embedding_of_its_array(workspace):
    values = np.random.default_rng(0).normal(size=(40, 5))
    pd.DataFrame(values).to_csv(path := workspace.folder / "table.csv")
    assert_array_equal(workspace.embed(path), workspace.elsewhere().embed(values))
