import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support.data import digits
from support.workspace import computed, flip_a_bit, statuses

IMAGES, LABELS = digits(300)


@pytest.fixture
def source(workspace):
    return workspace.save(IMAGES, LABELS)


def test_a_second_run_computes_nothing(workspace, source):
    first, second = workspace.run(source), workspace.run(source)
    assert set(statuses(first).values()) == {"computed"}
    assert computed(second) == set()
    assert second.metrics == first.metrics


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "first_computed"),
    [
        ({"embedding__dims": [3]}, "eigen"),
        ({"embedding__scale": False}, "project"),
        ({"weights__reg": 0.1}, "weights"),
        ({"neighbors__rule": "knn", "neighbors__k": 9}, "neighbors"),
        ({"neighbors__rule": "paper"}, "distances"),
    ],
)
def test_a_setting_recomputes_only_from_the_stage_that_reads_it(
    workspace, source, change, first_computed
):
    workspace.run(source)
    names = list(statuses(record := workspace.run(source, **change)))
    # The pictures' measures depend on no setting.
    assert computed(record) == set(names[names.index(first_computed) :]) - {"photometry"}


def test_paths_block_sizes_and_workers_are_not_in_the_key(workspace, source):
    workspace.run(source)
    copy = workspace.save(IMAGES, LABELS, name="copy")
    assert computed(workspace.run(copy, compute__block_rows=50, compute__workers=1)) == set()


def test_row_order_and_labels_leave_the_geometry_cached(workspace, source):
    before = workspace.embed(source)
    record = workspace.run(workspace.save(IMAGES[::-1], LABELS % 2))
    assert computed(record) == {"catalog", "evaluate", "suggest", "findings", "map_accuracy"}
    np.testing.assert_array_equal(workspace.open().embedding(), before[::-1])


def test_folds_share_the_samples_and_their_distances(workspace, source):
    record = workspace.run(source, split__kind="folds", split__folds=3)
    names = [stage.name for stage in record.stages]
    assert (names.count("distances"), names.count("eigen")) == (1, 3)
    assert record.metrics["n_scored"] == 300


@pytest.mark.slow
def test_damage_to_any_stage_is_repaired_with_a_warning_that_names_it(workspace, source):
    record = workspace.run(source)
    expected = workspace.open().embedding()
    for number, stage in enumerate(record.stages):
        chunks = (file for file in Path(stage.path).glob("*/c/**/*") if file.is_file())
        chunk = min(chunks, default=Path(stage.path, "zarr.json"))
        flip_a_bit(chunk) if number % 2 else chunk.unlink()
        again = workspace.run(source)
        assert computed(again) == {stage.name}
        assert any(stage.name in warning and str(chunk) in warning for warning in again.warnings)
    np.testing.assert_array_equal(workspace.open().embedding(), expected)


def test_damaged_samples_are_read_again_from_the_source(workspace, source):
    workspace.run(source)
    (chunk,) = workspace.store.glob("segments/*/*/values/c/0/0")
    flip_a_bit(chunk)
    again = workspace.run(source)
    assert computed(again) == {"ingest"}
    assert str(chunk) in again.warnings[0]
    assert computed(workspace.run(source)) == set()


def test_an_interrupted_run_resumes_from_its_finished_blocks(workspace, source):
    def interrupt(label, done, total):
        if label == "weights" and 3 <= done < total:
            raise KeyboardInterrupt

    settings = {"compute__block_rows": 40, "compute__workers": 1}
    with pytest.raises(KeyboardInterrupt):
        workspace.run(source, interrupt, **settings)
    found = statuses(workspace.run(source, **settings))
    assert (found["neighbors"], found["weights"]) == ("cached", "resumed")
    undisturbed = workspace.elsewhere().embed(source, **settings)
    np.testing.assert_array_equal(workspace.open().embedding(), undisturbed)


KILLED_RUN = """
import os, signal, sys
from pathlib import Path
from anlle.configs.loading import load_config
from anlle.tasks.pipeline.loop import run_direct

def die(label, done, total):
    if label == sys.argv[3] and 3 <= done < total:
        os.kill(os.getpid(), signal.SIGKILL)

run_direct(load_config(sys.argv[1], {"compute.block_rows": 40}), Path(sys.argv[2]), die)
"""


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["distances", "weights"])
def test_a_killed_run_resumes_from_its_finished_blocks(workspace, source, stage):
    command = [sys.executable, "-P", "-c", KILLED_RUN, source, workspace.store, stage]
    assert subprocess.run(command).returncode == -signal.SIGKILL
    assert workspace.open().record.state == "interrupted"
    kept = len(list(workspace.store.glob(f"blocks/{stage}/*/*/[0-9]*")))

    record = workspace.run(source, compute__block_rows=40)
    assert statuses(record)[stage] == "resumed"
    assert kept >= 3
    assert not list(workspace.store.glob("blocks/*/*"))
    undisturbed = workspace.elsewhere().embed(source, compute__block_rows=40)
    np.testing.assert_array_equal(workspace.open().embedding(), undisturbed)


def test_the_plan_agrees_with_the_run_and_says_why(workspace, source):
    def plan(*arguments):
        stages = workspace.anlle("plan", source, "--json", *arguments).json["stages"]
        return {stage["name"]: stage for stage in stages}

    assert {stage["status"] for stage in plan().values()} == {"would run"}
    assert not workspace.store.exists()
    workspace.run(source)
    planned = plan("--set", "weights.reg=0.5")
    assert planned["weights"]["reason"] == "weights.reg: unset → 0.5"
    assert planned["matrix"]["reason"] == "follows weights"
    record = workspace.run(source, weights__reg=0.5)
    assert {name for name in planned if planned[name]["status"] != "cached"} == computed(record)
    assert [stage["key"] for stage in planned.values()] == [stage.key for stage in record.stages]

    workspace.save(IMAGES[:-1], LABELS[:-1])
    assert plan()["ingest"]["reason"] == "the source changed"
