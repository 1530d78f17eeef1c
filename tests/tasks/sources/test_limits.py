"""Input past a limit is refused by what it declares. `benchmarks/limits.py` has the large ones."""

import tarfile
import tracemalloc
import zipfile
from functools import partial

import numpy as np
import pytest

from anlle import ANLLE
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources import limits
from benchmarks import oversized
from support.images import Reader, pictures, write_archive, write_folder


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("a.tgz", partial(oversized.tar_of_zeros, megabytes=17, kind=tarfile.XHDTYPE), "a header"),
        ("a.tgz", partial(oversized.tar_of_zeros, megabytes=17, kind=b"L"), "a header"),
        ("a.tbz2", partial(oversized.tar_of_empty_files, thousands=400), "500 times its size"),
        ("a.csv", partial(oversized.wide_csv, width=4_194_305), "limit is 4,194,304"),
        ("a.zarr", partial(oversized.blank_zarr, shape=(10**5, 10**5)), "A chunk of"),
        ("a.npz", partial(oversized.lying_zip, megabytes=1), "not packed by NumPy"),
    ],
)
def test_an_oversized_source_is_refused(workspace, name, make, message):
    make(workspace.folder / name)
    ended = workspace.anlle("run", name, "--direct")
    assert ended.status == 2
    assert message in ended.err
    assert not workspace.store.exists()


@pytest.mark.slow
def test_a_tar_of_many_tiny_files_is_within_the_limit(tmp_path):
    files = pictures("a/1.png", "b/1.png") | {f"a/{i}.txt": b"1\n" for i in range(12_000)}
    assert len(Reader().read(write_archive(tmp_path / "a.tar.xz", files))) == 2


def test_a_parquet_table_has_the_limit_on_rows(workspace, monkeypatch):
    monkeypatch.setattr(limits, "MOST_SAMPLES", 999_999)
    oversized.long_parquet(path := workspace.folder / "a.parquet", 1)
    with pytest.raises(InputError, match="has 1,000,000 rows"):
        workspace.run(path)


def test_a_zip_member_is_unpacked_no_further_than_it_declares(tmp_path):
    oversized.lying_zip(path := tmp_path / "a.zip", megabytes=60)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="cannot be unpacked"):
            Reader().read(path)
        assert tracemalloc.get_traced_memory()[1] < 30_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_an_honest_zip_reads_the_same_however_it_is_packed(tmp_path, method):
    files = pictures("a/1.png", "a/2.png", "b/1.png")
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    np.testing.assert_equal(Reader().read(path), Reader().read(write_folder(tmp_path / "a", files)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"neighbors": "knn", "n_neighbors": 8001}, "between 1 and 8000"),
        ({"n_components": 1001}, "between 1 and 1000"),
    ],
)
def test_settings_that_would_fill_the_memory_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        ANLLE(**options).fit(np.random.default_rng(0).random((20_000, 2)))


@pytest.mark.filterwarnings("ignore:The neighbour graph", "ignore:.*(crowded|near-duplicates)")
def test_a_graph_of_too_many_closed_groups_is_refused(tmp_path):
    oversized.closed_triples(path := tmp_path / "a.npy", groups=1001)
    with pytest.raises(InputError, match="1,001 closed components"):
        ANLLE(1, neighbors="knn", n_neighbors=2).fit(np.load(path))


def test_a_surface_has_the_limit_on_rows(workspace):
    with pytest.raises(InputError, match=r"source\.samples"):
        workspace.run("swiss-roll", source__samples=10**11)


def test_running_out_of_memory_gets_one_message(workspace, monkeypatch):
    monkeypatch.setattr(
        "anlle.lle_ops.neighbors.weights.solve_weights", lambda *_: np.empty(2**60, np.uint8)
    )
    ended = workspace.anlle("run", "swiss-roll", "--direct")
    assert (ended.status, ended.err.count("\n")) == (1, 1)
    assert "Out of memory" in ended.err
    assert workspace.open().key("neighbors")
