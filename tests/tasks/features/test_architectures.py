"""Each family of models gives the vectors that its own library gives."""

import json
import shutil
import sys

import numpy as np
import pytest
from PIL import Image

from anlle.lle_ops.errors import InputError
from anlle.tasks.features.model_files import ModelFiles
from anlle.tasks.features.vectors import feature_settings, features_of
from support.models import (
    MODEL,
    NOISE,
    TINY,
    TINY_VISION,
    config_of,
    edit_config,
    photographs,
    vectors,
)

# One worker imports torch.
pytestmark = pytest.mark.xdist_group("models")


def test_vectors_are_those_of_the_models_own_recipe(transformers):
    images = photographs(2)
    ours = vectors(images, MODEL)
    local = {"local_files_only": True}
    processor = transformers.AutoImageProcessor.from_pretrained(MODEL, backend="pil", **local)
    inputs = processor(images=list(map(Image.fromarray, images)), return_tensors="pt")
    theirs = transformers.AutoModel.from_pretrained(MODEL, **local)(**inputs).pooler_output
    np.testing.assert_allclose(ours, theirs.detach(), atol=1e-4)
    np.testing.assert_allclose(vectors(images[1:], MODEL), ours[1:], atol=1e-4)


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


def output_of(network, folder, samples):
    """What `network` itself makes of square `samples`."""
    from transformers import ViTImageProcessorPil

    inputs = ViTImageProcessorPil.from_pretrained(folder)(list(samples), return_tensors="pt")
    return network.eval().requires_grad_(False)(**inputs)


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
    """New runs get the `new` vectors, and a stored run of version 1 keeps the `old`."""
    config = config_of(folder)
    settings = feature_settings(config, NOISE.shape[1:])
    for stored, expected in (({}, new), ({"preprocessing": 2}, new), ({"preprocessing": 1}, old)):
        found = features_of(NOISE[:3], config, settings | stored)
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_clips_image_half_keeps_its_projection(transformers, save):
    config = transformers.CLIPVisionConfig(**TINY_VISION, projection_dim=6)
    folder = save(network := transformers.CLIPVisionModelWithProjection(config))
    assert_versions(
        folder,
        new=output_of(network, folder, NOISE[:3]).image_embeds,
        old=output_of(network.vision_model, folder, NOISE[:3]).pooler_output,
    )


def test_hiera_is_pooled_with_or_without_weights_for_it(transformers, save):
    config = transformers.HieraConfig(embed_dim=8, image_size=[32, 32], depths=[1, 1, 1, 1])
    config.num_query_pool = 2
    folder = save(network := transformers.HieraModel(config))
    own = output_of(network, folder, NOISE[:3])
    np.testing.assert_allclose(vectors(NOISE[:3], folder), own.pooler_output, atol=1e-5)

    network.pooler = None
    assert_versions(save(network), new=own.pooler_output, old=own.last_hidden_state[:, 0])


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
