import json
import shutil
import threading

import numpy as np
import pytest
import zarr

from anlle import open_run
from anlle.lle_ops.errors import InputError
from anlle.store.store import Store
from support.data import swiss_roll
from support.workspace import computed

ROLL = swiss_roll(200)[0]


@pytest.mark.slow
def test_a_newer_format_is_refused(workspace):
    workspace.run(ROLL)
    marker = workspace.store / "zarr.json"
    marker.write_text(json.dumps({"attributes": {"anlle_format": 2}}))
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        workspace.open()


def test_a_folder_of_other_things_is_not_taken_for_a_store(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="not an anlle store"):
        Store(tmp_path)


def test_a_second_writer_waits_for_the_first(workspace):
    order, entered = [], threading.Event()

    def second():
        with Store(workspace.store).writing():
            order.append("second")
            entered.set()

    with Store(workspace.store).writing():
        thread = threading.Thread(target=second)
        thread.start()
        entered.wait(0.3)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]


def test_a_moved_store_opens_and_is_still_a_cache(workspace):
    expected, other = workspace.embed(ROLL), workspace.elsewhere()
    other.folder.mkdir()
    shutil.move(workspace.store, other.store)
    np.testing.assert_array_equal(open_run(other.store).embedding(), expected)
    assert computed(other.run(ROLL)) == set()


def test_every_stage_is_reached_from_the_root_with_plain_zarr(workspace):
    record = workspace.run(ROLL)
    root = zarr.open(workspace.store, mode="r")
    for stage in record.stages:
        assert root["stages"][stage.name][stage.key].attrs["stage"] == stage.name


@pytest.mark.slow
def test_a_failed_run_is_recorded_but_does_not_become_the_latest(workspace):
    good = workspace.run(ROLL)

    def fail(label, done, total):
        if label == "eigen":
            raise RuntimeError("out of luck")

    with pytest.raises(RuntimeError):
        workspace.run(ROLL, fail, weights__reg=0.1, stages__targets=["embedding"])
    failed, _ = Store(workspace.store).runs
    assert (failed.state, failed.error, failed.stages[-1].name) == (
        "failed",
        "out of luck",
        "matrix",
    )
    assert workspace.open().record.run == good.run
