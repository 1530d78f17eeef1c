"""The model's speed and vectors on each device and in each precision."""

import os
import zipfile
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

from anlle.lle_ops.blocks.rows import Array
from benchmarks.harness import Line, Measured, apart, isolated
from benchmarks.photographs import MODEL

_IMAGES, _WARM_UP = 256, 64
_REFERENCE = ("cpu", "float32")


def devices(_scratch: Path) -> Iterator[Line]:
    """Loading is not timed. The reference for speed and vectors is float32 on the CPU."""
    reference = isolated(_encoding, *_REFERENCE)
    yield Line(f"`{MODEL}` on cpu in float32", _speed(reference))
    for device, precision in product(apart(_present), ("float32", "bfloat16")):
        if (device, precision) == _REFERENCE:
            continue
        run = isolated(_encoding, device, precision)
        ratio, cosine = reference.seconds / run.seconds, _least_cosine(run.result, reference.result)
        yield Line(
            f"The same on {device} in {precision}",
            f"{_speed(run)}: {ratio:.2f} times as fast; least cosine {cosine:.7f}",
            "a cosine of 0.999, and twice as fast in bfloat16",
            cosine >= 0.999 and (precision == "float32" or ratio >= 2),
        )


def _present() -> list[str]:
    from anlle.tasks.features.devices import Device

    return sorted({"cpu", Device.named("auto", "float32").name})


def _encoding(device: str, precision: str) -> Callable[[], Array]:
    from anlle.configs.loading import load_config
    from anlle.tasks.features import vectors

    settings = {"features.device": device, "features.precision": precision}
    config = load_config("digits", {"features.model": MODEL, **settings})
    images = _photographs()
    chosen = vectors.feature_settings(config, images.shape[1:])
    vectors.features_of(images[:_WARM_UP], config, chosen)
    return lambda: vectors.features_of(images, config, chosen)


def _photographs() -> Array:
    with zipfile.ZipFile(Path(os.environ["ANLLE_DATA_DIR"], "flowers.zip")) as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".jpg"))
        files = map(archive.open, names[:: len(names) // _IMAGES][:_IMAGES])
        return np.stack([Image.open(file).convert("RGB").resize((224, 224)) for file in files])


def _speed(measured: Measured) -> str:
    return f"{_IMAGES / measured.seconds:.1f} images a second"


def _least_cosine(ours: Array, theirs: Array) -> float:
    ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
    lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    return float((np.vecdot(ours, theirs) / lengths).min())
