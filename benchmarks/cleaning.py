"""What `anlle clean` makes of real faults, and how it and `anlle correct` scale.

It reads cifar.zip from ANLLE_DATA_DIR, as `mislabels` does. ANLLE_STORE may keep the features.
"""

import os
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from anlle import open_run
from benchmarks.harness import Line, anlle, settings

_FINDINGS = ("--direct", *settings(stages__targets="findings"))


def cifar(scratch: Path) -> Iterator[Line]:
    with zipfile.ZipFile(Path(os.environ["ANLLE_DATA_DIR"], "cifar.zip")) as archive:
        archive.extractall(scratch)
    store, data = Path(os.environ.get("ANLLE_STORE") or scratch / "store"), scratch / "cifar"
    labels = pd.read_csv(data / "labels.csv", index_col="file")
    labels[["single"]].to_csv(table := scratch / "single.csv")
    anlle(store, "run", data / "images", *_FINDINGS, *settings(source__labels=table))
    first = open_run(store).findings()
    anlle(store, "clean", "-o", out := scratch / "clean", "--accept", "all")
    kept = pd.read_csv(out / "kept.csv", index_col="id")

    train, given = kept[kept.part == "train"], labels[labels.index.str.startswith("train/")]
    right = (train.label == labels.original[train.index]).mean()
    text = f"{right:.1%}, from {(given.single == given.original).mean():.1%}"
    yield Line("Training images that are rightly labelled", text, "92%", right >= 0.92)
    pairs = pd.read_csv(data / "copies.csv")
    leaks = pairs[pairs.file.str.startswith("train/") != pairs.twin.str.startswith("train/")]
    left = leaks.file.isin(kept.index) & leaks.twin.isin(kept.index)
    text = f"{left.sum()} of {len(leaks)}, {left.mean():.1%}"
    yield Line("Known leaks that remain", text, "15%", left.mean() <= 0.15)
    yield Line("Images kept", f"{(share := len(kept) / len(first)):.1%}", "85%", share >= 0.85)

    anlle(store, "run", out, *_FINDINGS)
    second = open_run(store).findings()
    for name, query in (("leaks", "is_leak"), ("checked copies", "duplicate_kind == 'copy'")):
        was, now = (len(each.query(query)) for each in (first, second))
        yield Line(
            f"A run on the clean folder: {name}", f"{now}, from {was}", "1/20", 20 * now <= was
        )


def scale(scratch: Path) -> Iterator[Line]:
    seconds = []
    for n in (10_000, 100_000):
        folder, random = scratch / str(n), np.random.default_rng(0)
        classes, labels = random.integers(64, 192, (10, 6, 6)), random.integers(10, size=n)
        ids = [f"{label}/{number}.png" for number, label in enumerate(labels)]
        for label in range(10):
            (folder / "images" / str(label)).mkdir(parents=True)
        for id_, label in zip(ids, labels, strict=True):
            pixels = classes[label] + random.integers(-40, 40, (6, 6))
            Image.fromarray(pixels.astype(np.uint8)).save(folder / "images" / id_)
        rows = {"id": ids[::10], "label": "other", "exclude": np.arange(n // 10) % 2}
        pd.DataFrame(rows).to_csv(folder / "given.csv", index=False)
        anlle(store := folder / "store", "run", folder / "images", *_FINDINGS)
        merged = anlle(store, "correct", folder / "given.csv")
        linked = anlle(store, "clean", "-o", folder / "clean", "--link")
        seconds.append([merged.seconds, linked.seconds])
        work = f"{n:,} inputs, {n // 10:,} decisions"
        yield Line(work, f"`correct` {merged}; `clean --link` {linked}")
    ratios = np.divide(seconds[1], seconds[0])
    text = "{:.1f} and {:.1f} times the time".format(*ratios)
    yield Line("Ten times as many", text, "in proportion", bool(ratios.max() <= 12))
