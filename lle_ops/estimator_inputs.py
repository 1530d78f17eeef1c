"""What every scikit-learn estimator here does with `X`, `y` and `n_jobs`.

An input is a row of `X`. A sample is a distinct content: identical inputs are one sample.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from math import isqrt, prod
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from anlle.lle_ops.blocks.rows import Array, slices
from anlle.lle_ops.blocks.runner import Budget, Runner, ThreadRunner, available_cores
from anlle.lle_ops.blocks.samples import content_hashes, distinct, lookup, require_enough
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.neighbors.convex import CANDIDATES, convex_graph_for
from anlle.lle_ops.neighbors.convex_graph import ConvexGraph
from anlle.lle_ops.neighbors.search_plan import search
from anlle.lle_ops.registry import METRICS
from anlle.lle_ops.search.candidates import Candidates
from anlle.lle_ops.valid_settings import IMAGE_METRICS

# Sparse input is made dense, and fitting copies it once more: this many values are 2 GB in float64.
MOST_SPARSE_VALUES = 250_000_000
# A metric works in float64, so it gets a batch at a time.
_METRIC_VALUES = 1 << 18
# New rows are met in batches, in which no array has more than about this many values.
_BATCH_VALUES = 1 << 23


@dataclass(frozen=True)
class FeatureMap:
    """A metric, as a map from rows of `X` to points whose Euclidean distance is that metric.

    An estimator keeps the one that it was fitted with, whatever `set_params` changes afterwards.
    """

    metric: str = "euclidean"
    image_shape: tuple[int, ...] | None = None

    def __call__(self, rows: Array) -> Array:
        if self.metric == "euclidean" or not len(rows):
            return rows
        shape = rows.shape[1:]
        if self.metric in IMAGE_METRICS:
            shape = tuple(self.image_shape or (isqrt(shape[0]),) * 2)
            if prod(shape) != rows.shape[1] or len(shape) not in (2, 3):
                raise InputError(
                    f"The {self.metric!r} metric needs an image_shape, (height, width) or (height, "
                    f"width, channels), that holds the {rows.shape[1]} features."
                )
        metric, images = METRICS.load(self.metric), rows.reshape(-1, *shape)
        batches = slices(len(images), _METRIC_VALUES // rows.shape[1])
        return np.concatenate([metric(images[batch]) for batch in batches])


@dataclass(frozen=True)
class KnownSamples:
    """What an estimator keeps of its `Samples`, to recognise them and to weigh others on them."""

    points: Array
    hashes: Array
    features: FeatureMap

    def batches(
        self, inputs: Array, runner: Runner, n_outputs: int = 1
    ) -> Iterator[tuple[Array, ConvexGraph | None]]:
        """Yield, for each batch of `inputs`, which fitted sample each row is, and weights.

        A row that was not fitted has the sample -1. The weights are those rows' convex weights, or
        None if there are no such rows. `n_outputs` is how many values the caller makes for each
        row.
        """
        rows = lookup(self.hashes, content_hashes(inputs))
        widest = max(CANDIDATES, n_outputs, inputs.shape[1], self.points.shape[1])
        for batch in slices(len(inputs), _BATCH_VALUES // widest):
            new = self.features(inputs[batch][rows[batch] < 0])
            yield rows[batch], convex_graph_for(new, self.points, runner)[0] if len(new) else None


@dataclass(frozen=True)
class Samples:
    """The distinct rows of `X`, in the order of their hashes, so that `X`'s own does not matter.

    `points` (n_samples, n_features), `hashes` and `first_input` have an entry for each sample.
    `of_input` (n_inputs,) is each input's sample: `values[of_input]` is in the order of `X`.
    """

    points: Array
    hashes: Array
    first_input: Array
    of_input: Array

    @classmethod
    def among(cls, inputs: Array, features: FeatureMap) -> Self:
        """The samples of validated `inputs`, or an error if they are too few or not finite."""
        hashes = content_hashes(inputs)
        first, of_input = distinct(hashes)
        require_enough(len(inputs), len(first))
        return cls(features(_narrowest(inputs)[first]), hashes[first], first, of_input)

    def __len__(self) -> int:
        return len(self.hashes)

    def name(self, sample: int) -> str:
        """What a message calls a sample."""
        return f"row {self.first_input[sample]}"

    def candidates(self, how: str, runner: Runner) -> Candidates:
        """Return each sample's nearest others, as many as the convex weights need.

        `how` is an estimator's `search`.
        """
        width = min(CANDIDATES, len(self) - 1)
        return search(self.points, width, runner, approximate=how == "approximate")

    def known(self, features: FeatureMap) -> KnownSamples:
        return KnownSamples(self.points, self.hashes, features)


def check_choice(parameter: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{parameter} must be {' or '.join(map(repr, choices))}, not {value!r}.")


def check_search(how: str, metric: str) -> None:
    """Refuse an unknown `search` or `metric`."""
    check_choice("search", how, ("exact", "approximate"))
    METRICS.check(metric)


def validated(estimator: BaseEstimator, X: ArrayLike, *, reset: bool) -> Array:
    """`X` as a dense (n_inputs, n_features) array. `reset` records its columns, as `fit` must."""
    # `content_hashes` checks for NaN and infinity, and can name the row. `Samples` has its own
    # minimum number of samples to report.
    checked = validate_data(
        estimator,
        X,
        reset=reset,
        accept_sparse="csr",
        dtype=[np.float64, np.float32, np.uint8],
        ensure_all_finite=False,
        ensure_min_samples=0 if reset else 1,
    )
    if issparse(checked) and prod(checked.shape) > MOST_SPARSE_VALUES:
        rows, columns = checked.shape
        raise InputError(
            f"Sparse input is made dense, and {rows:,} rows of {columns:,} features are more than "
            f"the limit of {MOST_SPARSE_VALUES:,} values. Reduce the features first, as with "
            "sklearn.decomposition.TruncatedSVD, or pass fewer rows at a time."
        )
    inputs: Array = checked.toarray() if issparse(checked) else checked
    return inputs


def label_codes(y: ArrayLike, n_inputs: int) -> tuple[Array, Array]:
    """The sorted classes of `y`, and each input's index among them.

    That index is -1 for no label: -1, NaN, None or "".
    """
    import pandas as pd

    labels = pd.Series(np.asarray(y, dtype=object).ravel())
    if len(labels) != n_inputs:
        raise InputError(f"y has {len(labels)} labels for {n_inputs} samples.")
    codes, classes = pd.factorize(labels.mask(labels.isin([-1, ""])), sort=True)
    return np.asarray(classes.tolist()), np.asarray(codes)


def runner_for(n_jobs: int | None) -> ThreadRunner:
    """A runner with `n_jobs` threads. None and -1 mean all cores, -2 all but one, and so on."""
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs):
        raise InputError(f"n_jobs must be a number of threads, or None for all, not {n_jobs!r}.")
    wanted = n_jobs or -1
    workers = wanted if wanted > 0 else max(available_cores() + 1 + wanted, 1)
    return ThreadRunner(Budget(workers=workers))


def warn(messages: list[str]) -> None:
    """Issue each message as a warning, at the line that called the estimator."""
    for message in messages:
        warnings.warn(message, stacklevel=3)


def _narrowest(inputs: Array) -> Array:
    """The same values in the fewest bytes: gathering neighbours is bound by memory traffic."""
    for dtype in (np.uint8, np.float32):
        with np.errstate(over="ignore", invalid="ignore"):
            if np.array_equal(inputs[:16].astype(dtype), inputs[:16]):
                narrow = inputs.astype(dtype, copy=False)
                if np.array_equal(narrow, inputs):
                    return narrow
    return inputs
