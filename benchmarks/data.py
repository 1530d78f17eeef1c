"""The benchmarks' inputs. Fashion-MNIST comes from wherever the `fashion-mnist` preset finds it."""

import os
from pathlib import Path

import numpy as np

from anlle.lle_ops.blocks.rows import Array

LABELLED = ("digits", "ORL", "USPS", "Fashion-MNIST, 8,000", "flowers")
ALL_FASHION = "Fashion-MNIST, 60,000"
_SHIFTS = (
    *((y, x) for y in (-1, 0, 1) for x in (-1, 0, 1)),
    *((0, 2), (0, -2), (2, 0), (-2, 0), (2, 2), (2, -2), (-2, 2), (-2, -2)),
)


def fashion(n: int = 60_000) -> tuple[Array, Array]:
    """(n, 28, 28) uint8 images, and their labels."""
    from anlle.configs.schema import Source
    from anlle.tasks.sources.datasets.named import DATASETS

    table = DATASETS["fashion-mnist"](Source(dataset="fashion-mnist"))
    assert table.labels is not None
    return table.samples[:n], table.labels[:n]


def samples(kind: str, n: int) -> tuple[Array, Array]:
    """Rows of floats, as scikit-learn's users hold them, and the truth about each.

    That is an image's label, or a point's angle and height on the roll.
    """
    if kind == "roll":
        from sklearn.datasets import make_swiss_roll

        points, angle = make_swiss_roll(n, random_state=0)
        return points, np.column_stack([angle, points[:, 1]])
    images, labels = fashion(n)
    if kind == "fashion":
        return images.reshape(n, -1).astype(np.float64), labels
    # Whole numbers leave a few rows with tied k-th neighbours, and each library breaks ties its own
    # way. A jitter of under one grey level makes the right answer unique, so it can be compared.
    jitter = np.random.default_rng(0).random((n, images[0].size), np.float32)
    return (images.reshape(n, -1) + jitter).astype(np.float64), labels


def save_fashion(path: Path) -> None:
    np.save(path, fashion()[0])


def save_pngs(folder: Path, start: int, stop: int) -> None:
    from PIL import Image

    images, labels = fashion(stop)
    for number in range(start, stop):
        (own := folder / str(labels[number])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(images[number]).save(own / f"{number}.png")


def save_shifted(path: Path, n_more: int = 0) -> None:
    """600,000 labelled images, and `n_more`: each of Fashion-MNIST's in ten positions."""
    images, labels = fashion()
    shifted = np.concatenate([np.roll(images, shift, axis=(1, 2)) for shift in _SHIFTS[:11]])
    np.savez(
        path, samples=shifted[: 600_000 + n_more], labels=np.tile(labels, 11)[: 600_000 + n_more]
    )


def save_vectors(path: Path) -> None:
    """1,000,000 labelled vectors: Fashion-MNIST in 17 positions, on 384 principal axes."""
    images, labels = fashion()
    axes = np.linalg.eigh(np.cov(images.reshape(len(images), -1).T))[1][:, -384:].astype(np.float32)
    shifted = (np.roll(images, shift, axis=(1, 2)).reshape(len(images), -1) for shift in _SHIFTS)
    vectors = np.concatenate([each @ axes for each in shifted])
    np.savez(path, samples=vectors[:1_000_000], labels=np.tile(labels, len(_SHIFTS))[:1_000_000])


def save_enlarged(path: Path, n: int) -> None:
    """Images of 112 x 112 float32 values: 50 kB each."""
    np.save(path, fashion(n)[0].repeat(4, axis=1).repeat(4, axis=2).astype(np.float32))


def save_usps(path: Path) -> None:
    from anlle.configs.schema import Source
    from anlle.tasks.sources.datasets.named import usps

    np.save(path, usps(Source(dataset="usps")).samples[:])


def labelled(name: str, scratch: Path) -> tuple[Array, Array]:
    """(n, n_features) vectors and class codes, of a set in `LABELLED` or `ALL_FASHION`."""
    from anlle.configs.schema import Source
    from anlle.tasks.sources.datasets.named import DATASETS

    if name == "flowers":
        images, labels = _flowers(scratch)
    elif name.startswith("Fashion"):
        images, labels = fashion(60_000 if name == ALL_FASHION else 8_000)
    else:
        table = DATASETS[name.lower()](Source(dataset=name.lower()))
        assert table.labels is not None
        images, labels = table.samples[:], table.labels[:]
    return images.reshape(len(images), -1), np.unique(labels, return_inverse=True)[1]


def _flowers(scratch: Path) -> tuple[Array, Array]:
    """DINOv2 features of `flowers.zip` in ANLLE_DATA_DIR. ANLLE_STORE may keep them."""
    from anlle import open_run
    from benchmarks.harness import anlle, settings

    store = Path(os.environ.get("ANLLE_STORE") or scratch / "flowers")
    archive = Path(os.environ["ANLLE_DATA_DIR"], "flowers.zip")
    anlle(store, "run", archive, "--direct", *settings(features__model="facebook/dinov2-small"))
    return (run := open_run(store)).features(), run.labels
