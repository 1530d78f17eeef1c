"""WebDataset tars, Hugging Face Parquet files, folders of them, and TIFF stacks."""

import json
from io import FileIO
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet

from anlle.configs.loading import load_config
from anlle.lle_ops.blocks.runner import Budget
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.images.pages import _Stack
from anlle.tasks.sources.images.shards import _Entry
from anlle.tasks.sources.opening import files_holding, open_source
from support.images import (
    Reader,
    encoded,
    noise,
    numbered,
    pictures,
    write_archive,
    write_folder,
)
from support.reading import read, source_of

DESCRIBED = {"img": {"_type": "Image"}, "kind": {"_type": "ClassLabel", "names": ["ash", "elm"]}}


def pngs(seeds):
    return [encoded(noise(seed)) for seed in seeds]


def write_table(path, columns, features=None):
    metadata = features and {"huggingface": json.dumps({"info": {"features": features}})}
    parquet.write_table(pa.table(columns, metadata=metadata), path, row_group_size=3)
    return path


def write_shard(path, first):
    """The images of four seeds, called 0.png to 3.png, of the classes ash and elm in turn."""
    path.parent.mkdir(exist_ok=True)
    images = {f"{row}.png": png for row, png in enumerate(pngs(range(first, first + 4)))}
    if path.suffix == ".parquet":
        cells = [{"bytes": png, "path": name} for name, png in images.items()]
        return write_table(path, {"img": cells, "kind": [0, 1] * 2, "width": [8] * 4}, DESCRIBED)
    labels = {f"{row}.cls": label for row, label in enumerate([b"ash\n", b"elm"] * 2)}
    return write_archive(path, dict(sorted((images | labels).items())))


@pytest.fixture(params=["tar", "tgz", "parquet"])
def ending(request):
    return request.param


@pytest.mark.parametrize("memory", [1, 10**9])
def test_a_shard_gives_its_images_and_labels(tmp_path, ending, memory):
    reader = Reader(Budget(memory))
    samples = reader.read(write_shard(tmp_path / f"a.{ending}", 0))
    np.testing.assert_equal(samples, {f"{seed}.png": noise(seed) for seed in range(4)})
    assert list(reader.labels.values()) == ["ash", "elm"] * 2
    assert "source.label_column" in reader.scan.read_as.labels


@pytest.mark.parametrize("memory", [1, 10**9])
def test_a_folder_of_shards_is_one_source_with_parts(tmp_path, ending, memory):
    test = write_shard(tmp_path / "test" / f"0.{ending}", 4)
    train = write_shard(tmp_path / "data" / f"train-00000-of-00001.{ending}", 0)
    reader = Reader(Budget(memory))
    samples = reader.read(tmp_path)
    np.testing.assert_equal(list(samples.values()), list(map(noise, range(8))))
    assert reader.labels[f"test/0.{ending}/1.png"] == "elm"
    assert reader.scan.parts.tolist() == ["train"] * 4 + ["test"] * 4
    assert files_holding(tmp_path, list(samples)) == [str(train)] * 4 + [str(test)] * 4


def test_a_new_shard_costs_only_that_shard(tmp_path, ending):
    reader = Reader()
    write_shard(tmp_path / f"1.{ending}", 0)
    reader.read(tmp_path)
    new = write_shard(tmp_path / f"0.{ending}", 4)
    with patch.object(_Entry, "open", autospec=True, side_effect=_Entry.open) as opening:
        samples = reader.read(tmp_path)
    assert {call.args[0].path for call in opening.call_args_list} == {new}
    assert reader.decoded == 4
    assert list(reader.labels.values()) == ["ash", "elm"] * 4
    reader.held.clear()  # The listings stay, but the store has lost its samples.
    np.testing.assert_equal(reader.read(tmp_path), samples)


