"""The suggestions as a scikit-learn classifier."""

from collections.abc import Iterator
from copy import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.estimator_inputs import (
    FeatureMap,
    Samples,
    check_search,
    label_codes,
    runner_for,
    validated,
    warn,
)
from anlle.lle_ops.neighbors.convex import convex_graph
from anlle.lle_ops.scores.classes import class_of_each
from anlle.lle_ops.scores.sets import Sets
from anlle.lle_ops.scores.suggestions import Votes, suggest_by_set
from anlle.lle_ops.wording import counted


class ANLLEClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Labels voted by LLE's convex weights, and propagated where few samples have one.

    Parameters
    ----------
    metric : str, default="euclidean"
        Also "cosine" and, for images, "imed" or "gradients".
    image_shape : tuple of int, optional
        What a row is reshaped to for a metric of images; a square if not given.
    search : {"exact", "approximate"}, default="exact"
        How neighbours are found. "approximate" is faster on large data, and misses a few.
    n_jobs : int, optional
        Threads to use. All cores by default; -2 is all but one.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    transduction_ : ndarray of shape (n_samples,)
        Each row's own label, else that of an identical row, else `suggested_`.
    suggested_ : ndarray of shape (n_samples,)
        What the other samples vote for. Where no label reaches: -1, or "" if the classes are text.
    confidence_ : ndarray of shape (n_samples,)
        How likely `suggested_` is to be right; 0 where no label reaches.

    Examples
    --------
    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> ANLLEClassifier().fit(X, ["low", "", "", "", "", "high"]).predict([[1.5], [10.5]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self,
        *,
        metric: str = "euclidean",
        image_shape: tuple[int, ...] | None = None,
        search: str = "exact",
        n_jobs: int | None = None,
    ) -> None:
        self.metric = metric
        self.image_shape = image_shape
        self.search = search
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from all of `X`, dense or sparse. In `y`, -1, NaN, None and "" mean no label."""
        check_search(self.search, self.metric)
        runner, features = runner_for(self.n_jobs), FeatureMap(self.metric, copy(self.image_shape))
        samples = Samples.among(validated(self, X, reset=True), features)
        classes, codes = _classes_and_codes(y, len(samples.of_input))
        if classes[0] == -1:
            warn(["y holds only -1 and 1, so -1 is taken as a class. For no label, use NaN."])

        candidates = samples.candidates(self.search, runner)
        sets = Sets.by_distance(samples.points, candidates).unless_too_few()
        graph = convex_graph(*sets.among(samples.points, candidates, runner), runner)
        self._given = class_of_each(codes, samples.of_input, len(samples))
        self._votes, self._electorate = suggest_by_set(
            graph, self._given, len(classes), sets.of_row
        )
        self._known = samples.known(features)

        suggested = self._votes.suggested[samples.of_input]
        given = np.where(codes >= 0, codes, self._given[samples.of_input])
        decided = np.where(given >= 0, given, suggested)
        labels = np.append(classes, "" if classes.dtype.kind == "U" else -1)
        self.classes_ = classes
        self.transduction_, self.suggested_ = labels[decided], labels[suggested]
        self.confidence_ = self._votes.confidence[samples.of_input]
        if (unreached := np.flatnonzero(decided < 0)).size:
            warn(
                [
                    f"No label reaches {counted(len(unreached), 'row')}, such as {unreached[0]}. "
                    "Label a few."
                ]
            )
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The most probable class of each row. A fitted row gets its `transduction_`."""
        codes = np.concatenate([part.argmax(axis=1) for part in self._probabilities(X)])
        return np.asarray(self.classes_[codes])

    def predict_proba(self, X: ArrayLike) -> Array:
        """(n_samples, n_classes). Where no label reaches, all classes are equally probable."""
        return np.concatenate(list(self._probabilities(X)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _probabilities(self, X: ArrayLike) -> Iterator[Array]:
        check_is_fitted(self, "classes_")
        inputs, n_classes = validated(self, X, reset=False), len(self.classes_)
        for rows, new in self._known.batches(inputs, runner_for(self.n_jobs), n_classes):
            part, given = (
                np.zeros((len(rows), n_classes)),
                np.where(rows < 0, -1, self._given[rows]),
            )
            part[given >= 0, given[given >= 0]] = 1
            if (unlabelled := (rows >= 0) & (given < 0)).any():
                votes = Votes(self._votes.shares[rows[unlabelled]], self._votes.sharpness)
                part[unlabelled] = votes.probabilities
            if new:
                part[rows < 0] = self._electorate.vote_on(new).probabilities
            yield part


def _classes_and_codes(y: ArrayLike | None, n_inputs: int) -> tuple[Array, Array]:
    """As `label_codes`, but -1 is a class if it and 1 are all that `y` holds."""
    if y is None:
        raise InputError("ANLLEClassifier requires y to be passed, but the target y is None.")
    labels = column_or_1d(np.asarray(y, dtype=object), warn=True)
    classes, codes = label_codes(labels, n_inputs)
    if not len(classes):
        raise InputError('y has no label: -1, NaN, None and "" mean none. Label a few samples.')
    is_whole = classes.dtype.kind == "f" and np.isfinite(classes).all() and not (classes % 1).any()
    if classes.dtype.kind not in "biuU" and not is_whole:
        raise InputError(
            "Unknown label type: classes must be whole numbers or text, not continuous values."
        )
    if classes.tolist() == [1] and set(labels[codes < 0]) == {-1}:
        return np.append(-1, classes), codes + 1
    return classes, codes
