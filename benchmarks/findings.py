"""Findings beside cleanlab's `Datalab.find_issues(features=...)`, with planted faults.

cleanlab is no dependency. Install `cleanlab[datalab]` to have its figures.
"""

import contextlib
import io
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from anlle import open_run
from anlle.configs.loading import load_config
from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.pipeline.loop import run_direct
from benchmarks import data, planted
from benchmarks.harness import Line, anlle

_DRAWS = 3
_STAGES = ("photometry", "copies", "findings")
_SCORES = "AP {:.3f}; cleanlab {:.3f}. Flags: precision {:.2f}, recall {:.2f}"


@dataclass(frozen=True)
class Collection:
    name: str
    points: Array
    labels: Array
    scratch: Path

    def findings(self, labels: Array | None = None) -> pd.DataFrame:
        """Of a whole run. -1 is no label."""
        labels = self.labels if labels is None else labels
        path, store = self.scratch / f"{self.name}.npz", self.scratch / "findings"
        np.savez(path, samples=self.points, labels=np.where(labels < 0, "", labels.astype(str)))
        run_direct(load_config(str(path)), store)
        return open_run(store).findings()

    def cleanlab(self, kind: str, labels: Array | None = None) -> Any:
        """Its table of one kind of issue, or None if it is not installed."""
        if not find_spec("cleanlab"):
            return None
        from cleanlab import Datalab

        lab = Datalab({"y": self.labels if labels is None else labels}, label_name="y", verbosity=0)
        # Its worker processes need `fork`, and this process was spawned.
        alone = {"clean_learning_kwargs": {"find_label_issues_kwargs": {"n_jobs": 1}}}
        options = alone if kind == "label" else {}
        with contextlib.redirect_stdout(io.StringIO()):
            lab.find_issues(features=self.points.astype(np.float32), issue_types={kind: options})
        return lab.get_issues(kind)


def findings(scratch: Path) -> Iterator[Line]:
    flowers, random = planted.flowers(scratch), np.random.default_rng(0)
    images, labels = data.fashion()
    sets = [
        Collection("flowers", flowers.points, flowers.labels, scratch),
        *(Collection(name, *data.labelled(name, scratch), scratch) for name in ("digits", "USPS")),
        Collection(
            "Fashion", images[-8000:].reshape(8000, -1), labels[-8000:].astype(int), scratch
        ),
    ]
    gains = []
    for each in sets:
        yield _clean(each)
        yield _wrong_labels(each, random)
        chosen, at_random = _labelled_next(each, random)
        gains.append(chosen - at_random)
        yield Line(
            f"{each.name}: labels by `label_next`", f"{chosen:.1f}%; random {at_random:.1f}%"
        )
        if each.name == "flowers":
            foreign = flowers.foreign
        else:
            foreign = planted.foreign_pixels(each.name, each.points, len(each.points) // 50, random)
        yield _foreign(each, foreign)
    gain = np.mean(gains)
    yield Line("Mean gain of `label_next`", f"{gain:.1f} points", "4 points", bool(gain >= 4))


def cost(scratch: Path) -> Iterator[Line]:
    images, labels = data.fashion()
    np.savez(path := scratch / "fashion.npz", samples=images, labels=labels)
    run = anlle(scratch / "store", "run", path, "--direct")
    np.savez(path, samples=images)
    for name, each in (("all", run), ("no", anlle(scratch / "store", "run", path, "--direct"))):
        own = sum(stage["seconds"] for stage in each.result["stages"] if stage["name"] in _STAGES)
        share = own / run.seconds
        measured = f"{own:.1f} s, {share:.1%} of a first run"
        yield Line(f"Findings of 60,000 images, {name} labels", measured, "15%", share <= 0.15)


def _clean(each: Collection) -> Line:
    table = each.findings()
    flags = {
        "wrong labels": table.is_mislabel,
        "duplicates": table.duplicate_group >= 0,
        "outliers": table.is_outlier,
    }
    rates = ", ".join(f"{name} {flag.mean():.1%}" for name, flag in flags.items())
    return Line(f"{each.name}: nothing planted", rates)


def _wrong_labels(each: Collection, random: np.random.Generator) -> Line:
    draws = []
    for _ in range(_DRAWS):
        given = planted.with_wrong_labels(each.labels, 0.05, random)
        wrong, table, peer = (
            given != each.labels,
            each.findings(given),
            each.cleanlab("label", given),
        )
        ours = average_precision_score(wrong, table.mislabel_score)
        theirs = np.nan if peer is None else average_precision_score(wrong, -peer.label_score)
        draws.append([ours, theirs, *_precision_and_recall(table.is_mislabel.to_numpy(), wrong)])
    ours, theirs, precision, recall = np.mean(draws, axis=0)
    enough = ours >= 0.88 * (each.name != "Fashion")
    flags_well = min(precision, recall) >= 0.8 * (each.name == "flowers")
    return Line(
        f"{each.name}: 5% wrong labels",
        _SCORES.format(ours, theirs, precision, recall),
        "AP 0.88 but on Fashion, above cleanlab's; flags 0.8 on the flowers",
        bool(enough and flags_well and ours > theirs),
    )


def _foreign(each: Collection, foreign: Array) -> Line:
    labels = np.concatenate([each.labels, np.arange(len(foreign)) % (each.labels.max() + 1)])
    mixed = Collection(each.name, np.vstack([each.points, foreign]), labels, each.scratch)
    truth, table, peer = (
        np.arange(len(labels)) >= len(each.points),
        mixed.findings(),
        mixed.cleanlab("outlier"),
    )
    ours = average_precision_score(truth, table.outlier_score)
    theirs = np.nan if peer is None else average_precision_score(truth, -peer.outlier_score)
    precision, recall = _precision_and_recall(table.is_outlier.to_numpy(), truth)
    return Line(
        f"{each.name}: {len(foreign)} foreign images",
        _SCORES.format(ours, theirs, precision, recall),
        "at least cleanlab's",
        bool(ours >= theirs),
    )


def _labelled_next(each: Collection, random: np.random.Generator) -> tuple[float, float]:
    """The suggestions' accuracy (%), given three times as many labels as there are classes."""
    n, count = len(each.labels), 3 * (each.labels.max() + 1)

    def accuracy(known: Array) -> float:
        suggested = each.findings(np.where(known, each.labels, -1)).suggested
        return 100 * float((suggested == each.labels.astype(str))[~known].mean())

    chosen = each.findings(np.full(n, -1)).label_next.to_numpy() <= count
    at_random = [accuracy(random.permutation(n) < count) for _ in range(_DRAWS)]
    return accuracy(chosen), float(np.mean(at_random))


def _precision_and_recall(flagged: Array, truth: Array) -> tuple[float, float]:
    right = (flagged & truth).sum()
    return right / max(flagged.sum(), 1), right / truth.sum()