def test_a_truncated_shard_is_skipped_whole(tmp_path, ending):
    *_, last = (write_shard(tmp_path / f"{at}.{ending}", 4 * at) for at in range(3))
    last.write_bytes(last.read_bytes()[: last.stat().st_size // 2])
    reader = Reader()
    assert len(reader.read(tmp_path)) == 8
    assert list(reader.skipped) == [last.name]
    assert "cut short" in reader.skipped[last.name]
    with pytest.raises(InputError, match="1 of the 3 shards"):
        reader.read(tmp_path, source__max_unreadable=0)


def test_a_stray_picture_beside_shards_is_left_out_and_counted(tmp_path, ending):
    write_shard(tmp_path / f"a.{ending}", 0)
    before = source_of(tmp_path).fingerprint()
    samples = (reader := Reader()).read(write_folder(tmp_path, pictures("docs/preview.png")))
    assert list(samples) == [f"a.{ending}/{row}.png" for row in range(4)]
    assert "1 image file beside the shards left out" in reader.scan.read_as.notes
    assert source_of(tmp_path).fingerprint() != before


@pytest.mark.parametrize(("n", "other"), [(6, "a.tar"), (6, "a.parquet"), (2, "labels.parquet")])
def test_a_folder_of_images_stays_one_beside_an_archive_or_a_table(tmp_path, n, other):
    write_shard(tmp_path / other, 20)
    assert list(Reader().read(write_folder(tmp_path, numbered(n)))) == list(numbered(n))


def test_two_links_to_one_folder_of_shards_are_both_read_and_a_loop_is_cut(tmp_path):
    write_shard(tmp_path / "kept" / "0.tar", 0)
    (source := tmp_path / "set").mkdir()
    for part in ("test", "train"):
        (source / part).symlink_to(tmp_path / "kept")
    for name, target in {"self": "kept", "source": "set", "above": "."}.items():
        (tmp_path / "kept" / name).symlink_to(tmp_path / target)
    (reader := Reader()).read(source)
    assert reader.scan.parts.tolist() == ["test"] * 4 + ["train"] * 4
    assert np.array_equal(reader.scan.hashes[:4], reader.scan.hashes[4:])


def test_label_column_chooses_among_sidecars_even_in_a_known_shard(tmp_path):
    files = pictures("1.left.png", "2.png") | {"1.txt": b"tall", "2.json": b"{broken"}
    write_archive(tmp_path / "a.tar", files | {"1.json": b'{"label": 3, "site": "north"}'})
    reader = Reader()
    for wanted, label in [(None, "3"), ("site", "north"), ("txt", "tall"), ("typo", "")]:
        reader.read(tmp_path, source__label_column=wanted)
        assert list(reader.labels.values()) == [label, ""]
    assert any("can be 'label', 'site'" in warning for warning in reader.scan.warnings)


@pytest.mark.parametrize(("codes", "labels"), [("001", "aab"), ("011", "011")])
def test_class_folders_stay_if_cls_files_only_number_them(tmp_path, codes, labels):
    keys, reader = ["a/1", "a/2", "b/1"], Reader()
    files = {f"{key}.cls": code.encode() for key, code in zip(keys, codes, strict=True)}
    reader.read(write_archive(tmp_path / "a.tar", files | pictures(*(f"{k}.png" for k in keys))))
    assert "".join(reader.labels.values()) == labels


def test_in_parquet_minus_one_is_no_label_and_a_broken_image_is_listed(tmp_path):
    cells = [{"bytes": png, "path": None} for png in [b"junk", *pngs(range(8))]] + [None]
    reader = Reader()
    reader.read(write_table(tmp_path / "a.parquet", {"img": cells, "kind": [1, -1] * 5}, DESCRIBED))
    assert reader.labels == {str(row): "" if row % 2 else "elm" for row in range(1, 9)}
    assert list(reader.skipped) == ["0", "9"]


def test_a_binary_column_is_images_by_its_content(tmp_path):
    columns = {"hash": [b"a", b"b"], "jpg": pngs([0, 1]), "id": ["p", "q"], "label": [-1, 1]}
    reader = Reader()
    samples = reader.read(write_table(tmp_path / "a.parquet", columns))
    np.testing.assert_equal(samples, {"p": noise(0), "q": noise(1)})
    assert reader.labels == {"p": "-1", "q": "1"}


def test_variable_chooses_among_columns_of_images(tmp_path):
    path = write_table(tmp_path / "a.parquet", {"left": pngs([0]), "right": pngs([1])})
    with pytest.raises(InputError, match="several columns of images"):
        Reader().read(path)
    np.testing.assert_equal(Reader().read(path, source__variable="right"), {"0": noise(1)})


def test_vectors_beside_images_stay_the_features(tmp_path):
    columns = {"img": pngs([0, 1]), "vector": np.eye(2, 16).tolist()}
    path = write_table(tmp_path / "a.parquet", columns)
    np.testing.assert_equal(read(path).samples, np.eye(2, 16))
    np.testing.assert_equal(Reader().read(path, source__variable="img")["1"], noise(1))


def write_stack(path, pages, **options):
    first, *rest = map(Image.fromarray, pages)
    first.save(path, save_all=True, append_images=rest, **options)
    return path


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_each_page_of_a_tiff_is_a_sample(tmp_path, compression, scale):
    pages = [noise(seed) * scale for seed in range(5)]
    samples = Reader(Budget(1)).read(
        write_stack(tmp_path / "a.tif", pages, compression=compression)
    )
    np.testing.assert_equal(samples, {str(seed): noise(seed) for seed in range(5)})


@pytest.mark.parametrize(
    ("dtype", "options"),
    [("u1", {}), (">u2", {}), ("u1", {"big_tiff": True}), ("u1", {"compression": "tiff_lzw"})],
)
def test_a_long_tiff_is_opened_afresh_on_the_way(tmp_path, monkeypatch, dtype, options):
    monkeypatch.setattr("anlle.tasks.sources.images.pages._PAGES_PER_OPENING", 3)
    scale = np.iinfo(dtype).max // 255
    pages = [(noise(seed).astype(int) * scale).astype(dtype) for seed in range(7)]
    path = write_stack(tmp_path / "a.tif", pages, **options)
    np.testing.assert_equal(Reader().read(path), {str(seed): noise(seed) for seed in range(7)})
    with _Stack(FileIO(path)) as file:
        assert [image.tell() for image in file.pages()] == [0, 1, 2, 0, 1, 2, 0]


def test_a_tiff_whose_last_page_leads_back_to_the_first_ends_there(tmp_path, monkeypatch):
    monkeypatch.setattr("anlle.tasks.sources.images.pages._PAGES_PER_OPENING", 3)
    path = write_stack(tmp_path / "a.tif", map(noise, range(5)))
    with Image.open(path) as image:
        image.seek(4)
        link = image.tag_v2.offset + 2 + 12 * len(image.tag_v2)
    content = bytearray(path.read_bytes())
    assert content[link : link + 4] == bytes(4)
    content[link : link + 4] = content[4:8]
    path.write_bytes(content)
    assert (len((reader := Reader()).read(path)), reader.skipped) == (5, {})


def test_a_tiff_is_one_image_if_it_has_one_page_or_is_taken_as_a_photo(tmp_path):
    assert list(Reader().read(write_stack(tmp_path / "a.tif", [noise(0)]))) == ["a.tif"]
    config = load_config(str(write_stack(tmp_path / "b.tif", map(noise, range(3)))), {})
    assert open_source(config, pages=False).scan(Reader()).ids.tolist() == ["b.tif"]


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_a_truncated_tiff_keeps_its_whole_pages(tmp_path):
    path, reader = write_stack(tmp_path / "a.tif", map(noise, range(20))), Reader()
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4 + 4])
    assert len(reader.read(path)) == 15
    assert list(reader.skipped) == ["15"]


def test_shards_that_many_images_beside_them_hide_are_named(tmp_path):
    write_shard(tmp_path / "train.parquet", 0)
    (reader := Reader()).read(write_folder(tmp_path, numbered(6)))
    assert "not read, such as train.parquet" in reader.scan.warnings[0]


def test_a_keys_mask_is_left_out(tmp_path):
    image, mask = pngs([0, 1])
    members = {"0.cls": b"ash", "0.mask.png": mask, "0.png": image}
    (reader := Reader()).read(write_archive(tmp_path / "a.tar", members))
    assert reader.labels == {"0.png": "ash"}


def test_many_figures_beside_shards_are_a_question(tmp_path):
    for number, image in enumerate(pngs([0, 1])):
        write_archive(tmp_path / f"{number}.tar", {"0.png": image})
    write_folder(tmp_path, pictures(*(f"figures/{number}.png" for number in range(8))))
    with pytest.raises(InputError, match=r"2 tar or Parquet files .* source\.exclude"):
        Reader().read(tmp_path)
    assert list(Reader().read(tmp_path, source__exclude="figures")) == [
        "0.tar/0.png",
        "1.tar/0.png",
    ]
    assert len(Reader().read(tmp_path, source__exclude="*.tar")) == 8
