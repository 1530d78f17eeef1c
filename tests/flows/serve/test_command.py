"""`anlle serve` in one terminal, Prefect's own command in another."""

import json
import signal
import socket
import sys
from contextlib import ExitStack

import httpx
import pytest

from anlle.configs.loading import load_config
from anlle.flows.serve import command
from anlle.flows.serve.deployments import deployments_for
from anlle.lle_ops.errors import InputError
from anlle.store.store import Store
from anlle.tasks.pipeline.loop import run_direct
from support.album import IMAGES, Album
from support.serving import Terminal, free_port, is_running

MINE = 'preset = "digits"\nsplit = { train = 20, test = 10 }\nembedding.dims = [2, 5]\n'
ALBUM = """
source.path = "album"
embedding.dims = [2]
output.dir = "out"
schedule.cron = "@yearly"
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.toml").write_text(MINE)
    return tmp_path


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


@pytest.mark.server
def test_the_plain_deployment_command_works_in_a_second_terminal(folder):
    first = Terminal(folder, {"PREFECT_HOME": None, "HOME": str(folder)})
    second = Terminal(folder)

    with first.serving("mine.toml", "--port", str(free_port())) as serve:
        assert "<html" in httpx.get(serve.ui_url, follow_redirects=True, trust_env=False).text
        assert "prefect deployment run anlle-flow/mine --watch" in serve.output

        relative = ["-p", "config=mine.toml", "-p", "store=results"]
        done = second.run("prefect", "deployment", "run", "anlle-flow/mine", "--watch", *relative)
        assert done.returncode == 0, done.stdout + serve.output
        serve.wait_for("- Results")

        again = second.run("anlle", "run", "mine.toml", "--store", "results", "--json")
        assert {stage["status"] for stage in json.loads(again.stdout)["stages"]} == {"cached"}
        with serve.api() as api:
            assert api.post("flow_runs/count").json() == 2

        started = serve.descendants()
        assert serve.stop(signal.SIGINT) == 0

    assert started
    assert not any(map(is_running, started))
    assert "Traceback" not in serve.output
    assert (folder / ".anlle-server" / "prefect.db").exists()
    assert not (folder / "prefect.toml").exists()


@pytest.mark.server
def test_a_run_outlives_a_frozen_server_and_keeps_its_alert_for_the_next(folder):
    (folder / "album.toml").write_text(ALBUM)
    album, store = Album(folder / "album"), Store(folder / "anlle-store")
    album.add(range(60))
    run_direct(load_config("album.toml"), store.path)
    album.put("zebra/one.png", IMAGES[300])
    variables = {"PREFECT_HOME": str(folder / "home"), "PREFECT_CLIENT_MAX_RETRIES": "0"}
    sooner = "from anlle.flows.server import local; local._FROZEN_SECONDS = 5"
    command = [sys.executable, "-P", "-c", f"{sooner}; from anlle.cli import main; main()"]
    command += ["serve", "album.toml", "--no-presets", "--port", str(free_port())]

    with ExitStack() as lock:
        lock.enter_context(store.writing())
        with Terminal(folder, variables).start(*command) as serve:
            serve.wait_for("Waiting for another process")
            started = serve.descendants()
            serve.server().suspend()
            lock.close()
            assert serve.wait() == 1

    assert not any(map(is_running, started))
    assert "The Prefect server froze, and was ended" in " ".join(serve.output.split())
    status = json.loads((folder / "out" / "status.json").read_text())
    assert (status["state"], status["n_samples"]) == ("finished", 61)
    assert (folder / "home" / "prefect.db").stat().st_mode & 0o077 == 0
    (outbox,) = store.runs.path.glob("unsent-*")
    unsent = json.loads(outbox.read_text())["unsent"].values()
    assert ("new_class", status["run"]) in [(each["kind"], each["run"]) for each in unsent]


@pytest.mark.server
def test_a_taken_port_is_refused_when_asked_for(folder, taken_port):
    with pytest.raises(InputError, match=f"Port {taken_port} is in use"):
        command.serve([], "store", taken_port, presets=True, keep_runs=1)
    assert not (folder / "prefect.toml").exists()


def test_a_wrong_config_is_refused_before_anything_starts(folder):
    (folder / "mine.toml").write_text(MINE + "neighbors.kk = 3\n")
    with pytest.raises(InputError, match=r"neighbors\.kk"):
        command.serve(["mine.toml"], "store", 0, presets=True, keep_runs=1)
    assert [path.name for path in folder.iterdir()] == ["mine.toml"]


def test_every_preset_is_served_unless_a_config_takes_its_name(folder):
    (folder / "usps.toml").write_text(MINE)
    named = {each.name: each.config for each in deployments_for(["usps.toml", "digits"])}
    assert named["usps"] == str(folder / "usps.toml")
    assert (named["digits"], named["collection"]) == ("digits", "collection")


def test_leaving_the_presets_out_takes_a_config(workspace):
    done = workspace.anlle("serve", "--no-presets")
    assert (done.status, "give at least one CONFIG" in done.err) == (2, True)


def test_two_configs_cannot_share_a_name(folder):
    (folder / "other.toml").write_text('name = "mine"\n' + MINE)
    with pytest.raises(InputError, match="both named 'mine'"):
        deployments_for(["mine.toml", "other.toml"])
