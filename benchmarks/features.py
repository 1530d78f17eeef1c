"""What the built-in model gains over pixels on small, aligned, grey images."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from benchmarks.data import fashion
from benchmarks.harness import Line, anlle, settings

DIMENSION = 30


def features(scratch: Path) -> Iterator[Line]:
    """Leave-one-out 1-NN accuracy."""
    for name, (images, labels) in {"ORL": _orl(), "Fashion-MNIST": fashion(300)}.items():
        np.savez(data := scratch / f"{name}.npz", samples=images, labels=labels)
        for model in ("pixels", "builtin"):
            options = settings(features__model=model, embedding__dims=DIMENSION)
            metrics = anlle(scratch / model, "run", data, "--direct", *options).result["metrics"]
            ours, raw = metrics["accuracy"][str(DIMENSION)], metrics["baselines"]["raw"]
            pca = metrics["baselines"]["pca"][str(DIMENSION)]
            measured = f"embedding {ours:.1%}, plain 1-NN {raw:.1%}, PCA {pca:.1%}"
            yield Line(f"{name}, {model}", measured)


def _orl() -> tuple[Array, Array]:
    """The first five images of each of the 40 subjects."""
    from anlle.configs.schema import Source
    from anlle.tasks.sources.datasets.named import orl

    table = orl(Source(dataset="orl"))
    assert table.labels is not None
    rows = np.flatnonzero(np.arange(400) % 10 < 5)
    return table.samples[rows], table.labels[rows]
