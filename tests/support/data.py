"""Seeded inputs, easy and hard, and the measures that say whether they were embedded well.

A builder that adds rows to a data set appends them, so the clean rows come first.
"""

import zipfile
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image
from scipy.io import loadmat
from scipy.spatial import KDTree
from scipy.stats import spearmanr
from sklearn.datasets import load_digits, make_swiss_roll


def swiss_roll(n=1000, seed=0, noise=0.0):
    """The points, and each one's angle."""
    return make_swiss_roll(n, noise=noise, random_state=seed)


def helix(n, seed=0):
    """Points at random along a curve, and each one's position on it."""
    position = 12 * np.random.default_rng(seed).random(n)
    return np.column_stack([np.cos(position), np.sin(position), position / 3]), position


def digits(n=1000, seed=0):
    """Distinct 8 x 8 images, flattened, and their labels."""
    images, labels = _digits()
    rows = np.random.default_rng(seed).permutation(len(images))[:n]
    return images[rows], labels[rows]


def gaussian(n, n_features, seed=0):
    return np.random.default_rng(seed).standard_normal((n, n_features))


def grid(side, n_axes=2, n_features=None):
    """A regular grid, full of tied distances, padded with zeros to `n_features`."""
    points = np.indices((side,) * n_axes, dtype=np.float64).reshape(n_axes, -1).T
    return np.pad(points, [(0, 0), (0, (n_features or n_axes) - n_axes)])


def rotated(points, n_features=None, seed=0):
    """The same shape, turned at random in a space of `n_features` dimensions."""
    axes = np.linalg.qr(gaussian(n_features or points.shape[1], points.shape[1], seed + 100))[0]
    return points @ axes.T


def with_copies(points, count, row=0):
    return np.vstack([points, np.tile(points[row], (count, 1))])


def with_near_duplicates(points, count=50, noise=1e-3, row=0, seed=0):
    """`count` near-copies of a row, each about `noise` times the usual spacing away from it."""
    jitter = gaussian(count, points.shape[1], seed + 200) / np.sqrt(points.shape[1])
    return np.vstack([points, points[row] + noise * spacing(points) * jitter])


def with_outlier(points, factor=1000, seed=0):
    """One more sample, `factor` times as far from the mean as the farthest."""
    direction = gaussian(1, points.shape[1], seed + 300)
    offset = factor * _radius(points) * direction / np.linalg.norm(direction)
    return np.vstack([points, points.mean(axis=0) + offset])


def far_apart(first, second, factor=100):
    """Both groups, the second moved `factor` times the first's radius away."""
    return np.vstack([first, second + factor * _radius(first) / np.sqrt(first.shape[1])])


def near_ten_thousand(n, n_features, seed=0):
    """Distinct float32 rows of whole numbers near 10,000, where float32 products cancel."""
    steps = np.random.default_rng(seed).integers(0, 12 if n_features < 8 else 2, (n, n_features))
    return (10_000 + np.unique(steps, axis=0)).astype(np.float32)


def full_range_bytes(n, n_features, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (n, n_features), dtype=np.uint8)


def usps(folder):
    """(10, 1100, 256) images: digit, image in file order, pixel."""
    return loadmat(folder / "usps_all.mat")["data"].T


def usps_split(images, seed=None):
    """100 training and 200 test images a digit, and their labels; in file order without a seed."""
    if seed is not None:
        rng = np.random.default_rng(seed)
        images = np.array([digit[rng.permutation(len(digit))] for digit in images])
    return (*_labelled(images[:, :100]), *_labelled(images[:, 100:300]))


def orl(folder):
    """(40, 10, 10304) images: subject, image, pixel."""
    with zipfile.ZipFile(folder / "att_faces.zip") as archive:
        names = [f"s{subject}/{i}.pgm" for subject in range(1, 41) for i in range(1, 11)]
        return np.array([Image.open(archive.open(name)) for name in names]).reshape(40, 10, -1)


def orl_fold(images, fold):
    return (*_labelled(np.delete(images, fold, axis=1)), *_labelled(images[:, [fold]]))


def spacing(points):
    """The median distance to the nearest other point."""
    return np.median(KDTree(points).query(points, 2)[0][:, 1])


def unrolling(embedding, position):
    """The best rank correlation of a coordinate with the true position."""
    return max(abs(spearmanr(column, position).statistic) for column in embedding.T)


def neighbors_kept(points, embedding, k=10):
    """The share of each point's k nearest that are still among them in the embedding."""
    before, after = (KDTree(x).query(x, k + 1)[1][:, 1:] for x in (points, embedding))
    return (before[:, :, None] == after[:, None, :]).any(axis=2).mean()


@dataclass(frozen=True)
class OnDisk:
    """Hands out copies of rows and nothing else, as a stored array does."""

    _array: np.ndarray

    @property
    def shape(self):
        return self._array.shape

    @property
    def dtype(self):
        return self._array.dtype

    def __getitem__(self, rows):
        assert isinstance(rows, slice) or rows.ndim == 1
        block = self._array[rows].copy()
        block.flags.writeable = False
        return block


@cache
def _digits():
    return load_digits(return_X_y=True)


def _radius(points):
    return np.linalg.norm(points - points.mean(axis=0), axis=1).max()


def _labelled(by_class):
    n_classes, each, n_features = by_class.shape
    return by_class.reshape(-1, n_features), np.repeat(np.arange(n_classes), each)
