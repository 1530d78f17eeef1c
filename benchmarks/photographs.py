"""`anlle run FOLDER` on photographs: by default, with the same model through torch, and on pixels.

It reads flowers.zip and cifar.zip from ANLLE_DATA_DIR. A rate is the number of images over the
seconds of the ingest and features stages, so it includes decoding, and loading the model.
"""

import os
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import patch

import numpy as np
from PIL import Image

from anlle import open_run
from benchmarks.harness import Line, anlle, apart, settings

MODEL = "facebook/dinov2-small"
_LARGE_FILES, _LARGE_SIZE, _SMALL_SIZE = 60, (4000, 3000), (500, 375)
_DEFAULT_MEMORY, _LITTLE_MEMORY = 2_000_000_000, 200_000_000
_SECONDS_BETWEEN_LOOKS = 0.5


@dataclass(frozen=True)
class Outcome:
    """What one run did. The store's bytes are for each image, and leave out `stages/`."""

    rate: float
    accuracy: float
    flagged: float
    peak_store: float
    final_store: float
    peak_memory: int


def flowers(scratch: Path) -> Iterator[Line]:
    yield from _compared("flowers", _unpacked("flowers", scratch), scratch)


def cifar(scratch: Path) -> Iterator[Line]:
    yield from _compared("CIFAR", _unpacked("cifar", scratch) / "images", scratch)


def large(scratch: Path) -> Iterator[Line]:
    """The same scenes in 12 megapixels, and in a fifth of a megapixel."""
    apart(_save_scenes, _unpacked("flowers", scratch), scratch)
    _fetch_weights()
    small = _run_without_torch(scratch / "small", scratch)
    work = f"{_LARGE_FILES} JPEG files of"
    yield Line(
        f"{work} {_SMALL_SIZE[0]} × {_SMALL_SIZE[1]}",
        f"{small.rate:.1f} images a second, {small.peak_memory / 1e9:.2f} GB",
    )
    megabytes = np.mean([file.stat().st_size for file in scratch.glob("large/*/*")]) / 1e6
    for memory in (_DEFAULT_MEMORY, _LITTLE_MEMORY):
        run = _run_without_torch(scratch / "large", scratch, compute__memory=memory)
        ratio, more_memory = run.rate / small.rate, run.peak_memory - small.peak_memory
        yield Line(
            f"{work} 12 megapixels and {megabytes:.1f} MB, `compute.memory` {memory / 1e9:g} GB",
            f"{run.rate:.1f} images a second ({ratio:.2f} times the small ones' rate, or "
            f"{1e3 / run.rate - 1e3 / small.rate:.0f} ms more for each), "
            f"{run.peak_memory / 1e9:.2f} GB",
            "half the small ones' rate, within their memory plus `compute.memory`",
            ratio >= 0.5 and more_memory <= memory,
        )


def _compared(name: str, folder: Path, scratch: Path) -> Iterator[Line]:
    _fetch_weights()
    ours = _run_without_torch(folder, scratch)
    yield Line(
        f"{name}: the store for each image, beyond the stages",
        f"{ours.peak_store / 1e3:.1f} KB at its peak, {ours.final_store / 1e3:.1f} KB at the end",
        "at most 25 KB",
        ours.peak_store <= 25e3,
    )
    pixels = _run_without_torch(folder, scratch, features__model="pixels")
    peer = _run(folder, scratch, features__model=MODEL, features__device="cpu")
    yield Line(
        f"{name}: suggested labels that are the images' own",
        f"{ours.accuracy:.1%}; torch {peer.accuracy:.1%}; pixels {pixels.accuracy:.1%}",
        "within half a point of torch",
        ours.accuracy >= peer.accuracy - 0.005,
    )
    yield Line(
        f"{name}: labels flagged as wrong",
        f"{ours.flagged:.2%}; torch {peer.flagged:.2%}; pixels {pixels.flagged:.2%}",
        "at most 1.5%, and none on pixels",
        ours.flagged <= 0.015 and pixels.flagged == 0,
    )
    yield Line(
        f"{name}: images a second, decoding included",
        f"{ours.rate:.1f}; torch {peer.rate:.1f}: {ours.rate / peer.rate:.2f} times as fast",
        "1.6 times as fast",
        ours.rate >= 1.6 * peer.rate,
    )
    yield Line(
        f"{name}: peak memory",
        f"{ours.peak_memory / 1e9:.2f} GB; torch {peer.peak_memory / 1e9:.2f} GB",
    )


