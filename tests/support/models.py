"""Models to test with, images to give them, and short ways to get their vectors."""

import json

import numpy as np
from sklearn.datasets import load_sample_images

from anlle.configs.loading import load_config
from anlle.tasks.features.vectors import feature_settings, features_of

MODEL = "facebook/dinov2-small"
TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
TINY_VISION = TINY | {"intermediate_size": 16, "image_size": 32, "patch_size": 8}
NOISE = np.random.default_rng(0).integers(0, 256, (60, 12, 12, 3), dtype=np.uint8)


def config_of(model):
    return load_config("digits", {"features.model": str(model or "pixels")})


def vectors(samples, model):
    config = config_of(model)
    return features_of(samples, config, feature_settings(config, samples.shape[1:]))


def photographs(n):
    """Pieces of scikit-learn's two photographs, alternately, from dark to bright."""
    random, scenes = np.random.default_rng(0), load_sample_images().images
    corners = random.integers(100, 200, (n, 2))
    pieces = [scenes[i % 2][y : y + 224, x : x + 224] for i, (y, x) in enumerate(corners)]
    return (pieces * np.linspace(0.2, 1, n)[:, None, None, None]).astype(np.uint8)


def edit_config(folder, **changes):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
