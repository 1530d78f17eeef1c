"""Suggested labels beside 1-NN, PCA and logistic regression, on the same features."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors

from anlle import ANLLEClassifier
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.wording import counted
from benchmarks import data
from benchmarks.harness import Line

_DRAWS = 3


def dense(scratch: Path) -> Iterator[Line]:
    """Leave-one-out, with every sample labelled."""
    rows = []
    for name in (*data.LABELLED, data.ALL_FASHION):
        points, labels = data.labelled(name, scratch)
        model, floats = ANLLEClassifier().fit(points, labels), points.astype(np.float32)
        right, reduced = model.suggested_ == labels, PCA(30, random_state=0).fit_transform(floats)
        rows.append(100 * np.array([right.mean(), _1nn(floats, labels), _1nn(reduced, labels)]))
        error, (ours, *peers) = _calibration_error(model.confidence_, right), rows[-1]
        yield Line(
            f"Suggestions: {name}",
            f"{_told(rows[-1])}; calibration error {error:.3f}",
            "at most 0.5 below either; error under 0.05; 89 at 60,000",
            bool(ours >= max(*peers, 89.5 * (name == data.ALL_FASHION)) - 0.5 and error < 0.05),
        )
    ours, *peers = mean = np.mean(rows[:-1], axis=0)
    yield Line("Mean of the first five", _told(mean), "1 above both", bool(ours >= max(peers) + 1))


def few(scratch: Path) -> Iterator[Line]:
    """Accuracy on the unlabelled samples, of at most 4,000. Unequal classes range from 1 to 10."""
    warnings.simplefilter("ignore")
    sets = [data.labelled(name, scratch) for name in data.LABELLED]
    for unequal in (False, True):
        for count, wanted in ((1, 10), (5, 5)):
            draws = [
                _few(*each, count, np.random.default_rng(seed), unequal=unequal)
                for each in sets
                for seed in range(_DRAWS)
            ]
            ours, theirs = 100 * np.mean(draws, axis=0)
            yield Line(
                f"{counted(count, 'label')} a class, {'unequal' if unequal else 'whole'} classes",
                f"{ours:.1f}; logistic regression {theirs:.1f}",
                f"{wanted} points above",
                bool(ours >= theirs + wanted),
            )


def _few(
    points: Array, labels: Array, count: int, random: np.random.Generator, *, unequal: bool
) -> tuple[float, float]:
    order, classes = random.permutation(len(labels))[:4_000], np.unique(labels)
    shares = random.permutation(np.geomspace(0.1 if unequal else 1, 1, len(classes)))
    groups = [order[labels[order] == each] for each in classes]
    known = np.concatenate([rows[:count] for rows in groups])
    sizes = [
        max(round(share * len(rows)), count + 1) for share, rows in zip(shares, groups, strict=True)
    ]
    rest = np.concatenate([rows[count:size] for rows, size in zip(groups, sizes, strict=True)])
    given = np.concatenate([labels[known], np.full(len(rest), -1)])
    ours = ANLLEClassifier().fit(points[np.r_[known, rest]], given).transduction_[len(known) :]
    scaled = (points - points.mean(axis=0)) / points.std()
    theirs = (
        LogisticRegression(max_iter=1_000).fit(scaled[known], labels[known]).predict(scaled[rest])
    )
    return (ours == labels[rest]).mean(), (theirs == labels[rest]).mean()


def _1nn(points: Array, labels: Array) -> float:
    nearest = NearestNeighbors(n_neighbors=1).fit(points).kneighbors(return_distance=False)
    return float((labels[nearest[:, 0]] == labels).mean())


def _calibration_error(confidence: Array, right: Array) -> float:
    """The expected calibration error, over ten equal bins."""
    bins = (10 * confidence).astype(int).clip(max=9)
    return float(np.abs(np.bincount(bins, right - confidence)).sum() / len(right))


def _told(accuracies: Array) -> str:
    return "{:.2f}; 1-NN {:.2f}; PCA {:.2f}".format(*accuracies)
