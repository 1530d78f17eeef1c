"""The estimator beside scikit-learn and beside a bare matrix product; the pipeline beside both."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from anlle.lle_ops.blocks.rows import Array, slices
from anlle.lle_ops.scores.surfaces import affine_r2
from benchmarks import data
from benchmarks.harness import Line, anlle, apart, isolated, settings, shares

_DIMENSION = {"fashion": 30, "untied": 30, "roll": 2}
# From this R² or rank correlation on, a coordinate of the roll counts as recovered.
_RECOVERED = 0.95


def peer(scratch: Path) -> Iterator[Line]:
    from scipy.linalg import subspace_angles

    for kind, name, n in (("untied", "Fashion-MNIST", 20_000), ("roll", "Swiss roll", 100_000)):
        ours, theirs = isolated(_ours, kind, n, "knn"), isolated(_scikit_learn, kind, n)
        ratio = theirs.seconds / ours.seconds
        wanted = 8 if kind == "roll" else 15
        angle = subspace_angles(ours.result, theirs.result).max()
        yield Line(
            f"{name}, N = {n:,}, k = 12, d = {_DIMENSION[kind]}, against scikit-learn",
            f"{ours} against {theirs}: {ratio:.1f} times as fast; largest angle {angle:.0e}",
            f"at least {wanted} times, angle below 1e-4",
            ratio >= wanted and angle < 1e-4,
        )


def fashion(scratch: Path) -> Iterator[Line]:
    product = isolated(_bare_product)
    yield Line("Fashion-MNIST, N = 60,000: a bare blockwise float32 X·Xᵀ", str(product))
    apart(data.save_fashion, source := scratch / "fashion.npy")
    for rule, most, gigabytes in (("knn", 1.5, 2), ("adaptive", 0.5, 1.5)):
        ours = isolated(_ours, "fashion", 60_000, rule)
        ratio = ours.seconds / product.seconds
        yield Line(
            f"The estimator on it, `{rule}`, d = 30",
            f"{ours}: {ratio:.2f} times the product",
            f"at most {most} times, under {gigabytes} GB",
            ratio <= most and ours.peak_bytes < gigabytes * 1e9,
        )
        run = anlle(scratch / rule, "run", source, "--direct", *settings(neighbors__rule=rule))
        ratio = run.seconds / ours.seconds
        yield Line(
            f"The pipeline on it, `{rule}`",
            f"{run}: {ratio:.2f} times the estimator; {shares(run)}",
            "at most 1.3 times",
            ratio <= 1.3,
        )


def million(scratch: Path) -> Iterator[Line]:
    from scipy.stats import spearmanr

    small, large = (isolated(_ours, "roll", n, "knn") for n in (100_000, 1_000_000))
    ratio = large.seconds / small.seconds
    truth = data.samples("roll", 1_000_000)[1]
    in_order = max(abs(spearmanr(column, truth[:, 0]).statistic) for column in large.result.T)
    angle, height = (affine_r2(large.result, coordinate[:, None]) for coordinate in truth.T)
    shape = "unrolled" if min(angle, height) >= _RECOVERED else "not unrolled"
    yield Line(
        "Swiss roll, N = 1,000,000, against N = 100,000",
        f"{large} against {small}: {ratio:.1f} times; {shape}: R² {angle:.2f} for the "
        f"angle (rank correlation {in_order:.3f}) and {height:.2f} for the height",
        "the angle in order, at most 20 times, under 8 GB",
        in_order >= _RECOVERED and ratio <= 20 and large.peak_bytes < 8e9,
    )


def _ours(kind: str, n: int, rule: str) -> Callable[[], Array]:
    from anlle import ANLLE

    warnings.simplefilter("ignore")
    points, model = data.samples(kind, n)[0], ANLLE(_DIMENSION[kind], neighbors=rule)
    model.fit(points[:5000])  # Loads the compiled kernels, as importing does for the peer.
    return lambda: model.fit_transform(points)


def _scikit_learn(kind: str, n: int) -> Callable[[], Array]:
    from sklearn.manifold import LocallyLinearEmbedding

    points = data.samples(kind, n)[0]
    model = LocallyLinearEmbedding(
        n_neighbors=12,
        n_components=_DIMENSION[kind],
        eigen_solver="arpack",
        n_jobs=-1,
        random_state=0,
    )
    return lambda: model.fit_transform(points)


def _bare_product() -> Callable[[], None]:
    points = data.samples("fashion", 60_000)[0].astype(np.float32)
    out = np.empty((2000, len(points)), np.float32)

    def work() -> None:
        for rows in slices(len(points), len(out)):
            np.matmul(points[rows], points.T, out=out)

    return work
