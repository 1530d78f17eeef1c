import gzip
import io
import subprocess
import sys
import zipfile
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

from anlle.lle_ops.errors import InputError
from support.reading import read, source_of

X = np.random.default_rng(0).normal(size=(6, 4))
Y = np.array([0, 1, 2, 0, 1, 2])
LABELS = list("012012")
ROWS = list("012345")
IMAGES = np.arange(6 * 3 * 3, dtype="u1").reshape(6, 3, 3)


@pytest.fixture
def npz(tmp_path):
    def save(**arrays):
        np.savez(path := tmp_path / "data.npz", **arrays)
        return path

    return save


@pytest.fixture
def mat(tmp_path):
    def save(**arrays):
        savemat(path := tmp_path / "data.mat", arrays, do_compression=True)
        return path

    return save


def idx(values, shape=None):
    shape = shape or values.shape
    return bytes([0, 0, 8, len(shape)]) + np.array(shape, ">u4").tobytes() + values.tobytes()


@pytest.mark.parametrize("values", [X, np.asfortranarray(X), X.astype(">f4"), IMAGES, X > 0])
def test_npy_keeps_values_and_numbers_its_rows(tmp_path, values):
    np.save(path := tmp_path / "data.npy", values)
    found = read(path)
    assert_array_equal(found.samples, values)
    assert (found.ids, found.labels) == (ROWS, [""] * 6)


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("place", ["samples", "archive", "labels"])
def test_pickled_objects_are_refused_and_never_loaded(tmp_path, npz, place):
    objects = np.array([Touches(tmp_path / "unpickled")] * 6)
    np.save(pickled := tmp_path / "objects.npy", objects)
    path = {"samples": pickled, "archive": npz(X=X, y=objects), "labels": tmp_path / "x.npy"}
    np.save(path["labels"], X)
    with pytest.raises(InputError, match="pickled objects"):
        read(path[place], labels=str(pickled) if place == "labels" else None)
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({"Labels": Y}, LABELS),
        ({"species": Y}, LABELS),
        ({"species": Y, "weight": X[:, 0]}, LABELS),
        ({"y": Y[:, None]}, LABELS),
        ({"y": Y[None]}, LABELS),
        ({"y": Y.astype("f4")}, LABELS),
        ({"y": np.eye(3)[Y]}, LABELS),
        ({"y": np.eye(3)[Y][:, :2]}, ["0", "1", ""] * 2),
        ({"y": [1, np.nan, 2.5] * 2}, ["1", "", "2.5"] * 2),
        ({"target": ["007", "NA", "1.0"] * 2}, ["007", "NA", "1.0"] * 2),
        ({"y": ["é".encode(), b"b"] * 3}, ["é", "b"] * 3),
        ({"time": X[:, 0], "seed": 3}, [""] * 6),
    ],
)
def test_npz_labels(npz, labels, expected):
    found = read(npz(anything=X, **labels))
    assert_array_equal(found.samples, X)
    assert (found.labels, found.warnings) == (expected, [])


def test_npz_ids_are_not_taken_for_labels(npz):
    found = read(npz(X=X, ids=list("abcdef")))
    assert (found.ids, found.labels) == (list("abcdef"), [""] * 6)


def test_a_chosen_variable_brings_its_own_labels(npz):
    path = npz(x_train=X, y_train=Y, x_test=-X, y_test=Y + 1)
    with pytest.raises(InputError, match=r"x_test \(6, 4\).*source.variable"):
        read(path)
    with pytest.raises(InputError, match="Did you mean 'x_test'"):
        read(path, variable="x_tets")
    found = read(path, variable="x_test")
    assert_array_equal(found.samples, -X)
    assert found.labels == list("123123")


