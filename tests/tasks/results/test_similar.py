import subprocess
import sys
import tarfile
import tracemalloc

import numpy as np
import pytest
from compatibility import release
from PIL import Image

from anlle.tasks.results.similar import distances_to
from support.album import IMAGES, LABELS, Album
from support.images import encoded, write_archive

FIRST = f"{LABELS[0]}/0.png"


@pytest.fixture
def few(tmp_path):
    album = Album(tmp_path / "few")
    album.add(range(60))
    album.put("copies/twin.png", IMAGES[0])
    (album.path / "empty.png").touch()
    return album


def similar(workspace, *arguments):
    return workspace.anlle("similar", *arguments, "--json").json


def distances(found):
    return {row["id"]: row["distance"] for row in found["similar"]}


def expected(run, origin, but=None):
    lengths = np.linalg.norm(run.features().astype(float) - origin, axis=1)
    return pytest.approx({id_: d for id_, d in zip(run.ids, lengths, strict=True) if id_ != but})


def test_an_id_gets_every_other_input_nearest_first_and_nothing_is_stored(workspace, few):
    run = workspace.open(workspace.run(few.path, split__kind="folds", split__folds=2))
    before, found = workspace.snapshot(), similar(workspace, FIRST, "-k", 10**30)
    assert "held_out" in run.roles
    assert distances(found) == expected(run, IMAGES[0].ravel(), but=FIRST)
    assert list(distances(found).values()) == sorted(distances(found).values())
    twin = {"id": "copies/twin.png", "label": "copies", "distance": 0}
    assert found["similar"][0] == twin | {"path": str(few.path / twin["id"])}
    assert similar(workspace, FIRST)["similar"] == found["similar"][:10]
    assert similar(workspace, twin["id"], "-k", 1)["similar"][0]["id"] == FIRST
    text = workspace.anlle("similar", FIRST, "-k", 1).out
    assert text.split() == [*twin, "path", twin["id"], "copies", "0", str(few.path / twin["id"])]
    assert workspace.snapshot() == before


def test_a_file_of_the_collection_is_that_sample_by_whatever_path(workspace, few):
    outside = Album(workspace.folder / "outside")
    (few.path / "linked.png").symlink_to(outside.path / outside.put("a.png", IMAGES[70]))
    (workspace.folder / "shortcut").symlink_to(few.path)
    (workspace.folder / "link.png").symlink_to(few.path / FIRST)
    workspace.run(few.path)
    by_id = similar(workspace, FIRST)
    for path in (few.path / FIRST, f"outside/../few/{FIRST}", f"shortcut/{FIRST}", "link.png"):
        assert similar(workspace, path) == by_id | {"query": str(path)}
    assert similar(workspace, "shortcut/linked.png")["id"] == "linked.png"


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_new_image_is_read_and_measured_as_embed_does(workspace, few, metric):
    run = workspace.open(workspace.run(few.path, features__metric=metric))
    large_colour = np.stack([IMAGES[99].repeat(4, 0).repeat(4, 1)] * 3, axis=-1)
    for path in (few.path / "arrived.png", workspace.folder / "new.png"):
        Image.fromarray(large_colour).save(path)
        found, placed = similar(workspace, path, "-k", 3), run.embed(path)
        assert found["id"] is None
        assert list(distances(found)) == placed.nearest[0].tolist()
        np.testing.assert_allclose(list(distances(found).values()), placed.distances[0], rtol=1e-5)
    Image.fromarray(IMAGES[0]).save(path)
    assert distances(similar(workspace, path, "-k", 2)) == {FIRST: 0, "copies/twin.png": 0}


def test_inputs_that_the_split_leaves_unused_are_searched_too(workspace):
    source = workspace.save(IMAGES[:100], LABELS[:100])
    workspace.run(source, split__kind="per_class", split__train=3, split__test=1)
    assert len(workspace.open().ids) < 100
    assert len(similar(workspace, 99, "-k", 100)["similar"]) == 99


def test_the_path_of_an_image_in_an_archive_is_the_archive(workspace):
    files = {f"{i}.png": encoded(IMAGES[i]) for i in range(30)}
    workspace.run(archive := write_archive(workspace.folder / "a.zip", files))
    assert {row["path"] for row in similar(workspace, "3.png")["similar"]} == {str(archive)}


def test_a_run_of_the_first_release_is_searched(workspace):
    with tarfile.open(release.HERE / "format-1.tar.xz") as archive:
        archive.extractall(workspace.store, filter="data")
    Image.fromarray(new := 255 - release.IMAGES[0]).save(workspace.folder / "new.png")
    run = workspace.open()
    found = similar(workspace, "new.png", "-k", 99)
    assert distances(found) == expected(run, new.ravel())
    # Its last two samples were placed in an earlier fit.
    found = similar(workspace, 41, "-k", 99, "--run", "grown")
    lengths = np.linalg.norm(release.ROWS.astype(float) - release.ROWS[41], axis=1)
    assert distances(found) == pytest.approx({str(i): lengths[i] for i in range(41)})


def test_bad_queries_are_told_apart(workspace, few):
    workspace.run(few.path)
    (workspace.folder / "broken.png").write_bytes(b"no picture")
    np.save(workspace.folder / "rows.npy", IMAGES[:3])
    for arguments, message in [
        ([FIRST[:-1]], f"Unknown id '{FIRST[:-1]}'. Did you mean '{FIRST}'"),
        (["gone/away.jpg"], "no such file"),
        (["x" * 5000], "Unknown id"),
        (["~nobody-at-all"], "Unknown id"),
        ([""], "Unknown id"),
        (["empty.png"], "skipped empty.png: the file is empty"),
        ([few.path / "empty.png"], "the file is empty"),
        (["broken.png"], "broken.png"),
        ([few.path], "is a folder"),
        (["rows.npy"], "is no image file"),
        ([FIRST, "-k", 0], "Invalid value for '-k'"),
        ([FIRST, "-k", -1], "Invalid value for '-k'"),
    ]:
        done = workspace.anlle("similar", *arguments, "--json")
        assert (done.status, done.out) == (2, ""), done.err
        assert message in done.err


def test_a_stack_of_pages_is_no_query(workspace):
    first, *others = map(Image.fromarray, IMAGES[:30])
    first.save(path := workspace.folder / "stack.tif", save_all=True, append_images=others)
    workspace.run(path)
    assert "holds 30 images" in workspace.anlle("similar", path).err


def test_an_id_loads_no_compiler(workspace, few):
    workspace.run(few.path)
    command = [sys.executable, "-P", "-X", "importtime", "-m", "anlle", "similar", FIRST]
    done = subprocess.run(command, cwd=workspace.folder, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"numba", "scipy", "pandas", "PIL"}


def test_distances_take_far_less_memory_than_the_points():
    points = np.broadcast_to(np.ones(1000, np.uint8), (50_000, 1000))
    tracemalloc.start()
    found = distances_to(points, np.full(1000, 3, np.uint8))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(found, 2 * 1000**0.5)
    assert peak < points.size / 2
