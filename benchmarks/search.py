"""Exact search, beside the earlier release in the folder `ANLLE_EARLIER`."""

import hashlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from benchmarks import data
from benchmarks.harness import Line, isolated, use_release

_WIDTH = 64
_INPUTS = {
    "60,000 Fashion-MNIST images": 3.5,
    "30,000 x 384 of noise": 1 / 1.1,
    "30,000 mixtures of DINOv2 features": 1 / 1.1,
}


def search(scratch: Path) -> Iterator[Line]:
    earlier = os.environ.get("ANLLE_EARLIER")
    for name, wanted in _INPUTS.items():
        np.save(path := scratch / "points.npy", _points(name, scratch))
        work, now = f"Exact search, k = {_WIDTH}: {name}", isolated(_searching, path, None)
        if earlier is None:
            yield Line(work, str(now))
            continue
        before = isolated(_searching, path, earlier)
        ratio, same = before.seconds / now.seconds, now.result == before.result
        yield Line(
            work,
            f"{now}; the first release {before}: {ratio:.2f} times as fast, with "
            f"{'the same' if same else 'other'} neighbours and distances",
            f"{wanted:.2f} times as fast, with the same result",
            ratio >= wanted and same,
        )


def _points(name: str, scratch: Path) -> Array:
    random = np.random.default_rng(0)
    if "Fashion" in name:
        return data.fashion()[0].reshape(60_000, -1)
    if "noise" in name:
        return random.standard_normal((30_000, 384), np.float32)
    flowers = data.labelled("flowers", scratch)[0]
    shares = random.dirichlet(np.ones(4), 30_000).astype(np.float32)
    return np.asarray(np.vecmat(shares, flowers[random.integers(len(flowers), size=shares.shape)]))


def _searching(path: Path, release: str | None) -> Callable[[], str]:
    use_release(release)
    from anlle.lle_ops.search.candidates import find

    if release is None:
        from anlle.lle_ops.blocks.runner import ThreadRunner
    else:
        from anlle.lle_ops.runner import ThreadRunner

    points = np.load(path)
    find(points[:24_000], _WIDTH, ThreadRunner())  # Loads the kernels.

    def work() -> str:
        found = find(points, _WIDTH, ThreadRunner())
        return hashlib.sha256(found.columns.tobytes() + found.distances.tobytes()).hexdigest()

    return work
