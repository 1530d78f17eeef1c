"""`anlle report -o FOLDER/`: which files it writes, keeps and removes."""

import shutil

import numpy as np
import pytest
from PIL import Image

from support.album import IMAGES, LABELS

pytestmark = pytest.mark.slow


def photograph(number):
    return Image.fromarray(IMAGES[number]).resize((900, 600), Image.Resampling.BICUBIC)


@pytest.fixture
def photos(workspace):
    (folder := workspace.folder / "photos").mkdir()
    for number in range(14):
        photograph(number).save(folder / f"{number}.jpg")
    return folder


def pictures(workspace, source):
    workspace.run(source, embedding__dims=[2], features__model="pixels")
    return written(workspace)


def written(workspace):
    assert workspace.anlle("report", "-o", "site/", "--json").json["path"] == "site/index.html"
    files = (workspace.folder / "site/pictures").glob("??/*")
    return {file: Image.open(file).size for file in files}


@pytest.mark.parametrize("packed", [None, "zip", "gztar"])
def test_photographs_are_large_and_keep_their_proportions(workspace, photos, packed):
    turned = Image.Exif()
    turned[274] = 6
    photograph(20).save(photos / "turned.jpg", exif=turned)
    source = shutil.make_archive(photos, packed, photos) if packed else photos
    assert sorted(pictures(workspace, source).values()) == [(341, 512), *[(512, 341)] * 14]


def test_a_file_that_is_gone_or_replaced_shows_as_it_was_stored(workspace, photos):
    workspace.run(photos, embedding__dims=[2], features__model="pixels")
    (photos / "0.jpg").unlink()
    photograph(30).save(photos / "1.jpg")
    assert sorted(written(workspace).values()) == [(64, 64)] * 2 + [(512, 341)] * 12
    shutil.rmtree(workspace.folder / "site")
    shutil.rmtree(photos)
    assert list(written(workspace).values()) == [(64, 64)] * 14


def test_only_its_own_stale_pictures_are_removed(workspace, photos):
    before = {file: file.stat().st_mtime_ns for file in pictures(workspace, photos)}
    (theirs := next(iter(before)).with_name(f"{'0' * 30}.jpg")).write_bytes(
        (photos / "0.jpg").read_bytes()
    )
    (notes := workspace.folder / "site/notes.txt").write_text("mine")
    with (workspace.folder / "site/.anlle-report").open("a") as ledger:
        ledger.write("\nnotes.txt")
    (photos / "3.jpg").unlink()
    after = set(pictures(workspace, photos)) - {theirs}
    assert (len(after), theirs.exists(), notes.read_text()) == (13, True, "mine")
    assert all(file.stat().st_mtime_ns == before[file] for file in after)


def test_it_writes_over_no_page_and_into_no_source(workspace, photos):
    workspace.run(photos, embedding__dims=[2], features__model="pixels")
    (workspace.folder / "site").mkdir()
    (page := workspace.folder / "site/index.html").write_text("mine")
    for target in ("site/", "photos/report/", "anlle-store/report/", "site/index.html/", "new"):
        assert workspace.anlle("report", "-o", target).status == 2
    assert (page.read_text(), len(list(photos.iterdir()))) == ("mine", 14)


def test_arrays_are_drawn_from_the_store_and_a_table_needs_no_picture(workspace):
    found = pictures(workspace, workspace.save(IMAGES[[*range(20), 0]], LABELS[:21]))
    drawn = {np.asarray(Image.open(file)).tobytes() for file in found}
    assert drawn == {image.tobytes() for image in IMAGES[:20]}
    assert pictures(workspace, workspace.save(IMAGES[:20].reshape(20, -1))) == {}