def test_two_possible_label_arrays_are_not_guessed_between(npz):
    path = npz(X=X, colour=Y, shape=Y + 1)
    assert read(path).labels == [""] * 6
    assert "'colour' or 'shape'" in read(path).warnings[0]
    assert read(path, label_column="shape").labels == list("123123")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": X, "y": Y[:5]}, "5 labels for 6 samples"),
        ({"X": X, "y": np.ones((6, 3))}, "not one-hot"),
        ({"X": X, "y": 3}, "one value"),
        ({"X": X, "ids": list("abcdea")}, "row 0 and row 5 have the same id, 'a'"),
        ({"X": X, "ids": list("abc")}, "not an id for each"),
        ({"X": X * 1j}, "not real numbers"),
        ({"y": Y}, "no array of numbers"),
        ({}, "nothing"),
    ],
)
def test_a_faulty_npz_is_explained(npz, arrays, message):
    with pytest.raises(InputError, match=message):
        read(npz(**arrays))


@pytest.mark.parametrize("share", [0, 0.03, 0.5, 0.95])
@pytest.mark.parametrize("kind", ["npy", "npz", "mat"])
def test_a_file_cut_short_is_named(tmp_path, npz, mat, kind, share):
    np.save(plain := tmp_path / "data.npy", X)
    path = {"npy": plain, "npz": npz(X=X), "mat": mat(X=X)}[kind]
    content = path.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match=path.name):
        read(path)


def test_what_unpacks_past_the_budget_is_refused(tmp_path, mat):
    zeros = np.zeros((20_000, 1000), "u1")
    np.savez_compressed(tmp_path / "zeros.npz", X=zeros)
    (tmp_path / "huge.idx.gz").write_bytes(gzip.compress(idx(IMAGES, (2**32 - 1,) * 3)))
    for path in (tmp_path / "zeros.npz", tmp_path / "huge.idx.gz", mat(X=zeros)):
        with pytest.raises(InputError, match=r"more than compute.memory \(16 MB\)"):
            read(path, memory=16_000_000)


def test_an_npz_member_that_claims_petabytes_is_refused(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**6)}
    np.lib.format.write_array_header_1_0(member := io.BytesIO(), header)
    with zipfile.ZipFile(path := tmp_path / "claim.npz", "w") as archive:
        archive.writestr("X.npy", member.getvalue())
    with pytest.raises(InputError, match="damaged"):
        read(path)


@pytest.mark.parametrize(
    "arrays",
    [
        {"fea": X, "gnd": Y[:, None].astype(float)},
        {"X": X, "y": Y, "options": {"k": 3}, "note": "text"},
        {"X": X.T, "Y": np.eye(3)[Y]},
        {"fea": sparse.csc_array(X), "gnd": Y},
        {"X": X, "labels": np.array(LABELS, object)},
        {"X": X, "labels": LABELS},
    ],
)
def test_the_usual_mat_layouts(mat, arrays):
    found = read(mat(**arrays))
    assert_array_equal(found.samples, X)
    assert (found.labels, found.warnings) == (LABELS, [])


@pytest.mark.parametrize("labels", [{}, {"y": Y}])
def test_mat_images_may_be_stacked_along_the_last_axis(mat, labels):
    path = mat(X=np.moveaxis(IMAGES, 0, -1), **labels)
    assert_array_equal(read(path).samples, IMAGES)
    assert_array_equal(read(path, labels="none").samples, IMAGES)


def test_mat_pages_are_classes(mat):
    data = np.random.default_rng(0).normal(size=(16, 9, 2))
    found = read(mat(data=data))
    assert_array_equal(found.samples[9 + 4], data[:, 4, 1])
    assert found.labels == ["1"] * 9 + ["2"] * 9
    assert "2 classes of 9 samples with 16 features" in found.warnings[0]


def test_classes_that_repeat_each_other_are_reported(workspace, mat):
    data = np.random.default_rng(0).integers(256, size=(16, 20, 3), dtype="u1")
    data[..., 2] = data[..., 1]
    warnings = " ".join(workspace.run(mat(data=data)).warnings)
    assert "20 identical samples appear under different labels" in warnings


