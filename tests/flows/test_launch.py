"""`anlle run` with no Prefect server of the user's."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from anlle.flows.server.address_file import AddressFile
from anlle.store.store import Store
from support.album import IMAGES, Album
from support.serving import Terminal, eventually, is_running
from support.workspace import Workspace


@pytest.fixture
def scratch(tmp_path):
    """Where the temporary server keeps its database."""
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.fixture
def terminal(tmp_path, scratch):
    return Terminal(tmp_path, {"TMPDIR": str(scratch)})


@pytest.mark.server
def test_a_run_is_quiet_and_tidy_despite_a_stale_address(terminal, scratch):
    AddressFile(terminal.folder).point_to("http://127.0.0.1:0/api")

    done = terminal.run("anlle", "run", "swiss-roll", "--set", "source.samples=300", "--json")

    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)["n_samples"] == 300
    assert not list(scratch.glob("anlle-server-*"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=lambda stop: stop.name)
@pytest.mark.server
def test_an_interrupted_run_leaves_nothing_behind(terminal, scratch, stop):
    with terminal.start("anlle", "run", "digits") as run:
        eventually(lambda: list(scratch.glob("anlle-server-*/prefect.db")))
        started = run.descendants()

        assert run.stop(stop) != 0

    assert started
    eventually(lambda: not any(map(is_running, started)))
    assert "Traceback" not in run.output
    assert not list(scratch.glob("anlle-server-*"))


@pytest.mark.server
def test_a_run_that_loses_its_server_keeps_its_work_and_shows_its_alert(terminal, monkeypatch):
    monkeypatch.setenv("PREFECT_CLIENT_MAX_RETRIES", "0")  # Retries only add sleep.
    workspace, album = Workspace(terminal.folder), Album(terminal.folder / "album")
    album.add(range(60))
    workspace.run(album.path)
    album.put("zebra/one.png", IMAGES[300])
    store = Store(workspace.store)
    with ExitStack() as lock:
        lock.enter_context(store.writing())
        with terminal.start("anlle", "run", str(album.path), "--store", str(store.path)) as run:
            run.wait_for("Waiting for another process")
            run.server().kill()
            lock.close()

            assert run.wait() == 0

    record = store.runs.latest()
    assert (record.state, record.n_samples) == ("finished", 61)
    unwrapped = " ".join(run.output.split())
    assert "stopped answering" in unwrapped
    assert "The run is finished and stored" in unwrapped
    assert f"Alert (new_class): {record.alerts[0].message}" in unwrapped
    assert "Traceback" not in run.output


def test_telemetry_is_off_before_prefect_is_imported():
    names = ("DO_NOT_TRACK", "PREFECT_SERVER_ANALYTICS_ENABLED")
    script = (
        f"import os, sys, anlle.flows; print(*map(os.getenv, {names}), 'prefect' in sys.modules)"
    )
    unset = {name: value for name, value in os.environ.items() if name not in names}

    printed = subprocess.check_output([sys.executable, "-P", "-c", script], env=unset, text=True)

    assert printed.split() == ["1", "false", "False"]
