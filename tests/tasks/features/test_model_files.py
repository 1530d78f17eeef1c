"""Finding a model in a folder or on the hub, and refusing one that cannot be used."""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from anlle.lle_ops.errors import AnlleError, InputError
from anlle.tasks.features.vectors import feature_settings, features_of
from support.models import (
    MODEL,
    NOISE,
    TINY_VISION,
    config_of,
    edit_config,
    vectors,
)

# One worker imports torch.
pytestmark = pytest.mark.xdist_group("models")


def settings_elsewhere(model, **environment):
    """`feature_settings` in a new process, where the hub's client reads its environment anew."""
    script = f"""
import json, sys
from anlle.configs.loading import load_config
from anlle.lle_ops.errors import AnlleError
from anlle.tasks.features.vectors import feature_settings
try:
    answer = feature_settings(load_config("digits", {{"features.model": {model!r}}}), (8, 8))
except AnlleError as error:
    answer = f"{{type(error).__name__}}: {{error}}"
assert not {{"torch", "transformers"}} & set(sys.modules)
print(json.dumps(answer))
"""
    command = [sys.executable, "-P", "-c", script]
    return json.loads(subprocess.check_output(command, env=os.environ | environment))


@pytest.fixture
def empty_hub(transformers):
    """The address of a hub that has no models, and the requests that it got."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.headers)
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match="`models` extra"):
        feature_settings(config_of(MODEL), (8, 8))


def test_a_cached_model_is_identified_without_torch_or_a_request(empty_hub):
    address, requests = empty_hub
    settings = feature_settings(config_of(MODEL), (8, 8))
    assert len(settings["revision"]) == 40
    assert settings_elsewhere(MODEL, HF_ENDPOINT=address) == settings
    assert not requests


def test_a_wrong_name_and_no_network_are_told_apart(empty_hub, tmp_path):
    address, requests = empty_hub
    hub = {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    answer = settings_elsewhere("no/model", **hub, DO_NOT_TRACK="0")
    assert answer.startswith("InputError: features.model: 'no/model' is neither a folder")
    # With telemetry on, the client reports the version of torch.
    assert "torch" not in requests[0]["User-Agent"]
    answer = settings_elsewhere(MODEL, **hub, HF_HUB_OFFLINE="1")
    assert answer.startswith("AnlleError")
    assert "Run once with a network" in answer
    with pytest.raises(InputError, match="neither a folder"):
        feature_settings(config_of("./no/such/folder"), (8, 8))


def test_a_folder_is_known_by_its_content(transformers, tiny, save, tmp_path):
    settings = feature_settings(config_of(tiny), (8, 8))
    copy = shutil.copytree(tiny, tmp_path / "copy")
    (copy / "README.md").write_text("Notes")
    assert feature_settings(config_of(copy), (8, 8)) == settings

    save(transformers.ViTModel(transformers.ViTConfig(**TINY_VISION)))
    assert feature_settings(config_of(tiny), (8, 8)) != settings
    with pytest.raises(InputError, match="no longer"):
        features_of(NOISE, config_of(tiny), settings)
    assert features_of(NOISE, config_of(copy), settings).shape == (60, 16)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"num_hidden_layers": 2}, "do not match its config.json"),
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}, "without custom code"),
    ],
)
def test_an_unsuitable_model_is_refused(tiny, changes, message):
    (tiny / "own.py").write_text(f"open({str(tiny / 'ran')!r}, 'w')")
    edit_config(tiny, **changes)
    with pytest.raises(InputError, match=message):
        vectors(NOISE, tiny)
    assert not (tiny / "ran").exists()


@pytest.mark.parametrize("sharded", [False, True])
def test_offline_the_weights_are_said_not_to_be_downloaded(tiny, tmp_path, monkeypatch, sharded):
    repository, commit = tmp_path / "hub" / "models--some--model", "a" * 40
    snapshot = shutil.copytree(tiny, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    shards = {name: f"model-0000{name}-of-00002.safetensors" for name in "12"}
    (snapshot / "model.safetensors").rename((snapshot if sharded else tmp_path) / shards["1"])
    if sharded:
        (snapshot / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(repository.parent))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(AnlleError, match="weights of 'some/model' are not downloaded"):
        vectors(NOISE, "some/model")


def test_a_text_model_is_refused_before_its_weights_are_needed(transformers, tmp_path):
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="bert model, which takes no images"):
        vectors(NOISE, tmp_path)


def test_only_whole_safetensors_are_read(tiny):
    weights = tiny / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(InputError, match="cannot be used"):
        vectors(NOISE, tiny)
    weights.rename(tiny / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"no model\.safetensors"):
        vectors(NOISE, tiny)
