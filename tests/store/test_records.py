"""Which run is the latest, and whether an unfinished one still lives."""

import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from anlle.store.records import RunRecord, Runs


def recorded(runs, **fields):
    fields = {"name": "a", "state": "finished", "started": datetime.now(UTC), "config": {}} | fields
    runs.write(record := RunRecord(run=runs.new_id(), **fields))
    if record.state == "finished":
        runs.make_latest(record.run)
    return record.run


def age(runs):
    """Let a minute pass."""
    for file in runs.path.iterdir():
        os.utime(file, (file.stat().st_mtime - 60,) * 2)


def test_a_copy_that_skipped_the_pointer_still_gives_the_newest_finished_run(tmp_path):
    runs, copy = Runs(tmp_path / "runs"), Runs(tmp_path / "copy")
    first = recorded(runs)
    age(runs)
    shutil.copytree(runs.path, copy.path)
    second = recorded(runs)
    recorded(runs, state="failed")
    shutil.copytree(runs.path, copy.path, ignore=lambda *_: ["latest"], dirs_exist_ok=True)
    assert copy.pointer.read_text() == first
    assert copy.latest().run == copy.marked() == second
    copy.make_latest(second)
    assert copy.pointer.read_text() == second


def test_a_repeat_makes_an_older_run_the_latest(tmp_path):
    first = recorded(runs := Runs(tmp_path / "runs"))
    recorded(runs, name="b")
    age(runs)
    runs.make_latest(first)
    assert runs.latest().run == first


@pytest.mark.parametrize(
    ("fields", "state"),
    [
        ({}, "interrupted"),
        ({"pid": os.getpid()}, "running"),
        ({"host": "another"}, "running"),
        ({"pid_space": "of a container with this host's name"}, "running"),
        (
            {"pid_space": "before a reboot", "started": datetime(2000, 1, 1, tzinfo=UTC)},
            "interrupted",
        ),
    ],
)
def test_a_process_id_counts_only_where_it_was_given(tmp_path, fields, state):
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
        pass
    run = recorded(runs := Runs(tmp_path / "runs"), state="running", **{"pid": ended.pid} | fields)
    assert runs.read(run).state == state
