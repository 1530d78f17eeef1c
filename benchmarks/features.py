"""What a pretrained model gains over pixels, and what it costs."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance

from anlle.lle_ops.blocks.rows import Array
from benchmarks.data import fashion
from benchmarks.harness import Line, anlle, settings

MODEL = "facebook/dinov2-small"
DIMENSION = 30


def features(scratch: Path) -> Iterator[Line]:
    yield _save_vectors(scratch)
    yield from _accuracies(scratch)


def _save_vectors(folder: Path) -> Line:
    """Each collection's pixels and features, and the model's speed."""
    from anlle.configs.loading import load_config
    from anlle.tasks.features.vectors import feature_settings, features_of

    config = load_config("digits", {"features.model": MODEL, "compute.workers": 1})
    encode = partial(features_of, config=config, settings=feature_settings(config))
    encode(np.zeros((1, 8, 8), np.uint8))  # Loads the model.
    n_images, seconds = 0, 0.0
    for name, (images, labels) in {"ORL": _orl(), "Fashion-MNIST": fashion(300)}.items():
        for kind, pixels in {"as published": images, "disturbed": _disturbed(images)}.items():
            started = time.process_time()
            vectors = encode(pixels)
            n_images, seconds = n_images + len(pixels), seconds + time.process_time() - started
            np.savez(folder / f"{name} {kind}, pixels.npz", samples=pixels, labels=labels)
            np.savez(folder / f"{name} {kind}, model.npz", samples=vectors, labels=labels)
    return Line(f"`{MODEL}` on one core", f"{n_images / seconds:.1f} images a CPU second")


def _accuracies(folder: Path) -> Iterator[Line]:
    """Leave-one-out 1-NN."""
    for data in sorted(folder.glob("*.npz")):
        run = anlle(folder / "store", "run", data, "--direct", *settings(embedding__dims=DIMENSION))
        metrics = run.result["metrics"]
        ours, raw = metrics["accuracy"][str(DIMENSION)], metrics["baselines"]["raw"]
        pca = metrics["baselines"]["pca"][str(DIMENSION)]
        yield Line(data.stem, f"embedding {ours:.1%}, plain 1-NN {raw:.1%}, PCA {pca:.1%}")


def _orl() -> tuple[Array, Array]:
    """The first five images of each of the 40 subjects."""
    from anlle.configs.schema import Source
    from anlle.tasks.sources.datasets.named import orl

    table = orl(Source(dataset="orl"))
    assert table.labels is not None
    rows = np.flatnonzero(np.arange(400) % 10 < 5)
    return table.samples[rows], table.labels[rows]


def _disturbed(images: Array) -> Array:
    """A stand-in for photographs: each image framed and exposed differently."""
    random = np.random.default_rng(0)

    def disturb(image: Array) -> Array:
        picture, size = Image.fromarray(image), np.array(image.shape[::-1])
        kept = size * random.uniform(0.7, 1.0)
        corner = (size - kept) * random.random(2)
        picture = picture.resize(picture.size, box=(*corner, *(corner + kept)))
        return np.asarray(ImageEnhance.Brightness(picture).enhance(random.uniform(0.5, 1.5)))

    return np.stack([disturb(image) for image in images])
