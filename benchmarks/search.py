"""Exact search on images, on noise and on a model's vectors."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from benchmarks import data
from benchmarks.harness import Line, isolated

_WIDTH = 64
_INPUTS = (
    "60,000 Fashion-MNIST images",
    "30,000 x 384 of noise",
    "30,000 mixtures of DINOv2 features",
)


def search(scratch: Path) -> Iterator[Line]:
    for name in _INPUTS:
        np.save(path := scratch / "points.npy", _points(name, scratch))
        yield Line(f"Exact search, k = {_WIDTH}: {name}", str(isolated(_searching, path)))


def _points(name: str, scratch: Path) -> Array:
    random = np.random.default_rng(0)
    if "Fashion" in name:
        return data.fashion()[0].reshape(60_000, -1)
    if "noise" in name:
        return random.standard_normal((30_000, 384), np.float32)
    flowers = data.labelled("flowers", scratch)[0]
    shares = random.dirichlet(np.ones(4), 30_000).astype(np.float32)
    return np.asarray(np.vecmat(shares, flowers[random.integers(len(flowers), size=shares.shape)]))


def _searching(path: Path) -> Callable[[], None]:
    from anlle.lle_ops.blocks.runner import ThreadRunner
    from anlle.lle_ops.search.candidates import find

    points = np.load(path)
    find(points[:24_000], _WIDTH, ThreadRunner())  # Loads the kernels.

    def work() -> None:
        find(points, _WIDTH, ThreadRunner())

    return work
