"""Where the built-in model's weights come from, and what happens when they do not come."""

import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from anlle.lle_ops.errors import AnlleError
from anlle.tasks.features.builtin import weights
from anlle.tasks.features.builtin.weights import REVISION, weights_file
from support.serving import free_port

CONTENT = bytes(range(256)) * 40
SHA256 = hashlib.sha256(CONTENT).hexdigest()


class Hub(BaseHTTPRequestHandler):
    """Announces `CONTENT`, and sends its server's `body` with its server's `status`."""

    def do_HEAD(self):
        self.server.requests.append((self.path, self.headers["User-Agent"]))
        self.send_response(self.server.status)
        self.send_header("X-Repo-Commit", REVISION)
        self.send_header("ETag", SHA256)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def ask_at(monkeypatch):
    """Sends the hub's client to a port on loopback. The client reads HF_ENDPOINT only on import."""

    def redirect(port):
        template = f"http://127.0.0.1:{port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{port}")
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)

    return redirect


@pytest.fixture(autouse=True)
def hub(ask_at, tmp_path, monkeypatch):
    """A hub with small stand-in weights, for a machine that has none yet."""
    monkeypatch.setattr(weights, "SHA256", SHA256)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    for name in ("ANLLE_DATA_DIR", "ANLLE_CACHE_DIR"):
        (tmp_path / name).mkdir()
        monkeypatch.setenv(name, str(tmp_path / name))
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.status, server.body = [], 200, CONTENT
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        ask_at(server.server_port)
        yield server
        server.shutdown()


def refusal(tmp_path):
    """The error of `weights_file`, which must name both ways out."""
    with pytest.raises(AnlleError) as raised:
        weights_file()
    message = str(raised.value)
    assert str(tmp_path / "ANLLE_CACHE_DIR" / "dinov2-small.safetensors") in message
    assert 'features.model = "pixels"' in message
    assert "\n" not in message
    return message


def test_the_pinned_commit_is_downloaded_once_and_without_telemetry(hub):
    assert weights_file().read_bytes() == CONTENT
    paths, agents = zip(*hub.requests, strict=True)
    assert paths[-1] == f"/facebook/dinov2-small/resolve/{REVISION}/model.safetensors"
    assert not any("torch" in agent for agent in agents)  # Telemetry adds torch's version.
    assert constants.HF_HUB_DISABLE_TELEMETRY
    hub.requests.clear()
    assert weights_file().read_bytes() == CONTENT
    assert hub.requests == []


@pytest.mark.parametrize("folder", ["ANLLE_DATA_DIR", "ANLLE_CACHE_DIR"])
def test_a_copy_is_used_first_but_only_if_it_is_whole(hub, tmp_path, folder):
    (copy := tmp_path / folder / "dinov2-small.safetensors").write_bytes(CONTENT)
    assert weights_file() == copy
    copy.write_bytes(CONTENT[:-1])
    with pytest.raises(AnlleError, match="does not hold the built-in model's weights"):
        weights_file()
    assert hub.requests == []


def test_offline_nothing_is_asked(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "HF_HUB_OFFLINE" in refusal(tmp_path)
    assert hub.requests == []


def test_a_closed_port_is_named(ask_at, tmp_path):
    ask_at(free_port())
    assert "refused" in refusal(tmp_path)


def test_a_silent_server_is_not_waited_for(ask_at, tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "_ANSWER_SECONDS", 0.2)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ask_at(silent.getsockname()[1])
        assert "no answer within 0.2 seconds" in refusal(tmp_path)


@pytest.mark.parametrize("status", [403, 404, 429, 503])
def test_a_refusal_is_not_retried(hub, tmp_path, status):
    hub.status = status
    assert str(status) in refusal(tmp_path)
    assert len(hub.requests) == 1


@pytest.mark.parametrize("body", [CONTENT[:100], CONTENT[::-1]], ids=["cut short", "wrong"])
def test_a_bad_download_is_not_kept_and_the_next_try_recovers(hub, tmp_path, monkeypatch, body):
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # Between the client's own tries.
    hub.body = body
    refusal(tmp_path)
    assert not list((tmp_path / "hub").glob("models--*/blobs/*"))
    hub.body = CONTENT
    assert weights_file().read_bytes() == CONTENT


def test_a_file_that_was_damaged_in_the_cache_is_downloaded_again():
    weights_file().write_bytes(CONTENT[::-1])
    assert weights_file().read_bytes() == CONTENT
