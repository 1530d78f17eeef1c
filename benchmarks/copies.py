"""Copies found by a whole run, beside a perceptual hash: real ones, edited ones, and none at all.

It reads cifar.zip and flowers.zip from ANLLE_DATA_DIR. The constants were chosen on the CIFAR test
images with an even number and on the flowers at even positions, so the other halves are reported.
"""

import os
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageOps

from anlle import open_run
from anlle.configs.loading import load_config
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.scores.duplicates import first_copies
from anlle.tasks.pipeline.loop import run_direct
from anlle.tasks.results.run import Run
from anlle.tasks.stages.copies import CopiesView
from benchmarks import data
from benchmarks.harness import Line

_HASH_BITS = 10
_N_EACH = 40


def _cropped(image: Image.Image) -> Image.Image:
    """65% of each side, off the centre."""
    width, height = image.size
    return image.crop((0.1 * width, 0.2 * height, 0.75 * width, 0.85 * height))


def _under_banner(image: Image.Image) -> Image.Image:
    (width, height), draw = image.size, ImageDraw.Draw(image := image.copy())
    draw.rectangle((0, 0.8 * height, width, height), "white")
    draw.text((8, 0.83 * height), "SPRING SALE", "black", font_size=height // 8)
    return image


EDITS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "cropped to 65%": _cropped,
    "turned by 15°": lambda image: image.rotate(15, Image.Resampling.BICUBIC),
    "turned by 90°": lambda image: image.rotate(90, expand=True),
    "mirrored": ImageOps.mirror,
    "grey": lambda image: image.convert("L").convert("RGB"),
    "under a banner": _under_banner,
}


def cifar(scratch: Path, half: int = 1) -> Iterator[Line]:
    folder = _unpacked("cifar", scratch)
    run = _run(folder / "images", scratch)
    table, twins = run.findings(), pd.read_csv(folder / "copies.csv")
    is_training = table.id.str.startswith("train/").to_numpy()
    scored = ~is_training & np.array([int(Path(id_).stem) % 2 == half for id_ in table.id])
    truth = table.id.isin(twins.file[twins.twin.str.startswith("train/")]).to_numpy()[scored]
    bits = _hashes([folder / "images" / id_ for id_ in table.id])
    by_hash = [(own != bits[is_training]).sum(axis=1).min() <= _HASH_BITS for own in bits[scored]]
    for name, found in (("anlle", table.is_leak.to_numpy()[scored]), ("pHash", np.array(by_hash))):
        recall, precision = found[truth].mean(), truth[found].mean()
        yield Line(
            f"CIFAR: {truth.sum()} test images with a twin in training, {name}",
            f"recall {recall:.2f}, precision {precision:.2f}",
            "0.88 at 0.92",
            bool(recall >= 0.88 and precision >= 0.92) if name == "anlle" else None,
        )
    yield _cost("CIFAR", run)


def flowers(scratch: Path, half: int = 1) -> Iterator[Line]:
    folder = _unpacked("flowers", scratch)
    paths = sorted(folder.rglob("*.jpg"))
    chosen = np.random.default_rng(0).permutation(paths[half::2])[: _N_EACH * len(EDITS)]
    edited = [path.with_name(f"{path.stem}-edited.jpg") for path in chosen]
    for path, copy, edit in zip(chosen, edited, np.repeat(list(EDITS), _N_EACH), strict=True):
        EDITS[edit](Image.open(path).convert("RGB")).save(copy, quality=85)
    run = _run(folder, scratch)
    table = run.findings()
    table.index = pd.Index([folder / id_ for id_ in table.id])
    originals, copies = table.loc[chosen], table.loc[edited]
    found = (copies.duplicate_kind == "copy") & (
        copies.duplicate_group == originals.duplicate_group.to_numpy()
    )
    by_hash = (_hashes(list(chosen)) != _hashes(edited)).sum(axis=1) <= _HASH_BITS
    recalls = (np.reshape(each, (-1, _N_EACH)).mean(axis=1) for each in (found.to_numpy(), by_hash))
    for edit, own, peer in zip(EDITS, *recalls, strict=True):
        measured = f"recall {own:.2f}; pHash {peer:.2f}"
        yield Line(f"Flowers: {_N_EACH} copies {edit}", measured, "0.95", bool(own >= 0.95))
    share = (table.drop([*chosen, *edited]).duplicate_kind == "copy").mean()
    yield Line("Flowers: untouched ones called `copy`", f"{share:.1%}", "1%", bool(share < 0.01))
    yield _cost("Flowers", run)


def look_alikes(scratch: Path) -> Iterator[Line]:
    """Collections without copies, in which the pictures should add no group to the distances'."""
    from sklearn.datasets import load_sample_image

    from tests.support.turntables import silhouettes

    temple = load_sample_image("china.jpg")
    pans = [temple[y : y + 160, x : x + 160] for y in (90, 260) for x in range(0, 240, 6)]
    turntable = silhouettes(objects=6, views=24, symmetric=0).reshape(-1, 24, 24)
    for name, images, model in (
        ("3,000 Fashion-MNIST images", data.fashion(3000)[0], "pixels"),
        ("300 Fashion-MNIST images", data.fashion(300)[0], "builtin"),
        ("12 turntables", silhouettes().reshape(-1, 24, 24), "pixels"),
        ("6 turntables", turntable, "builtin"),
        ("80 frames of two pans", np.array(pans), "builtin"),
    ):
        np.save(path := scratch / f"{name.replace(' ', '-')}.npy", images)
        view = CopiesView.of(_run(path, scratch, model))
        rule = first_copies(view.points, view.candidates())
        own, alone = (int((np.bincount(each) > 1).sum()) for each in (view.first_copy[:], rule))
        measured = f"{own} groups; by distances alone {alone}"
        yield Line(f"{name}, {model}", measured, "no more", own <= alone)


def _unpacked(name: str, scratch: Path) -> Path:
    with zipfile.ZipFile(Path(os.environ["ANLLE_DATA_DIR"], f"{name}.zip")) as archive:
        archive.extractall(scratch)
    return scratch / name


def _run(source: Path, scratch: Path, model: str = "auto") -> Run:
    config = load_config(str(source), {"stages.targets": ["findings"], "features.model": model})
    run_direct(config, scratch / "store")
    return open_run(scratch / "store")


def _hashes(paths: list[Path]) -> Array:
    import imagehash

    return np.array([imagehash.phash(Image.open(path)).hash.ravel() for path in paths])


def _cost(name: str, run: Run) -> Line:
    seconds = {stage.name: stage.seconds for stage in run.record.stages}
    share = seconds["copies"] / (sum(seconds.values()) - seconds["copies"])
    measured = f"{seconds['copies']:.1f} s, {share:.0%} of the other stages"
    return Line(f"{name}: the `copies` stage", measured, "25%", share <= 0.25)
