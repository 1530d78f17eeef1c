"""`features.model`, with a real pretrained model and with tiny ones of other architectures."""

import json
import os
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import ANY

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

from anlle.configs.loading import load_config
from anlle.lle_ops.errors import AnlleError, InputError
from anlle.tasks.features.model_files import ModelFiles
from anlle.tasks.features.vectors import feature_settings, features_of
from support.workspace import computed, flip_a_bit, statuses

# One worker imports torch.
pytestmark = pytest.mark.xdist_group("models")

MODEL = "facebook/dinov2-small"
TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
TINY_VISION = TINY | {"intermediate_size": 16, "image_size": 32, "patch_size": 8}
NOISE = np.random.default_rng(0).integers(0, 256, (60, 12, 12, 3), dtype=np.uint8)


@pytest.fixture
def save(transformers, tmp_path):
    def save(network):
        network.save_pretrained(folder := tmp_path / "model")
        transformers.ViTImageProcessorPil(size={"height": 32, "width": 32}).save_pretrained(folder)
        return folder

    return save


@pytest.fixture
def tiny(transformers, save):
    transformers.set_seed(0)  # Or its weights would depend on which tests ran before.
    return save(transformers.ViTModel(transformers.ViTConfig(**TINY_VISION)))


@pytest.fixture
def passed(transformers, monkeypatch):
    """Every image that goes through a model."""
    from anlle.tasks.features.vision import Encoder

    images, encode = [], Encoder.encode

    def record(self, samples, threads):
        images.extend(sample.tobytes() for sample in samples)
        return encode(self, samples, threads)

    monkeypatch.setattr(Encoder, "encode", record)
    return images


def config_of(model):
    return load_config("digits", {"features.model": model and str(model)})


def vectors(samples, model):
    config = config_of(model)
    return features_of(samples, config, feature_settings(config))


def stored_vectors(workspace, record):
    run = workspace.open(record)
    stage = run.stage("features")
    return run.store.segment_set(stage.attrs["family"]).rows(stage["hashes"])[:]


def photographs(n):
    """Pieces of scikit-learn's two photographs, alternately, from dark to bright."""
    random, scenes = np.random.default_rng(0), load_sample_images().images
    corners = random.integers(100, 200, (n, 2))
    pieces = [scenes[i % 2][y : y + 224, x : x + 224] for i, (y, x) in enumerate(corners)]
    return (pieces * np.linspace(0.2, 1, n)[:, None, None, None]).astype(np.uint8)


