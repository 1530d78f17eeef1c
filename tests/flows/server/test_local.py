"""Looking after a server that we started."""

import signal
import socket
import subprocess
import sys

import httpx
import pytest

from anlle.flows.server import local
from anlle.flows.server.local import Server, local_server
from anlle.lle_ops.errors import AnlleError
from support.serving import eventually


def test_the_log_stays_bounded_while_its_writer_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(local, "_LOG_BYTES", 100)
    path, older = tmp_path / "server.log", tmp_path / "server.log.1"
    echo = [sys.executable, "-uc", "import sys\nfor line in sys.stdin: print(line, end='')"]
    with (
        path.open("a+b") as log,
        subprocess.Popen(echo, stdin=subprocess.PIPE, stdout=log, text=True, bufsize=1) as writer,
    ):
        for letter in "abcde":
            writer.stdin.write(line := letter * 60 + "\n")
            eventually(lambda line=line: path.read_text().endswith(line))
            Server("", "", log, writer).rotate_log()

    assert (set(older.read_text()), path.read_text()) == (set("cd\n"), line)


@pytest.mark.server
def test_a_frozen_server_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(local, "_FROZEN_SECONDS", 0.2)
    with local_server(tmp_path) as server:
        server.process.send_signal(signal.SIGSTOP)
        server.kill_if_frozen()
        assert server.process.returncode == -signal.SIGKILL
        with pytest.raises(AnlleError, match="froze, and was ended"):
            server.require_alive()


@pytest.mark.server
def test_a_server_that_cannot_start_names_its_log(tmp_path):
    (tmp_path / "prefect.db").write_text("not a database")
    with pytest.raises(AnlleError, match=r"did not start.*server\.log"), local_server(tmp_path):
        pass
    assert "not a database" in (tmp_path / "server.log").read_text()


@pytest.mark.server
def test_a_taken_default_port_gives_way_to_a_free_one(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setattr(local, "DEFAULT_PORT", port := taken.getsockname()[1])
        with local_server(tmp_path, None) as server:
            url = httpx.URL(server.url)
    assert url.host == "127.0.0.1"
    assert url.port != port


@pytest.mark.xdist_group("prefect")
def test_the_bulk_of_a_ticks_events_is_kept_for_an_hour(client):
    vacuum = client.request("GET", "/admin/settings").json()["server"]["services"]["db_vacuum"]
    assert "events" in vacuum["enabled"]
    assert vacuum["event_retention_overrides"]["prefect.task-run.Cached"] == "PT1H"