@pytest.mark.parametrize(
    ("shape", "axis", "warns"),
    [
        ((14, 16, 60), -1, False),
        ((14, 16, 3, 60), -1, False),
        ((14, 16, 1, 9), -1, False),
        ((28, 23, 20), -1, True),
        ((60, 14, 16), 0, False),
        ((9, 16, 16), 0, False),
        ((9, 14, 16, 3), 0, False),
        ((60, 32), 0, False),
        ((32, 60), 0, True),
    ],
)
def test_the_shape_of_a_mat_array_tells_its_samples(mat, shape, axis, warns):
    values = np.random.default_rng(0).normal(size=shape)
    found = read(path := mat(v=values))
    assert_array_equal(found.samples, np.moveaxis(values, axis, 0))
    assert ["source.samples_axis" in warning for warning in found.warnings] == [True] * warns
    assert read(path, samples_axis=axis).warnings == []


def test_a_few_large_pictures_are_not_classes(mat):
    pictures = np.random.default_rng(0).normal(size=(48, 64, 5)).cumsum(axis=1)
    assert_array_equal(read(mat(v=pictures)).samples, np.moveaxis(pictures, -1, 0))


def test_classes_of_any_name_tell_that_samples_are_columns(mat):
    found = read(mat(v=X.T, species=Y))
    assert_array_equal(found.samples, X)
    assert (found.labels, found.warnings) == (LABELS, [])


@pytest.mark.parametrize("axis", [1, -1])
@pytest.mark.parametrize("kind", ["npy", "npz", "mat", "zarr", "idx"])
def test_any_axis_may_count_the_samples(tmp_path, npz, mat, kind, axis):
    stored = np.moveaxis(IMAGES, 0, axis)
    np.save(tmp_path / "data.npy", stored)
    npz(X=stored), mat(X=stored)
    zarr.create_array(tmp_path / "data.zarr", data=stored)
    (tmp_path / "data.idx").write_bytes(idx(stored))
    assert_array_equal(read(path := tmp_path / f"data.{kind}", samples_axis=axis).samples, IMAGES)
    with pytest.raises(InputError, match=r"source\.samples_axis is 3.*from 0 to 2"):
        read(path, samples_axis=3)


def test_the_reading_names_each_array_and_its_setting(npz):
    path = npz(X=X, y=Y, ids=list("abcdef"), weight=X[:, 0])
    told = source_of(path).load().read_as
    assert told.ids == "the array 'ids' (source.id_column)"
    assert told.labels == "the array 'y' (source.label_column)"
    assert told.notes == (
        "the array 'X' (source.variable)",
        "samples along axis 0 of 6 x 4 (source.samples_axis)",
        "left out 'weight'",
    )


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia"])
def test_a_saved_sparse_matrix_is_made_dense(tmp_path, form):
    sparse.save_npz(path := tmp_path / "s.npz", sparse.csr_array(X * (X > 0)).asformat(form))
    assert_array_equal(read(path).samples, X * (X > 0))
    assert_array_equal(read(path, samples_axis=1).samples, (X * (X > 0)).T)


def test_a_sparse_matrix_may_be_larger_than_memory_when_dense(tmp_path):
    sparse.save_npz(path := tmp_path / "s.npz", sparse.eye_array(1500, format="csc"))
    found = read(path, memory=16_000_000)
    assert max(batch.nbytes for batch in found.batches) <= 500_000
    assert_array_equal(found.samples, np.eye(1500))


@pytest.mark.parametrize("fault", [{"indices": [0, 9]}, {"indptr": [0, 9, 2]}, {"format": "x"}])
def test_a_damaged_sparse_matrix_is_refused(npz, fault):
    sound = {
        "format": "csr",
        "shape": [2, 2],
        "data": [1, 2],
        "indices": [0, 1],
        "indptr": [0, 1, 2],
    }
    with pytest.raises(InputError, match="damaged sparse matrix"):
        read(npz(**sound | fault))