def _run_without_torch(folder: Path, scratch: Path, **options: object) -> Outcome:
    """A run in which importing torch fails, as it does after a plain install."""
    (ahead := scratch / "without-torch").mkdir(exist_ok=True)
    (ahead / "torch.py").write_text("raise ModuleNotFoundError('No torch here', name='torch')\n")
    path = os.pathsep.join(filter(None, [str(ahead), os.environ.get("PYTHONPATH")]))
    with patch.dict(os.environ, PYTHONPATH=path):
        return _run(folder, scratch, **options)


def _run(folder: Path, scratch: Path, **options: object) -> Outcome:
    """A first run in a new store, whose size is looked at while it grows."""
    store, sizes = Path(mkdtemp(dir=scratch), "store"), []
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(anlle, store, "run", folder, "--direct", *settings(**options))
        while not wait([running], _SECONDS_BETWEEN_LOOKS).done:
            sizes.append(_bytes_beyond_stages(store))
    run = running.result()
    sizes.append(_bytes_beyond_stages(store))
    seconds = {stage["name"]: stage["seconds"] for stage in run.result["stages"]}
    n_images = run.result["n_samples"]
    accuracy, flagged = apart(_accuracy_and_flagged, store)
    return Outcome(
        rate=n_images / (seconds["ingest"] + seconds["features"]),
        accuracy=accuracy,
        flagged=flagged,
        peak_store=max(sizes) / n_images,
        final_store=sizes[-1] / n_images,
        peak_memory=run.peak_bytes,
    )


def _accuracy_and_flagged(store: Path) -> tuple[float, float]:
    """The shares of the images whose suggestion is their own label, and whose label is flagged."""
    table = open_run(store).findings()
    return float((table.suggested == table.label).mean()), float(table.is_mislabel.mean())


def _bytes_beyond_stages(store: Path) -> int:
    total = 0
    for folder, subfolders, names in os.walk(store):
        if folder == str(store) and "stages" in subfolders:
            subfolders.remove("stages")
        for name in names:
            with suppress(FileNotFoundError):  # The run renames and removes files meanwhile.
                total += Path(folder, name).stat().st_size
    return total


def _fetch_weights() -> None:
    """Downloads them if need be, so that no run's time includes that."""
    from anlle.tasks.features.builtin.weights import weights_file

    weights_file()


def _unpacked(name: str, scratch: Path) -> Path:
    with zipfile.ZipFile(Path(os.environ["ANLLE_DATA_DIR"], f"{name}.zip")) as archive:
        archive.extractall(scratch)
    return scratch / name


def _save_scenes(flowers: Path, scratch: Path) -> None:
    """Fills the folders `large` and `small`.

    A JPEG file takes the longer to decode, the more detail it has. So each scene is a mosaic of
    photographs, with a sensor's grain on top, which makes it as heavy as a camera's file.
    """
    random, classes = np.random.default_rng(0), sorted((flowers / "train").iterdir())
    (width, height), side = _LARGE_SIZE, 500
    grain = random.normal(0, 3, (height, width, 1)).round().astype(np.int16)
    for number in range(_LARGE_FILES):
        own = classes[number % len(classes)]
        files, mosaic = sorted(own.iterdir()), Image.new("RGB", _LARGE_SIZE)
        for row, column in np.ndindex(height // side, width // side):
            with Image.open(files[random.integers(len(files))]) as tile:
                mosaic.paste(tile.resize((side, side)), (column * side, row * side))
        scene = Image.fromarray((np.asarray(mosaic) + grain).clip(0, 255).astype(np.uint8))
        for kind, picture in (("large", scene), ("small", scene.resize(_SMALL_SIZE))):
            (folder := scratch / kind / own.name).mkdir(parents=True, exist_ok=True)
            picture.save(folder / f"{number}.jpg", quality=90)
