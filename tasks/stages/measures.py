"""What the stages' statistics and plots share."""

from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# How many samples, other items and class names a stage shows.
EXAMPLES, LISTED, NAMED_CLASSES = 5, 10, 25
_BINS = 50


def quantiles(values: Array) -> dict[str, float]:
    if not len(values):
        return {}
    marks = np.quantile(values, [0, 0.05, 0.5, 0.95, 1], method="nearest").tolist()
    return dict(zip(("min", "p5", "median", "p95", "max"), marks, strict=True))


def largest(values: Array, count: int) -> Array:
    """The positions of the largest values, in falling order."""
    return np.argsort(-values, kind="stable")[:count]


def radius(points: Array) -> float:
    return float(np.sqrt(points.var(axis=0).sum()))


def histogram(axes: "Axes", values: Array, name: str, counted: str = "samples") -> None:
    low, high = float(values.min()), float(values.max())
    if values.dtype.kind in "iu":
        step = (high - low) // _BINS + 1
        edges = np.arange(low, high + step + 1, step) - 0.5
    else:
        # Values that differ by rounding alone leave no room for bins between them.
        margin = 1e-6 * max(abs(low), abs(high)) or 0.5
        edges = np.linspace(low - margin, high + margin, _BINS + 1)
    axes.stairs(np.histogram(values, edges)[0], edges, fill=True)
    axes.set(xlabel=name, ylabel=counted)
