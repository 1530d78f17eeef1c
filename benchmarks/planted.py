"""Collections with faults whose places are known: wrong labels, copies and foreign images."""

import io
import os
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_sample_image

from anlle import open_run
from anlle.lle_ops.blocks.rows import Array
from benchmarks import data
from benchmarks.harness import anlle

N_EACH, N_BURST = 20, 50


def _cropped(image: Image.Image, share: float = 0.85) -> Image.Image:
    return ImageOps.crop(image, tuple(round(side * (1 - share) / 2) for side in image.size))


def _recompressed(image: Image.Image, quality: int = 40) -> Image.Image:
    image.save(saved := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(saved)


EDITS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "exact": lambda image: image,
    "halved": lambda image: image.reduce(2),
    "recompressed": _recompressed,
    "cropped": _cropped,
    "mirrored": ImageOps.mirror,
    "brightened": lambda image: ImageEnhance.Brightness(image).enhance(1.3),
}


@dataclass(frozen=True)
class Flowers:
    """DINOv2 features. `kind` is "original", an edit, "burst" or "foreign", and `of` its source."""

    points: Array
    labels: Array
    kind: Array
    of: Array

    def only(self, *kinds: str) -> "Flowers":
        kept = np.isin(self.kind, ("original", *kinds))
        return Flowers(self.points[kept], self.labels[kept], self.kind[kept], self.of[kept])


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
    """`flowers.zip` in ANLLE_DATA_DIR, with all its plants. ANLLE_STORE may keep the features."""
    folder, random = scratch / "planted", np.random.default_rng(0)
    with zipfile.ZipFile(Path(os.environ["ANLLE_DATA_DIR"], "flowers.zip")) as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".jpg"))
        images = [Image.open(io.BytesIO(archive.read(name))).convert("RGB") for name in names]
    labels = np.unique([name.split("/")[-2] for name in names], return_inverse=True)[1]
    items = [("original", number, image) for number, image in enumerate(images)]
    chosen = iter(random.permutation(len(images)).tolist())
    for kind, edit in EDITS.items():
        items += [(kind, of := next(chosen), edit(images[of])) for _ in range(N_EACH)]
    of = next(chosen)
    for _ in range(N_BURST - 1):
        image = ImageEnhance.Brightness(images[of]).enhance(random.uniform(0.85, 1.15))
        image = _recompressed(_cropped(image, random.uniform(0.9, 1)), int(random.integers(50, 95)))
        items.append(("burst", of, image))
    items += [("foreign", -1, image) for image in _foreign_photographs(random)]

    folder.mkdir(exist_ok=True)
    for number, (_, _, image) in enumerate(items):
        image.save(folder / f"{number:04d}.png", compress_level=1)
    store = Path(os.environ.get("ANLLE_STORE") or scratch / "store")
    anlle(store, "run", folder, "--direct")
    kind, originals = (np.array([item[at] for item in items]) for at in (0, 1))
    given = np.where(originals >= 0, labels[originals], np.arange(len(items)) % 5)
    return Flowers(open_run(store).features(), given, kind, originals)


def _foreign_photographs(random: np.random.Generator) -> list[Image.Image]:
    """Faces, clothes and details of a temple, five of each."""
    faces = data.labelled("ORL", Path())[0].reshape(-1, 112, 92)[::80]
    temple = load_sample_image("china.jpg")
    details = [
        temple[y : y + 200, x : x + 200] for y, x in random.integers((227, 440), size=(5, 2))
    ]
    arrays = [*faces, *data.fashion(5)[0], *details]
    return [Image.fromarray(each).convert("RGB").resize((224, 224)) for each in arrays]
