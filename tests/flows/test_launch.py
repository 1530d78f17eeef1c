"""`anlle run` and the flow with no Prefect server, or with one that is lost."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from anlle.flows.server.address_file import AddressFile
from anlle.store.store import Store
from support.album import IMAGES, Album
from support.gateway import Gateway
from support.serving import PATIENCE_SECONDS, Terminal


def test_with_no_server_a_run_starts_none_despite_a_stale_address(workspace):
    AddressFile(workspace.folder).point_to("http://127.0.0.1:0/api")
    terminal = Terminal(workspace.folder, {"PYTHONPROFILEIMPORTTIME": "1"})

    done = terminal.run("anlle", "run", "swiss-roll", "--set", "source.samples=300", "--json")

    assert done.returncode == 0
    assert json.loads(done.stdout)["n_samples"] == 300
    imported = [line.rpartition("|")[2].strip() for line in done.stderr.splitlines()]
    assert ("prefect.settings" in imported, "prefect.flow_engine" in imported) == (True, False)
    assert all(line.startswith("import time:") for line in done.stderr.splitlines())


@pytest.mark.server
def test_with_no_server_the_flow_tells_prefects_open_one_nothing(tmp_path):
    script = """
from prefect import flow, get_client
from anlle.flows.flow import anlle_flow

@flow
def parent():
    renamed = anlle_flow.with_options(name="renamed")
    return renamed("swiss-roll", {"source.samples": 200}).state

print(anlle_flow("swiss-roll", {"source.samples": 200}, store="results").state, parent())
with get_client(sync_client=True) as open_to_all:
    print(*[each.name for each in open_to_all.read_flows()], len(open_to_all.read_artifacts()))
    print(len(open_to_all.read_task_runs()))
"""
    variables = {
        "PREFECT_HOME": str(tmp_path / "home"),
        "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
        "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": str(PATIENCE_SECONDS),
    }
    done = Terminal(tmp_path, variables).run(sys.executable, "-P", "-c", script)

    assert done.stdout.split() == ["finished", "finished", "parent", "0", "0"], done.stderr
    assert Store(tmp_path / "results").runs.latest().n_samples == 200


@pytest.mark.xdist_group("prefect")
def test_a_run_that_loses_its_server_keeps_its_work_and_shows_its_alert(
    workspace, prefect_url, monkeypatch
):
    monkeypatch.setenv("PREFECT_CLIENT_MAX_RETRIES", "0")  # Retries only add sleep.
    album, gateway = Album(workspace.folder / "album"), Gateway(prefect_url)
    terminal = Terminal(workspace.folder, {"PREFECT_API_URL": gateway.url})
    gateway.relay()
    album.add(range(60))
    workspace.run(album.path)
    album.put("zebra/one.png", IMAGES[300])
    store = Store(workspace.store)
    with closing(gateway), ExitStack() as lock:
        lock.enter_context(store.writing())
        with terminal.start("anlle", "run", str(album.path), "--store", str(store.path)) as run:
            run.wait_for("Waiting for another process")
            gateway.close()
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


def test_a_setting_that_prefect_refuses_is_wrong_input(tmp_path):
    (tmp_path / "prefect.toml").write_text('[logging]\nlevel = "LOUD"\n')

    done = Terminal(tmp_path).run("anlle", "serve")

    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert "Prefect refuses its setting `level`" in done.stderr
