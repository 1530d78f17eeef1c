"""Nothing listens beyond loopback, and nothing leaves the machine."""

import ast
import os
import signal
import sys
from pathlib import Path

import psutil
import pytest

from support.serving import Terminal, free_port

WATCH = Path(__file__).parent / "support" / "watch"
CONFIG = """
name = "album"
source.path = "album"
output.dir = "map"
compute = { scheduler = "processes", workers = 1 }
"""


@pytest.fixture
def watched(tmp_path):
    """A terminal as a user has it: whatever turns telemetry off has to be anlle's own doing."""
    unset = dict.fromkeys(
        [
            "DO_NOT_TRACK",
            "PREFECT_SERVER_ANALYTICS_ENABLED",
            "PREFECT_HOME",
            "ORT_DISABLE_TELEMETRY",
            "CI",
        ]
    )
    path = os.pathsep.join(filter(None, [str(WATCH), os.environ.get("PYTHONPATH")]))
    own = {"PYTHONPATH": path, "ADDRESS_LOG": str(tmp_path / "addresses"), "HOME": str(tmp_path)}
    return Terminal(tmp_path, unset | own)


def addresses(terminal):
    """The processes that used the network, and each event that went beyond loopback."""
    lines = [
        line.split(" ", 2) for line in (terminal.folder / "addresses").read_text().splitlines()
    ]
    events = {(event, ast.literal_eval(host)) for _, event, host in lines}
    beyond = {each for each in events if each[1] not in ("127.0.0.1", "::1", "localhost")}
    return {pid for pid, *_ in lines}, beyond


def test_the_watch_sees_and_stops_a_request(watched):
    # The event alone, with no socket behind it.
    done = watched.run(sys.executable, "-c", "import sys; sys.audit('socket.connect', 0, ('a', 1))")
    assert "PermissionError" in done.stderr
    assert addresses(watched)[1] == {("socket.connect", "a")}


@pytest.mark.server
def test_serving_and_running_stay_on_loopback(watched, album):
    (watched.folder / "album.toml").write_text(CONFIG)
    with watched.serving("album.toml", "--port", str(free_port())) as serve:
        # Prefect's own command is not ours to configure.
        second = Terminal(watched.folder, {**watched.variables, "DO_NOT_TRACK": "1"})
        done = second.run("prefect", "deployment", "run", "anlle-flow/album", "--watch")
        assert done.returncode == 0, done.stdout + serve.output
        sockets = serve.server().net_connections()
        assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {
            "127.0.0.1"
        }
        assert serve.stop(signal.SIGINT) == 0
    assert (watched.folder / "map" / "report.html").exists()
    assert watched.run("anlle", "run", "swiss-roll").returncode == 0

    processes, beyond = addresses(watched)
    assert beyond == set()
    # `anlle serve`, which binds the server's socket, Prefect's command, the run and its worker.
    assert len(processes) >= 4


# ONNX Runtime sends from native code, which the watch cannot see. So its import is stopped unless
# the switch is set by then: this test sends nothing even when it fails.
ENCODING = """
import os, sys
import numpy as np

def guard(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        assert os.environ.get("ORT_DISABLE_TELEMETRY") == "1", "telemetry is on"
        print("telemetry is off")

sys.addaudithook(guard)
from anlle.tasks.features.builtin.encoder import encode
assert not {"onnxruntime", "huggingface_hub"} & set(sys.modules)
encode(np.zeros((1, 224, 224, 3), np.uint8), 1)
assert "torch" not in sys.modules
"""


def test_the_built_in_model_turns_off_the_telemetry_of_onnx_runtime(watched, builtin_model):
    (watched.folder / "dinov2-small.safetensors").symlink_to(builtin_model)
    own = {"ANLLE_DATA_DIR": str(watched.folder), "XDG_CACHE_HOME": None}
    done = Terminal(watched.folder, watched.variables | own).run(sys.executable, "-c", ENCODING)
    assert (done.returncode, done.stdout) == (0, "telemetry is off\n"), done.stderr
    # With telemetry on, it keeps an identifier of the machine under the home folder.
    assert not list(watched.folder.rglob("deviceid*"))
