"""Zip and tar archives are read in place, as the folder that they were made of."""

import gzip
import struct
import tarfile
import zipfile
import zlib

import numpy as np
import pytest

from anlle.configs import schema
from anlle.lle_ops.blocks.runner import Budget
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.datasets.named import orl
from support.images import Reader, encoded, noise, numbered, pictures, write_archive, write_folder

KINDS = ["a.zip", "a.tar", "a.tar.gz", "a.tgz", "a.tar.bz2", "a.tar.xz"]


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("memory", [1, 10**9])
def test_an_archive_reads_like_its_folder(tmp_path, name, memory):
    files = pictures("dogs/10.png", "dogs/2.png", "cats/é 猫.png", "cats/1.png", "new.png")
    files |= {"README": b"text", "__MACOSX/cats/._1.png": b"fork", "cats/empty.png": b""}
    packed, plain = Reader(Budget(memory)), Reader()
    samples = packed.read(write_archive(tmp_path / name, files))
    np.testing.assert_equal(samples, plain.read(write_folder(tmp_path / "plain", files)))
    assert list(packed.labels.items()) == list(plain.labels.items())
    assert packed.skipped == plain.skipped == {"cats/empty.png": "the file is empty"}


@pytest.mark.parametrize(
    ("name", "id_", "label"),
    [
        ("photos/cats/1.png", "photos/cats/1.png", "cats"),
        ("photos/1.png", "photos/1.png", ""),
        ("./photos/cats/1.png", "photos/cats/1.png", "cats"),
        ("/photos/cats/1.png", "photos/cats/1.png", "cats"),
        ("photos\\cats\\1.png", "photos/cats/1.png", "cats"),
    ],
)
def test_the_folder_that_was_packed_is_no_label(tmp_path, name, id_, label):
    reader = Reader()
    reader.read(write_archive(tmp_path / "a.zip", pictures(name, "__MACOSX/photos/._1.png")))
    assert reader.labels == {id_: label}


def test_zip_names_are_utf8_even_without_the_flag(tmp_path):
    path = write_archive(tmp_path / "a.zip", pictures("AAAAAA.png", "BBBB.png"))
    renamed = path.read_bytes().replace(b"AAAAAA.", "é 猫.".encode()).replace(b"BBBB.", b"caf\x82.")
    path.write_bytes(renamed)
    assert list(Reader().read(path)) == [r"caf\x82.png", "é 猫.png"]


@pytest.mark.parametrize(("named", "id_"), [(b"_/1.png", "猫/1.png"), (b"old.png", "_/1.png")])
def test_a_zip_name_is_that_of_its_unicode_path_field_unless_stale(tmp_path, named, id_):
    field = struct.pack("<BL", 1, zlib.crc32(named)) + "猫/1.png".encode()
    member = zipfile.ZipInfo("_/1.png")
    member.extra = struct.pack("<HHBHH", 0xCAFE, 1, 0, 0x7075, len(field)) + field
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr(member, encoded(noise(0)))
    assert list(Reader().read(path)) == [id_]


def test_a_compressed_tar_is_read_in_one_pass(tmp_path, monkeypatch):
    files = {f"{seed}.png": encoded(noise(seed, (100, 100))) for seed in range(20, 0, -1)}
    path, rewinds = write_archive(tmp_path / "a.tgz", files), []
    rewind = gzip._GzipReader._rewind
    monkeypatch.setattr(gzip._GzipReader, "_rewind", lambda self: rewinds.append(rewind(self)))
    assert len(Reader().read(path)) == 20
    assert not rewinds


@pytest.mark.parametrize("name", ["a.zip", "a.tgz"])
def test_a_repacked_archive_decodes_only_what_is_new(tmp_path, name):
    reader, files = Reader(), numbered(5)
    reader.read(write_archive(tmp_path / name, files))
    files |= {"0.png": encoded(noise(50)), "new.png": encoded(noise(51))}
    path = write_archive(tmp_path / name, files)
    np.testing.assert_equal(reader.read(path), Reader().read(path))
    assert reader.decoded == 2


@pytest.mark.parametrize("name", ["a.zip", "a.tgz"])
@pytest.mark.parametrize(
    ("member", "size", "message"),
    [("../out.png", 100, "points outside"), ("zeros.png", 10**7, "more than 500 times")],
)
def test_escapes_and_bombs_are_refused_and_nothing_is_written(
    workspace, name, member, size, message
):
    (inner := workspace.folder / "inner").mkdir()
    path = write_archive(inner / name, numbered(5) | {member: bytes(size)})
    with pytest.raises(InputError, match=message):
        workspace.run(path)
    assert set(workspace.folder.rglob("*")) == {inner, path}


@pytest.mark.parametrize("name", KINDS)
def test_half_an_archive_is_an_error(tmp_path, name):
    path = write_archive(tmp_path / name, numbered(40))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="damaged or cut short"):
        Reader().read(path)


def test_a_damaged_tar_header_does_not_hide_the_files_behind_it(tmp_path):
    path = write_archive(tmp_path / "a.tar", numbered(9))
    path.write_bytes(path.read_bytes().replace(b"5.png", b"X.png"))
    with pytest.raises(InputError, match="breaks off"):
        Reader().read(path)


def test_a_damaged_zip_member_is_skipped_until_the_archive_is_sound(tmp_path):
    path, reader = write_archive(tmp_path / "a.zip", numbered(9)), Reader()
    sound = path.read_bytes()
    path.write_bytes(sound[:60] + bytes(10) + sound[70:])
    assert len(reader.read(path)) == 8
    assert "cannot be unpacked" in reader.skipped["0.png"]
    path.write_bytes(sound)
    assert len(reader.read(path)) == 9


def test_links_in_a_tar_are_reported_and_not_followed(tmp_path):
    path, reader = write_archive(tmp_path / "a.tar", numbered(9)), Reader()
    link = tarfile.TarInfo("link.png")
    link.type, link.linkname = tarfile.SYMTYPE, str(write_folder(tmp_path, numbered(1)) / "0.png")
    with tarfile.open(path, "a") as archive:
        archive.addfile(link)
    assert len(reader.read(path)) == 9
    assert list(reader.skipped) == ["link.png"]


def test_of_two_members_with_one_name_the_later_counts(tmp_path):
    path, reader = write_archive(tmp_path / "a.zip", numbered(3)), Reader()
    with zipfile.ZipFile(path, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("0.png", encoded(noise(50)))
    assert np.array_equal(reader.read(path)["0.png"], noise(50))
    assert list(reader.skipped) == ["0.png"]


def test_the_orl_archive_gives_the_named_data_set(real_data):
    reader, expected = Reader(), orl(schema.Source(dataset="orl"))
    samples = reader.read(real_data / "att_faces.zip")
    assert list(samples) == expected.ids.tolist()
    assert list(reader.labels.values()) == expected.labels.tolist()
    assert np.array_equal(list(samples.values()), expected.samples)
