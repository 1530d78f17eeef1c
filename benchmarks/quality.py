"""Bad pictures, beside cleanvision: spoilt flowers, and untouched collections of four kinds.

It reads flowers.zip and cifar.zip from ANLLE_DATA_DIR. The constants were chosen on the flowers of
`val`, so the planted faults are among those of `train`. No model is run: pictures are made and
judged by the functions that the stages call.
"""

import os
import time
import zipfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.metrics import average_precision_score

from anlle.configs.schema import Source
from anlle.lle_ops.blocks.rows import Array, slices
from anlle.lle_ops.scores.photometry import measured
from anlle.lle_ops.scores.spoilt import FAULTS, MEASURES, Spoilt
from anlle.tasks.sources.datasets.named import DATASETS
from anlle.tasks.sources.images.decoding import Picture
from anlle.tasks.sources.images.file_cache import Form
from anlle.tasks.sources.pictures import SHAPE, compressed, decompressed
from benchmarks import data
from benchmarks.harness import Line
from benchmarks.spoiling import SPOILERS

_SPOILT_OF_EACH = 30
_PEER_NAMES = {
    "blurred": "blurry",
    "dark": "dark",
    "bright": "light",
    "blank": "low_information",
    "tiny": "odd_size",
}


def quality(scratch: Path) -> Iterator[Line]:
    yield from _planted(scratch)
    for name in ("flowers", "cifar"):
        yield _untouched(name, *_of_files(_files(name)))
    for name in ("ORL", "USPS"):
        images = DATASETS[name.lower()](Source(dataset=name.lower())).samples[:]
        yield _untouched(name, measured(images), None)
    yield from _cost()


def _planted(scratch: Path) -> Iterator[Line]:
    """Each way of spoiling is ranked against the untouched photographs, by its fault's measure."""
    files, random = _files("flowers", "/train/"), np.random.default_rng(0)
    ways = np.repeat(list(SPOILERS), _SPOILT_OF_EACH)
    ways = random.permutation(np.append(ways, [""] * (len(files) - len(ways))))
    for number in np.flatnonzero(ways != ""):
        image = Image.open(BytesIO(files[number])).convert("RGB")
        SPOILERS[ways[number]][1](image, random).save(file := BytesIO(), "JPEG", quality=90)
        files[number] = file.getvalue()
    measures, sizes = _of_files(files)
    by_name = dict(zip(MEASURES, measures.T, strict=True)) | {"side": sizes.prod(axis=1)}
    found, peer = Spoilt.among(measures, sizes, np.arange(len(files))), _cleanvision(files, scratch)
    for way, (fault, _) in SPOILERS.items():
        is_own, name = ways == way, _PEER_NAMES[fault]
        ranked, named = is_own | (ways == ""), found.faults[is_own]
        ours, theirs = (
            average_precision_score(is_own[ranked], -np.nan_to_num(scores[ranked]))
            for scores in (by_name[FAULTS[fault].measure], peer[f"{name}_score"].to_numpy())
        )
        yield Line(
            f"{_SPOILT_OF_EACH} flowers spoilt by {way}, among {(ways == '').sum()}",
            f"average precision {ours:.3f}, cleanvision {theirs:.3f}; flagged "
            f"{found.flags[is_own].mean():.0%} (as {fault} {(named == fault).mean():.0%}), "
            f"cleanvision {_peer_flags(peer)[is_own].mean():.0%}",
            "0.95",
            bool(ours >= 0.95),
        )
    share, theirs = found.flags[ways == ""].mean(), _peer_flags(peer)[ways == ""].mean()
    yield Line("The untouched among them", f"{share:.2%} flagged, cleanvision {theirs:.2%}")


def _untouched(name: str, measures: Array, sizes: Array | None) -> Line:
    share = Spoilt.among(measures, sizes, np.arange(len(measures))).flags.mean()
    return Line(f"Untouched: {name}", f"{share:.2%} flagged", "1.5%", bool(share <= 0.015))


def _cost() -> Iterator[Line]:
    stored, images = _stored(_files("flowers", "/val/")), data.fashion()[0]
    start = time.process_time()
    measured(decompressed(stored))
    each = 1e3 * (time.process_time() - start) / len(stored)
    yield Line("A stored picture, on one core", f"{each:.2f} ms", "2 ms", each <= 2)
    start = time.process_time()
    measured(images)
    seconds = time.process_time() - start
    yield Line("60,000 images of 28 × 28, on one core", f"{seconds:.2f} s", "1.5 s", seconds <= 1.5)


def _files(name: str, within: str = "") -> list[bytes]:
    with zipfile.ZipFile(Path(os.environ["ANLLE_DATA_DIR"], f"{name}.zip")) as archive:
        names = sorted(each for each in archive.namelist() if each.endswith((".jpg", ".png")))
        return [archive.read(each) for each in names if within in each]


def _stored(files: list[bytes]) -> Array:
    return compressed(np.array([Picture(each).pixels(Form(*SHAPE)) for each in files]))


def _of_files(files: list[bytes]) -> tuple[Array, Array]:
    """The measures and the sizes of these image files."""
    measures = [measured(decompressed(_stored(files[part]))) for part in slices(len(files), 256)]
    return np.concatenate(measures), np.array([Picture(each).own_form()[:2] for each in files])


def _cleanvision(files: list[bytes], scratch: Path) -> pd.DataFrame:
    from cleanvision import Imagelab

    paths = [str(scratch / f"{number}.jpg") for number in range(len(files))]
    for path, content in zip(paths, files, strict=True):
        Path(path).write_bytes(content)
    with redirect_stdout(None):
        lab = Imagelab(filepaths=paths, verbose=False)
        lab.find_issues({name: {} for name in _PEER_NAMES.values()}, n_jobs=1, verbose=False)
    return pd.DataFrame(lab.issues).loc[paths]


def _peer_flags(peer: pd.DataFrame) -> Array:
    return peer[[f"is_{name}_issue" for name in _PEER_NAMES.values()]].to_numpy().any(axis=1)
