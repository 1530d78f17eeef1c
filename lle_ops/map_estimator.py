"""The map as a scikit-learn transformer."""

from copy import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.estimator import ANLLE
from anlle.lle_ops.estimator_inputs import (
    FeatureMap,
    Samples,
    check_choice,
    check_search,
    runner_for,
    validated,
)
from anlle.lle_ops.map.descent import Descent
from anlle.lle_ops.map.layout import Map, fresh_map
from anlle.lle_ops.map.sheets import is_sheet
from anlle.lle_ops.neighbors.convex import convex_graph
from anlle.lle_ops.scores.sets import Sets


class ANLLEMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A two-dimensional picture of the data, in which neighbours stay together.

    Parameters
    ----------
    method : {"auto", "neighbors", "embedding"}, default="auto"
        "neighbors" is t-SNE with LLE's convex weights as its affinities. "embedding" is that of
        `ANLLE`. "auto" takes the embedding for a curve or a sheet.
    metric : str, default="euclidean"
        Also "cosine" and, for images, "imed" or "gradients".
    image_shape : tuple of int, optional
        What a row is reshaped to for a metric of images; a square if not given.
    search : {"exact", "approximate"}, default="exact"
        How neighbours are found. "approximate" is faster on large data, and misses a few.
    n_jobs : int, optional
        Threads to use. All cores by default; -2 is all but one.
    random_state : optional
        Accepted for code that sets it, and without effect: the same data gives the same map.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, 2)
    method_ : {"neighbors", "embedding"}
        The method that was used.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> ANLLEMap().fit_transform(load_iris().data).shape
    (150, 2)
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        metric: str = "euclidean",
        image_shape: tuple[int, ...] | None = None,
        search: str = "exact",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.method = method
        self.metric = metric
        self.image_shape = image_shape
        self.search = search
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Map `X`, dense or sparse, (n_samples, n_features). `y` is not read."""
        check_choice("method", self.method, ("auto", "neighbors", "embedding"))
        check_search(self.search, self.metric)
        runner, features = runner_for(self.n_jobs), FeatureMap(self.metric, copy(self.image_shape))
        inputs = validated(self, X, reset=True)
        self._n_features_out = 2
        self._layout: Map | ANLLE
        if self.method != "embedding":
            samples = Samples.among(inputs, features)
            candidates = samples.candidates(self.search, runner)
            sets = Sets.by_distance(samples.points, candidates).unless_too_few()
            points, candidates = sets.among(samples.points, candidates, runner)
            if self.method == "neighbors" or not is_sheet(points, candidates, runner):
                graph = convex_graph(points, candidates, runner)
                of_sets = fresh_map(points, graph, Descent(runner.budget.workers))
                self._layout = Map(of_sets.coordinates[sets.of_row], of_sets.unit)
                self._known, self.method_ = samples.known(features), "neighbors"
                self.embedding_ = self._layout.coordinates[samples.of_input]
                return self
        embedding = ANLLE(
            metric=self.metric, image_shape=self.image_shape, search=self.search, n_jobs=self.n_jobs
        )
        self._layout = embedding.set_output(transform="default").fit(inputs)
        self.embedding_, self.method_ = embedding.embedding_, "embedding"
        return self

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None) -> Array:
        """Map `X` and return its coordinates, of shape (n_samples, 2)."""
        return self.fit(X).embedding_.copy()

    def transform(self, X: ArrayLike) -> Array:
        """Place samples on the map, which does not move. One that was fitted gets its own place."""
        check_is_fitted(self, "embedding_")
        inputs, layout = validated(self, X, reset=False), self._layout
        if isinstance(layout, ANLLE):
            return np.asarray(copy(layout).set_params(n_jobs=self.n_jobs).transform(inputs))
        parts = []
        for rows, new in self._known.batches(inputs, runner_for(self.n_jobs)):
            parts.append(places := layout.coordinates[rows])
            if new:
                places[rows < 0] = layout.place(new)
        return np.concatenate(parts)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