def test_idx_labels_are_found_beside_the_images(tmp_path):
    (images := tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(IMAGES)))
    assert read(images).labels == [""] * 6
    before = source_of(images).fingerprint()
    (labels := tmp_path / "train-labels-idx1-ubyte").write_bytes(idx(Y.astype("u1")))
    assert source_of(images).fingerprint() != before
    assert_array_equal(read(images).samples, IMAGES)
    assert read(images).labels == LABELS
    with pytest.raises(InputError, match="holds labels"):
        read(labels)


@pytest.mark.parametrize("version", [2, 3])
def test_a_zarr_group_is_read_like_an_npz(tmp_path, version):
    group = zarr.open_group(path := tmp_path / "data.zarr", zarr_format=version)
    group["X"], group["meta/weight"], group["labels"] = X, X[:, 0], Y
    group.create_array("ids", shape=(6,), dtype=str)[:] = list("abcdef")
    found = read(path)
    assert_array_equal(found.samples, X)
    assert (found.ids, found.labels) == (list("abcdef"), LABELS)
    before = source_of(path).fingerprint()
    assert source_of(path).fingerprint() == before
    group["X"][0, 0] = 7
    assert source_of(path).fingerprint() != before


def test_a_zarr_array_is_read_in_whole_chunks(tmp_path):
    values = np.random.default_rng(0).normal(size=(1000, 200))
    zarr.create_array(path := tmp_path / "vectors", data=values, chunks=(150, 200))
    found = read(path, memory=16_000_000)
    assert [len(batch) for batch in found.batches] == [300, 300, 300, 100]
    assert_array_equal(found.samples, values)
    (path / "c" / "2" / "0").write_bytes(b"rot")
    with pytest.raises(InputError, match="damaged chunk"):
        read(path)


def test_zarr_that_is_pickled_endless_or_absent_is_refused(tmp_path):
    codec = numcodecs.Pickle()
    zarr.create_array(tmp_path / "a.zarr", shape=(6, 4), dtype="f8", zarr_format=2, filters=[codec])
    zarr.create_array(tmp_path / "b.zarr", shape=(10**12, 4), chunks=(10, 4), dtype="f8")
    (tmp_path / "c.zarr").mkdir()
    for name, message in {"a": "pickled", "b": "the limit is", "c": "as a Zarr array"}.items():
        with pytest.raises(InputError, match=message):
            read(tmp_path / f"{name}.zarr")


def test_a_fingerprint_loads_no_reader_library(tmp_path):
    paths = [tmp_path / f"data.{ending}" for ending in ("npz", "mat", "csv", "parquet", "idx")]
    for path in paths:
        path.touch()
    (tmp_path / "data.zarr").mkdir()
    script = """
import sys
from anlle.configs.loading import load_config
from anlle.tasks.sources.opening import open_source
for path in sys.argv[2:]:
    open_source(load_config(path, {"source.labels": sys.argv[1]})).fingerprint()
print(sorted({"pandas", "pyarrow", "scipy", "zarr"} & set(sys.modules)))
"""
    command = [sys.executable, "-P", "-c", script, paths[3], *paths, tmp_path / "data.zarr"]
    assert subprocess.check_output(command, text=True).strip() == "[]"


@pytest.mark.slow
def test_an_axis_that_has_no_effect_is_reported(workspace, tmp_path):
    values = np.random.default_rng(0).normal(size=(40, 4))
    np.savetxt(table := tmp_path / "data.csv", values, delimiter=",")
    for source, is_idle in ((table, True), (values, False)):
        warnings = " ".join(workspace.run(source, source__samples_axis=0).warnings)
        assert ("source.samples_axis has no effect" in warnings) == is_idle


def test_labels_that_fit_another_axis_name_the_setting(tmp_path):
    np.savez(tmp_path / "last.npz", x=np.ones((4, 4, 9)), y=np.arange(9) % 2)
    with pytest.raises(InputError, match=r"source\.samples_axis = 2"):
        read(tmp_path / "last.npz")
