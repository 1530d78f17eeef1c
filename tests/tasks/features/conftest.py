"""A tiny model in a folder, and a record of the images that pass through models."""

import pytest

from support.models import TINY_VISION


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