def settings_elsewhere(model, **environment):
    """`feature_settings` in a new process, where the hub's client reads its environment anew."""
    script = f"""
import json, sys
from anlle.configs.loading import load_config
from anlle.lle_ops.errors import AnlleError
from anlle.tasks.features.vectors import feature_settings
try:
    answer = feature_settings(load_config("digits", {{"features.model": {model!r}}}))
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


def test_pixels_are_flattened_and_not_stored_twice(workspace):
    np.testing.assert_array_equal(vectors(NOISE, None), NOISE.reshape(60, -1))
    run = workspace.open(workspace.run(NOISE))
    assert run.stage("features").attrs["family"] == run.stage("ingest").attrs["family"]
    assert run.stage("features").attrs["n_features"] == 12 * 12 * 3
    assert len(list(workspace.store.glob("segments/*/"))) == 1


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match="`models` extra"):
        feature_settings(config_of(MODEL))


@pytest.mark.parametrize("shape", [(30,), (3, 12, 12)])
def test_what_is_no_image_is_refused_before_the_model_is_looked_for(tmp_path, shape):
    with pytest.raises(InputError, match="needs images"):
        feature_settings(config_of(tmp_path / "absent"), shape)


def test_each_image_passes_through_the_model_once_as_a_collection_grows(workspace, passed):
    images, labels = photographs(18), np.arange(18) % 2

    def run(rows):
        data = workspace.save(images[rows], labels[rows])
        return workspace.run(data, features__model=MODEL, embedding__dims=2)

    assert statuses(run(slice(14)))["features"] == "computed"
    assert len(passed) == 14
    grown = run(slice(18))
    assert statuses(grown)["features"] == "updated"
    assert grown.metrics["baselines"]["raw"] == 1
    assert stored_vectors(workspace, grown).shape == (18, 384)
    assert "features" not in computed(run(slice(None, None, -1)))
    run(slice(2, 18))
    assert sorted(passed) == sorted(image.tobytes() for image in images)


def test_vectors_are_those_of_the_models_own_recipe(transformers):
    images = photographs(2)
    ours = vectors(images, MODEL)
    local = {"local_files_only": True}
    processor = transformers.AutoImageProcessor.from_pretrained(MODEL, backend="pil", **local)
    inputs = processor(images=list(map(Image.fromarray, images)), return_tensors="pt")
    theirs = transformers.AutoModel.from_pretrained(MODEL, **local)(**inputs).pooler_output
    np.testing.assert_allclose(ours, theirs.detach(), atol=1e-4)
    np.testing.assert_allclose(vectors(images[1:], MODEL), ours[1:], atol=1e-4)


def test_a_cached_model_is_identified_without_torch_or_a_request(empty_hub):
    address, requests = empty_hub
    settings = feature_settings(config_of(MODEL))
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
        feature_settings(config_of("./no/such/folder"))


def test_a_folder_is_known_by_its_content(transformers, tiny, save, tmp_path):
    settings = feature_settings(config_of(tiny))
    copy = shutil.copytree(tiny, tmp_path / "copy")
    (copy / "README.md").write_text("Notes")
    assert feature_settings(config_of(copy)) == settings

    save(transformers.ViTModel(transformers.ViTConfig(**TINY_VISION)))
    assert feature_settings(config_of(tiny)) != settings
    with pytest.raises(InputError, match="no longer"):
        features_of(NOISE, config_of(tiny), settings)
    assert features_of(NOISE, config_of(copy), settings).shape == (60, 16)


def test_an_interrupted_run_resumes_and_damage_is_mended(workspace, tiny, passed, monkeypatch):
    monkeypatch.setattr("anlle.tasks.stages.features._SEGMENT_SECONDS", 0)
    monkeypatch.setattr("anlle.tasks.stages.features._MODEL_BATCH", 16)

    def interrupt(label, done, total):
        if label == "features" and done >= 32:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        workspace.run(NOISE, interrupt, features__model=str(tiny), compute__workers=1)
    assert len(passed) == 32
    whole = stored_vectors(
        workspace, workspace.run(NOISE, features__model=str(tiny), compute__workers=1)
    )
    assert len(passed) == len(set(passed)) == 60

    flip_a_bit(next(workspace.store.glob("segments/model-*/*/values/c/0/0")))
    mended = stored_vectors(workspace, workspace.run(NOISE, features__model=str(tiny)))
    assert 60 < len(passed) <= 60 + 16
    np.testing.assert_allclose(mended, whole, atol=1e-5)


def test_the_same_picture_gives_the_same_vector_in_any_dtype_and_layout(tiny):
    grey = NOISE[:4, :, :7, 0]
    expected = vectors(grey, tiny)
    scaled = (grey / 255, grey.astype(np.float32), grey.astype(int), grey * np.uint16(257))
    for same in (*scaled, grey[..., None], np.stack([grey] * 3, axis=-1)):
        np.testing.assert_array_equal(vectors(same, tiny), expected)
    assert vectors(grey[:0], tiny).shape == (0, 16)
    assert vectors(np.ones((1, 1, 100_000)), tiny).shape == (1, 16)
    with pytest.raises(InputError, match="from 0 to 1 or from 0 to 255"):
        vectors(grey / 127.5 - 1, tiny)


@pytest.mark.parametrize("kind", ["classifier", "masked", "convolutional", "image and text"])
def test_other_architectures_give_the_same_vectors_on_every_load(transformers, save, kind):
    from anlle.tasks.features.vision import load_encoder

    t = transformers
    network = {
        "classifier": lambda: t.ViTForImageClassification(t.ViTConfig(**TINY_VISION)),
        "masked": lambda: t.ViTMAEModel(t.ViTMAEConfig(**TINY_VISION)),
        "convolutional": lambda: t.ResNetModel(t.ResNetConfig(hidden_sizes=[16], depths=[1])),
        "image and text": lambda: t.CLIPModel(
            t.CLIPConfig(text_config=TINY, vision_config=TINY_VISION, projection_dim=16)
        ),
    }
    folder = save(network[kind]())
    first = vectors(NOISE[:3], folder)
    load_encoder.cache_clear()
    assert first.shape == (3, 16)
    assert not np.allclose(first[0], first[1])
    np.testing.assert_allclose(vectors(NOISE[:3], folder), first, atol=1e-5)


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


def output_of(network, folder, samples):
    """What `network` itself makes of square `samples`."""
    from transformers import ViTImageProcessorPil

    inputs = ViTImageProcessorPil.from_pretrained(folder)(list(samples), return_tensors="pt")
    return network.eval().requires_grad_(False)(**inputs)


def edit_config(folder, **changes):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))


@pytest.mark.parametrize("family", ["CLIP", "Siglip"])
def test_an_image_and_text_classifier_gives_what_its_head_reads(transformers, save, family):
    config = getattr(transformers, f"{family}Config")(text_config=TINY, vision_config=TINY_VISION)
    network = getattr(transformers, f"{family}ForImageClassification")(config)
    folder, read = save(network), []
    network.classifier.register_forward_pre_hook(lambda _, inputs: read.extend(inputs))
    output_of(network, folder, NOISE[:3])
    np.testing.assert_allclose(vectors(NOISE[:3], folder), read[0], atol=1e-5)

    edit_config(folder, architectures=["ImageHalf"])
    with pytest.raises(
        InputError, match=f"a {family}Model needs. They were saved from a ImageHalf"
    ):
        vectors(NOISE[:3], folder)


def assert_versions(folder, new, old):
    """New runs get the `new` vectors under version 2, and a run of version 1 keeps the `old`."""
    config = config_of(folder)
    settings = feature_settings(config)
    assert settings["preprocessing"] == 2
    for version, expected in ((2, new), (1, old)):
        found = features_of(NOISE[:3], config, settings | {"preprocessing": version})
        np.testing.assert_allclose(found, expected, atol=1e-5)
    with pytest.raises(InputError, match="no longer"):
        features_of(NOISE[:3], config, settings | {"preprocessing": 3})


def test_clips_image_half_keeps_its_projection(transformers, save):
    config = transformers.CLIPVisionConfig(**TINY_VISION, projection_dim=6)
    folder = save(network := transformers.CLIPVisionModelWithProjection(config))
    assert_versions(
        folder,
        new=output_of(network, folder, NOISE[:3]).image_embeds,
        old=output_of(network.vision_model, folder, NOISE[:3]).pooler_output,
    )
    assert feature_settings(config_of(save(network.vision_model)))["preprocessing"] == 1


def test_hiera_is_pooled_with_or_without_weights_for_it(transformers, save):
    config = transformers.HieraConfig(embed_dim=8, image_size=[32, 32], depths=[1, 1, 1, 1])
    config.num_query_pool = 2
    folder = save(network := transformers.HieraModel(config))
    own = output_of(network, folder, NOISE[:3])
    assert feature_settings(config_of(folder))["preprocessing"] == 1
    np.testing.assert_allclose(vectors(NOISE[:3], folder), own.pooler_output, atol=1e-5)

    network.pooler = None
    assert_versions(save(network), new=own.pooler_output, old=own.last_hidden_state[:, 0])


def test_a_usual_model_keeps_the_key_of_its_stored_vectors(transformers):
    settings = feature_settings(config_of(MODEL))
    assert settings == {"features.model": MODEL, "revision": ANY, "preprocessing": 1}


@pytest.mark.parametrize("side", [12, 50])
def test_dinov3_needs_no_torchvision(transformers, save, side):
    import torch

    network = transformers.DINOv3ViTModel(transformers.DINOv3ViTConfig(**TINY_VISION)).eval()
    folder = save(network)
    processor = {
        "image_processor_type": "DINOv3ViTImageProcessorFast",
        "size": {"height": 32, "width": 32},
        "default_to_square": True,
        "do_center_crop": None,
        "crop_size": None,
        "resample": 2,
    }
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    images = np.random.default_rng(0).integers(0, 256, (3, side, side, 3), dtype=np.uint8)
    scaled = (images / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    pixels = torch.nn.functional.interpolate(
        torch.tensor(scaled).float().permute(0, 3, 1, 2), 32, mode="bilinear", antialias=True
    )
    own = network(pixels).pooler_output.detach()
    np.testing.assert_allclose(vectors(images, folder), own, atol=1e-5)


@pytest.mark.slow
def test_a_timm_model_gives_timms_own_vectors(transformers, tmp_path):
    timm = pytest.importorskip("timm", reason="needs the extra: make test EXTRAS=dev,timm")
    name, images = "timm/resnet18.a1_in1k", photographs(2)
    ours = vectors(images, name)
    network = timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    own = [network(prepare(Image.fromarray(image))[None])[0].detach() for image in images]
    np.testing.assert_allclose(ours, np.stack(own), atol=1e-4)

    # As timm saves a fine-tuned model.
    folder = shutil.copytree(ModelFiles.find(name).description(), tmp_path / "model")
    edit_config(folder, model_args={"num_classes": 1000})
    np.testing.assert_array_equal(vectors(images, folder), ours)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "`timm` extra"),
        ({"architecture": "local-dir:elsewhere"}, "another model's files"),
        ({"model_args": {"checkpoint_path": "weights.pth"}}, "another model's files"),
    ],
)
def test_a_timm_model_that_cannot_run_says_why(tiny, monkeypatch, changes, message):
    monkeypatch.setitem(sys.modules, "timm", None)
    edit_config(tiny, **{"architecture": "resnet18", "pretrained_cfg": {}} | changes)
    with pytest.raises(InputError, match=message):
        vectors(NOISE, tiny)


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


def test_images_that_the_model_cannot_tell_apart_land_together(workspace, tiny):
    # Copies that differ by less than one grey level.
    images = np.concatenate([NOISE, NOISE[:5] + 0.01])
    points = workspace.embed(images, features__model=str(tiny), embedding__dims=2)
    assert np.isfinite(points).all()
    assert np.abs(points[:5] - points[60:]).max() < 0.05 * points.std()


def test_similar_encodes_a_new_image_but_no_copy_of_a_known_one(workspace, tiny, passed):
    run = workspace.open(workspace.run(NOISE[1:], features__model=str(tiny), embedding__dims=2))
    found = []
    for image in NOISE[:2]:
        Image.fromarray(image).save(workspace.folder / "query.png")
        found.append(workspace.anlle("similar", "query.png", "--json").json["similar"][0])
    assert len(passed) == len(NOISE)
    lengths = np.linalg.norm(run.features() - vectors(NOISE[:1], tiny), axis=1)
    assert found[0]["id"] == str(lengths.argmin())
    assert found[0]["distance"] == pytest.approx(lengths.min(), rel=1e-4)
    assert (found[1]["id"], found[1]["distance"]) == ("0", 0)


def test_only_whole_safetensors_are_read(tiny):
    weights = tiny / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(InputError, match="cannot be used"):
        vectors(NOISE, tiny)
    weights.rename(tiny / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"no model\.safetensors"):
        vectors(NOISE, tiny)


def test_settings_that_cannot_work_are_refused_before_any_image_is_encoded(workspace, tiny, passed):
    with pytest.raises(InputError, match="between 1 and 59"):
        workspace.run(NOISE, features__model=str(tiny), embedding__dims=[60])
    assert (passed, workspace.store.exists()) == ([], False)


def test_a_later_refusal_does_not_take_back_the_models_work(workspace, tiny, passed):
    too_few = {"neighbors__rule": "knn", "neighbors__k": 2, "embedding__method": "ltsa"}
    with pytest.raises(InputError, match="needs 4 neighbours"):
        workspace.run(NOISE, features__model=str(tiny), **too_few)
    assert workspace.open().record.state == "failed"
    assert statuses(workspace.run(NOISE, features__model=str(tiny)))["features"] == "cached"
    assert len(passed) == len(NOISE)


def test_bfloat16_gives_other_but_nearly_equal_vectors_and_a_device_changes_no_key(
    workspace, tiny, monkeypatch
):
    from anlle.tasks.features import devices

    settings = {"features__model": tiny, "embedding__dims": [2]}
    exact = workspace.open(workspace.run(NOISE, **settings)).features()
    assert computed(workspace.run(NOISE, features__device="cpu", **settings)) == set()
    monkeypatch.setattr(devices, "_product_seconds", lambda dtype: 3 / dtype.itemsize)
    record = workspace.run(NOISE, features__precision="bfloat16", **settings)
    rough = (run := workspace.open(record)).features()
    cosine = (exact * rough).sum(axis=1) / np.prod(np.linalg.norm([exact, rough], axis=2), axis=0)
    assert (rough != exact).any()
    assert cosine.min() > 0.999
    assert any("takes 2.0 times as long" in warning for warning in record.warnings)
    assert run.embed(NOISE[:3]).distances[:, 0].max() < 0.02 * np.linalg.norm(rough[0])


def test_an_absent_device_is_named(workspace, tiny, monkeypatch):
    from anlle.tasks.features import devices

    monkeypatch.setitem(devices._IS_PRESENT, "cuda", lambda: False)
    with pytest.raises(InputError, match=r"is 'cuda', but torch .* finds no such device"):
        workspace.run(NOISE, features__model=tiny, features__device="cuda")


def test_a_full_device_gets_smaller_batches_and_finished_vectors_are_kept(
    workspace, tiny, monkeypatch
):
    import torch

    from anlle.tasks.features.vision import Encoder

    forward, room, done = Encoder._forward, [40], []

    def cramped(self, samples):
        if len(samples) > 1 or len(done) >= room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        done.append(None)
        return forward(self, samples)

    expected = vectors(NOISE, tiny)
    monkeypatch.setattr(Encoder, "_forward", cramped)
    settings = {"features__model": tiny, "embedding__dims": [2], "compute__workers": 1}
    with pytest.raises(AnlleError, match="too little free memory for one image"):
        workspace.run(NOISE, **settings)
    room[0] = np.inf
    found = workspace.open(workspace.run(NOISE, **settings)).features()
    assert len(done) == 40 + len(NOISE) - 32
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_without_its_pixels_a_collection_still_grows_shows_and_verifies(workspace, tiny, passed):
    (folder := workspace.folder / "photos").mkdir()
    settings = {"features__model": tiny, "embedding__dims": [2], "source__keep_pixels": False}

    def grow(stop, **more):
        for number in range(len(list(folder.iterdir())), stop):
            Image.fromarray(NOISE[number, :3, :3]).resize((200, 150)).save(folder / f"{number}.jpg")
        return workspace.run(folder, **settings | more)

    def n_pixels():
        return len(workspace.open().store.segment_set("uint8-224x224x3").hashes())

    grow(20)
    assert computed(grow(20)) == set()
    run = workspace.open(grow(24))
    assert (len(passed), n_pixels()) == (24, 0)
    shown = run.images([run.rows[run.ids.tolist().index("5.jpg")]])[0]
    assert (
        np.abs(shown - np.asarray(Image.open(folder / "5.jpg").resize((96, 96)), float)).mean() < 4
    )
    for command in (
        "verify",
        "inspect --stage ingest --plot",
        "explain 5.jpg --plot",
        "gc --keep 1",
    ):
        assert workspace.anlle(*command.split()).status == 0
    assert workspace.anlle("report", "-o", "site/").status == workspace.anlle("verify").status == 0

    kept = grow(24, source__keep_pixels=True, name="kept")
    grow(26)
    assert (len(passed), n_pixels()) == (26, 24)
    assert workspace.open(kept).images([0]).shape == (1, 224, 224, 3)

    flip_a_bit(next(workspace.store.glob("segments/model-*/*/values/c/0/0")))
    assert workspace.open(grow(26)).features().shape == (26, 16)
    assert workspace.anlle("verify").status == 0


def test_a_clusters_workers_decode_and_encode_and_each_loads_the_model_once(
    workspace, tiny, passed, start_cluster
):
    (folder := workspace.folder / "photos").mkdir()
    for number, image in enumerate(np.concatenate([NOISE, 255 - NOISE])):
        Image.fromarray(image).resize((160, 140)).save(folder / f"{number}.png")
    (folder / "cut.png").write_bytes((folder / "0.png").read_bytes()[:200])
    cluster, settings = start_cluster(2), {"features__model": str(tiny), "source__size": 32}
    record = workspace.run(folder, compute__scheduler=cluster.address, **settings)
    assert (passed, [each.id for each in record.skipped]) == ([], ["cut.png"])
    assert cluster.tasks_done()["ingest"] >= 2
    assert cluster.tasks_done()["features"] >= 4
    with cluster.client() as client:
        asked = "__import__('sys').modules['anlle.tasks.features.vision'].load_encoder.cache_info()"
        assert list(client.run(partial(eval, f"{asked}.misses", {})).values()) == [1, 1]
    local = workspace.elsewhere()
    expected = local.open(local.run(folder, **settings)).features()
    np.testing.assert_allclose(workspace.open(record).features(), expected, atol=1e-5)
