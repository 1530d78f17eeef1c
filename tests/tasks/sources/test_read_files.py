"""Getting the bytes of inputs by their ids, from each kind of source, on disk and in a bucket."""

import io
import zipfile
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet

from anlle.configs.loading import load_config
from anlle.tasks.sources.base import NoFilesError, UnreadableError
from anlle.tasks.sources.images.folders import _DiskFile
from anlle.tasks.sources.opening import open_source
from benchmarks.s3_server import upload
from support.images import noise, pictures, write_archive, write_folder

pytestmark = pytest.mark.xdist_group("bucket store")
FILES = pictures("a/0.png", "a/1.png", "b/0.png", "b/1.png")


def read_files(path, ids):
    return list(open_source(load_config(str(path), {})).read_files(ids))


def write(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        cells = [{"bytes": content, "path": name} for name, content in files.items()]
        parquet.write_table(pa.table({"image": cells}), path, row_group_size=3)
    else:
        (write_archive if path.suffix else write_folder)(path, files)


@pytest.fixture(params=["disk", "bucket"])
def home(request, tmp_path):
    """A function that gives the address of all that has been written to `tmp_path`."""
    if request.param == "disk":
        return lambda: tmp_path
    bucket = request.getfixturevalue("s3").new_bucket() + "/all"
    return lambda: upload(tmp_path, bucket) or bucket


@pytest.mark.parametrize("name", ["photos", "x.zip", "x.tar", "x.tgz", "x.parquet"])
def test_each_id_gives_its_bytes_or_says_that_it_is_gone(tmp_path, home, name):
    write(tmp_path / name, FILES)
    found = read_files(f"{home()}/{name}", ["b/1.png", "gone.png", "a/1.png", "b/1.png"])
    assert sorted(id_ for id_, _ in found) == ["a/1.png", "b/1.png", "gone.png"]
    assert isinstance((contents := dict(found)).pop("gone.png"), UnreadableError)
    assert contents == {id_: FILES[id_] for id_ in ("a/1.png", "b/1.png")}


@pytest.mark.parametrize("ending", ["tar", "parquet"])
def test_only_the_shards_that_the_ids_name_are_opened(tmp_path, home, ending):
    write(tmp_path / "shards" / f"train/0.{ending}", FILES)
    (tmp_path / "shards" / f"damaged.{ending}").write_bytes(b"no shard")
    shards, id_ = f"{home()}/shards", f"train/0.{ending}/b/0.png"
    assert read_files(shards, [id_]) == [(id_, FILES["b/0.png"])]
    [(_, problem)] = read_files(shards, [f"gone.{ending}/b/0.png"])
    assert "no such file" in str(problem)


def test_a_page_of_a_tiff_comes_as_a_file_of_its_own(tmp_path, home):
    first, *rest = (Image.fromarray(noise(seed)) for seed in range(3))
    first.save(tmp_path / "x.tif", save_all=True, append_images=rest)
    [(id_, content)] = read_files(f"{home()}/x.tif", ["2"])
    assert id_ == "2"
    np.testing.assert_equal(np.asarray(Image.open(io.BytesIO(content))), noise(2))


@pytest.mark.parametrize("name", ["x.npy", "x.csv", "x.parquet"])
def test_rows_of_numbers_have_no_files(tmp_path, home, name):
    np.save(tmp_path / "x.npy", np.eye(3))
    (tmp_path / "x.csv").write_text("u,v\n1,2\n3,4\n")
    parquet.write_table(pa.table({"u": [1.0, 2.0], "v": [3.0, 4.0]}), tmp_path / "x.parquet")
    with pytest.raises(NoFilesError) as refusal:
        read_files(source := f"{home()}/{name}", ["0"])
    assert str(refusal.value).startswith(f"The inputs of {source} are rows of numbers")


def test_of_two_files_with_one_name_the_later_is_given_as_in_a_scan(tmp_path):
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
        archive.writestr("0.png", FILES["a/0.png"])
        archive.writestr("./0.png", FILES["a/1.png"])
    assert read_files(tmp_path / "x.zip", ["0.png"]) == [("0.png", FILES["a/1.png"])]


def test_no_other_file_is_opened_and_none_outside_the_folder(tmp_path):
    write_folder(tmp_path, FILES)
    with patch.object(_DiskFile, "read", autospec=True, side_effect=_DiskFile.read) as opening:
        found = dict(read_files(tmp_path / "a", ["1.png", "../b/0.png"]))
    assert opening.call_count == 1
    assert isinstance(found["../b/0.png"], UnreadableError)


def test_a_bucket_is_asked_only_for_the_objects_that_are_needed(s3, tmp_path):
    write(tmp_path / "photos", FILES)
    for number in range(2):
        write(tmp_path / "shards" / f"{number}.tar", FILES)
    np.save(tmp_path / "x.npy", np.eye(3))
    upload(tmp_path, bucket := f"{s3.new_bucket()}/all")
    s3.take_log()
    read_files(f"{bucket}/photos", ["a/1.png"])
    read_files(f"{bucket}/shards", ["1.tar/a/0.png", "1.tar/b/0.png"])
    with pytest.raises(NoFilesError):
        read_files(f"{bucket}/x.npy", ["0"])
    fetched = [line for line in s3.take_log()[0] if line.startswith("GET") and "?" not in line]
    assert [line.split("/", 3)[3] for line in fetched] == ["photos/a/1.png", "shards/1.tar"]
