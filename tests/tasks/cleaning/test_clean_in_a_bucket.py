"""Deciding and cleaning, with the source and the store in a bucket."""

import pytest

from anlle import open_run
from benchmarks.s3_server import upload
from support.album import Album

pytestmark = [pytest.mark.xdist_group("bucket runs"), pytest.mark.slow]


def test_a_decision_is_applied_and_the_rest_is_copied_byte_for_byte(s3, workspace):
    album = Album(workspace.folder / "album")
    gone, *kept = album.add(range(40))
    source, store = f"{s3.new_bucket()}/album", f"{s3.new_bucket()}/store"
    upload(album.path, source)
    (table := workspace.folder / "fixes.csv").write_text(f"id,exclude\n{gone},true\n")
    run = "run", source, "--direct", "--set", "stages.targets=findings"

    for command in (run, ("correct", table), run, ("clean", "-o", "clean")):
        finished = workspace.anlle(*command, "--store", store)
        assert finished.status == 0, finished.err

    assert sorted(open_run(store).ids.tolist()) == sorted(kept)
    written = [file.read_bytes() for file in (workspace.folder / "clean").rglob("*.png")]
    assert sorted(written) == sorted((album.path / name).read_bytes() for name in kept)
