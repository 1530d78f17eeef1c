import sys

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

from anlle.lle_ops.errors import InputError
from support.reading import read

X = np.random.default_rng(0).normal(size=(6, 4)).clip(0)
NAMES = ["ash", "élm", "oak"] * 2
IDS = list("abcdef")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.h5"


def test_a_nested_array_takes_the_labels_of_its_own_group(path):
    with h5py.File(path, "w") as file:
        file.update({"a/train/v": X, "a/train/labels": NAMES, "a/train/ids": IDS})
        file.update({"a/test/v": -X, "a/test/kind": [1, 2] * 3})
    with pytest.raises(InputError, match=r"a/test/v \(6, 4\).*a/train/v.*source.variable"):
        read(path)
    found = read(path, variable="a/train/v")
    assert_array_equal(found.samples, X)
    assert (found.ids, found.labels, found.warnings) == (IDS, NAMES, [])
    assert read(path, variable="a/test/v").labels == list("121212")
    assert read(path, variable="a/test/v", label_column="a/train/labels").labels == NAMES


def test_hdf5_is_read_in_whole_chunks_along_the_samples_axis(path):
    values = np.random.default_rng(0).normal(size=(1000, 200))
    with h5py.File(path, "w") as file:
        file.create_dataset("v", data=values.T, chunks=(200, 150))
    found = read(path, memory=16_000_000, samples_axis=1)
    assert [len(batch) for batch in found.batches] == [300, 300, 300, 100]
    assert_array_equal(found.samples, values)


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
@pytest.mark.parametrize("ending", [".h5", ".h5ad"])
def test_other_files_are_never_read(path, way, ending):
    with h5py.File(path, "w") as file:
        file["X"] = X
    with h5py.File(outer := path.with_name(f"outer{ending}"), "w") as file:
        if way == "link":
            file["X"] = h5py.ExternalLink(path, "X")
        elif way == "storage":
            file.create_dataset("X", X.shape, "u1", external=[(path, 0, X.size)])
        else:
            layout = h5py.VirtualLayout(X.shape, X.dtype)
            layout[:] = h5py.VirtualSource(path, "X", X.shape)
            file.create_virtual_dataset("X", layout)
    with pytest.raises(InputError, match="other file"):
        read(outer)


@pytest.mark.parametrize(
    ("chunks", "message"),
    [(None, "holds less"), ((10, 100), "holds less"), ((10**7, 100), "smaller chunks")],
)
def test_what_is_only_declared_is_refused(path, chunks, message):
    with h5py.File(path, "w") as file:
        file.create_dataset("X", (10**8, 100), "u1", chunks=chunks)
    with pytest.raises(InputError, match=message):
        read(path)


def test_a_file_cut_short_is_named(path):
    with h5py.File(path, "w") as file:
        file["X"] = X
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"data\.h5 is cut short"):
        read(path)


def test_without_h5py_the_extra_is_named(path, monkeypatch):
    path.touch()
    monkeypatch.setitem(sys.modules, "h5py", None)
    monkeypatch.delitem(sys.modules, "anlle.tasks.sources.arrays.hdf5", raising=False)
    with pytest.raises(InputError, match="`hdf5` extra"):
        read(path)


def put_matlab(file, name, value):
    if sparse.issparse(value):
        node, kind = file.create_group(name), "double"
        node.update({"data": value.data, "ir": value.indices.astype("u8")})
        node["jc"], node.attrs["MATLAB_sparse"] = value.indptr.astype("u8"), value.shape[0]
    elif value.dtype == object:
        cells = [put_matlab(file, f"#refs#/{i}", np.array([v])).ref for i, v in enumerate(value)]
        node, kind = file.create_dataset(name, data=[cells], dtype=h5py.ref_dtype), "cell"
    elif value.dtype.kind == "U":
        codes = value.view("u4").reshape(len(value), -1).astype("u2")
        node, kind = file.create_dataset(name, data=codes.T), "char"
    else:
        node, kind = file.create_dataset(name, data=np.atleast_2d(value).T), "double"
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node


@pytest.mark.parametrize(
    "arrays",
    [
        {"fea": X, "gnd": np.arange(6.0) % 3},
        {"X": X.T, "labels": np.array(NAMES, object)},
        {"X": sparse.csc_array(X), "labels": np.array(NAMES)},
        {"X": sparse.csc_array(X.T), "y": np.arange(6.0) % 3},
        {"stack": np.random.default_rng(0).normal(size=(5, 6, 3, 20))},
        {"by_class": np.random.default_rng(0).normal(size=(16, 9, 2))},
    ],
)
def test_matlab_7_3_reads_like_version_7(tmp_path, arrays):
    savemat(path := tmp_path / "data.mat", arrays)
    old = read(path)
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in arrays.items():
            put_matlab(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3".ljust(124) + b"\0\2IM")
    new = read(path)
    assert_array_equal(new.samples, old.samples, strict=True)
    assert (new.ids, new.labels, new.warnings) == (old.ids, old.labels, old.warnings)


@pytest.mark.parametrize("form", ["dense", "csr", "csc"])
def test_h5ad_takes_ids_and_labels_from_obs(tmp_path, form):
    with h5py.File(path := tmp_path / "cells.h5ad", "w") as file:
        if form == "dense":
            file["X"] = X
        else:
            matrix = sparse.coo_array(X).asformat(form)
            file.update({f"X/{key}": getattr(matrix, key) for key in ("data", "indices", "indptr")})
            file["X"].attrs.update({"encoding-type": f"{form}_matrix", "shape": X.shape})
        file["obsm/X_pca"] = X[:, :2]
        obs = file.create_group("obs")
        obs.attrs.update({"_index": "cell", "column-order": ["kind", "day"]})
        obs.update({"cell": IDS, "kind/codes": [0, 1, -1] * 2, "kind/categories": ["B", "T"]})
        obs.update({"day/values": [1, 2] * 3, "day/mask": [True] + [False] * 5})
    found = read(path)
    assert_array_equal(found.samples, X)
    assert (found.ids, found.labels, found.warnings) == (IDS, ["B", "T", ""] * 2, [])
    assert read(path, label_column="day").labels == ["", *"21212"]
    assert_array_equal(read(path, variable="obsm/X_pca").samples, X[:, :2])
