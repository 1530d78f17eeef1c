"""Collections with faults whose places are known: wrong labels and foreign images."""

import io
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_sample_image

from anlle import open_run
from anlle.lle_ops.blocks.rows import Array
from benchmarks import data
from benchmarks.harness import anlle


@dataclass(frozen=True)
class Flowers:
    """The built-in model's features of the flowers, and of some `foreign` photographs."""

    points: Array
    labels: Array
    foreign: Array


def with_wrong_labels(labels: Array, share: float, random: np.random.Generator) -> Array:
    """`labels`, of which this share is changed to another class at random."""
    changed, n_classes = labels.copy(), labels.max() + 1
    rows = random.choice(len(labels), round(share * len(labels)), replace=False)
    changed[rows] = (labels[rows] + random.integers(1, n_classes, len(rows))) % n_classes
    return changed


def foreign_pixels(name: str, points: Array, count: int, random: np.random.Generator) -> Array:
    """For a set of square images, in turn: smooth noise, a photograph's detail, another set's."""
    side, grey = round(points.shape[1] ** 0.5), load_sample_image("china.jpg").mean(axis=2)
    others = data.labelled("USPS" if "Fashion" in name else data.LABELLED[3], Path())[0]
    images = []
    for number in range(count):
        y, x = random.integers(300, size=2)
        image = (
            gaussian_filter(random.random((side, side)), side / 10),
            grey[y : y + 100, x : x + 100],
            random.choice(others).reshape(round(others.shape[1] ** 0.5), -1),
        )[number % 3]
        values = np.ravel(Image.fromarray(image.astype(np.float32)).resize((side, side)))
        images.append((values - values.min()) / np.ptp(values) * points.max())
    return np.round(images).astype(points.dtype)


def flowers(scratch: Path) -> Flowers:
    """`flowers.zip` in ANLLE_DATA_DIR, and foreign photographs. ANLLE_STORE may keep them."""
    folder, random = scratch / "planted", np.random.default_rng(0)
    with zipfile.ZipFile(Path(os.environ["ANLLE_DATA_DIR"], "flowers.zip")) as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".jpg"))
        images = [Image.open(io.BytesIO(archive.read(name))).convert("RGB") for name in names]
    labels = np.unique([name.split("/")[-2] for name in names], return_inverse=True)[1]
    folder.mkdir(exist_ok=True)
    for number, image in enumerate([*images, *_foreign_photographs(random)]):
        image.save(folder / f"{number:04d}.png", compress_level=1)
    store = Path(os.environ.get("ANLLE_STORE") or scratch / "store")
    anlle(store, "run", folder, "--direct")
    points = open_run(store).features()
    return Flowers(points[: len(images)], labels, points[len(images) :])


def _foreign_photographs(random: np.random.Generator) -> list[Image.Image]:
    """Faces, clothes and details of a temple, five of each."""
    faces = data.labelled("ORL", Path())[0].reshape(-1, 112, 92)[::80]
    temple = load_sample_image("china.jpg")
    details = [
        temple[y : y + 200, x : x + 200] for y, x in random.integers((227, 440), size=(5, 2))
    ]
    arrays = [*faces, *data.fashion(5)[0], *details]
    return [Image.fromarray(each).convert("RGB").resize((224, 224)) for each in arrays]
