import threading

import numpy as np
import pytest

from anlle.store.store import Store
from anlle.tasks.maintenance.gc import collect_garbage
from support.album import IMAGES
from support.workspace import computed


def stored_pixels(workspace):
    return b"".join(
        path.read_bytes() for path in workspace.store.glob("segments/*/*/values/c/*/*/*")
    )


@pytest.mark.slow
def test_gc_keeps_the_last_runs_whole_and_purges_removed_pixels(workspace, album):
    secret = album.put("0/secret.png", 255 - IMAGES[0])
    first = workspace.run(album.path)
    other = workspace.run("swiss-roll", source__samples=200)
    album.remove(secret)
    last = workspace.run(album.path)
    expected, before = workspace.open().embedding(), workspace.snapshot()

    foreseen = workspace.anlle("gc", "--keep", 1, "--dry-run", "--json").json
    assert (foreseen["runs"], foreseen["samples"]) == ([first.run], 1)
    assert workspace.snapshot() == before
    assert (255 - IMAGES[0]).tobytes() in stored_pixels(workspace)

    assert workspace.anlle("gc", "--keep", 1, "--json").json == foreseen | {"dry_run": False}
    assert (255 - IMAGES[0]).tobytes() not in stored_pixels(workspace)
    assert IMAGES[0].tobytes() in stored_pixels(workspace)
    assert Store(workspace.store).runs.ids() == [last.run, other.run]
    np.testing.assert_array_equal(workspace.open().embedding(), expected)
    assert computed(workspace.run(album.path)) == set()
    assert workspace.anlle("gc", "--keep", 1, "--json").json["bytes"] == 0


@pytest.mark.slow
def test_retention_bounds_the_store_and_leaves_other_names_alone(workspace, album):
    others = [workspace.run("swiss-roll", source__samples=100).run for _ in range(3)]
    for night in range(10):
        album.add([300 + night])
        last = workspace.run(album.path, retention__keep=2, embedding__dims=[2])
    store = Store(workspace.store)
    assert store.runs.ids()[2:] == others[::-1]
    # And the embedding, the map and the arrivals that the oldest kept run went on from.
    assert len(store.stages()) <= 3 * len(last.stages) + 3
    assert len(store.segment_set("uint8-8x8").segments()) < 5
    assert len(store.segment_set("uint8-8x8").hashes()) == 310


@pytest.mark.slow
def test_a_kept_fit_keeps_the_removed_samples_that_it_leans_on(workspace, album):
    settings = {"update__policy": "place", "retention__keep": 1}
    workspace.run(album.path, **settings)
    album.remove(album.names[0])
    workspace.run(album.path, **settings)
    album.add([300])
    assert workspace.run(album.path, **settings).update.action == "place"


@pytest.mark.slow
def test_gc_waits_for_a_run_and_takes_nothing_from_it(workspace, album):
    workspace.run(album.path)
    album.add(range(300, 310))
    gc = threading.Thread(
        target=collect_garbage, args=(Store(workspace.store), 1), kwargs={"dry_run": False}
    )

    def start_gc(label, done, total):
        if label == "weights" and gc.ident is None:
            gc.start()
            gc.join(0.3)
            assert gc.is_alive()

    record = workspace.run(album.path, start_gc)
    gc.join()
    assert Store(workspace.store).runs.ids() == [record.run]
    assert computed(workspace.run(album.path)) == set()


def test_compacting_finishes_what_a_crash_left(workspace, album):
    segment_set = workspace.open(workspace.run(album.path)).store.segment_set("uint8-8x8")
    (segment,) = segment_set.segments()
    live = segment.hashes[:100]
    copy = segment_set.add(live, segment["values"][:100])
    segment_set.compact(live)
    assert [each.path for each in segment_set.segments()] == [copy.path]
    assert not segment_set.damage()


def test_gc_on_no_store_makes_none(workspace):
    assert workspace.anlle("gc").status == 2
    assert not workspace.store.exists()
