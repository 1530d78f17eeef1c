"""The findings of vectors in memory."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.estimator_inputs import FeatureMap, Samples, label_codes, runner_for, validated
from anlle.lle_ops.neighbors.convex import convex_graph
from anlle.lle_ops.neighbors.convex_graph import ConvexGraph
from anlle.lle_ops.scores.classes import class_of_each
from anlle.lle_ops.scores.outliers import distrusted
from anlle.lle_ops.scores.sets import Sets
from anlle.lle_ops.scores.suggestions import suggest_by_set
from anlle.lle_ops.search.candidates import Candidates
from anlle.tasks.checks.collection import Collection
from anlle.tasks.checks.registry import CHECKS, run_checks


def audit(
    X: ArrayLike, labels: ArrayLike | None = None, *, parts: ArrayLike | None = None
) -> pd.DataFrame:
    """Find the wrong labels, copies, leaks and outliers among vectors. Nothing is written.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
    labels : array of shape (n_samples,), optional
        -1, NaN, None and "" mean no label.
    parts : array of shape (n_samples,), optional
        Each row's part, such as "train" or "test". Copies in two parts are leaks.

    Returns
    -------
    DataFrame
        A row for each of `X`, in its order and with its index, if it has one. The columns are those
        of `run.findings()` that need no file, map or earlier run. `attrs["unjudged"]` says, for
        each kind of finding that could not be looked for, why not.
    """
    if not issparse(X) and np.ndim(X) != 2:
        raise InputError(
            "`audit` takes a table with one row of numbers for each sample. Flatten an array of "
            "images with X.reshape(len(X), -1). For image files, use `anlle run FOLDER`."
        )
    samples = Samples.among(validated(BaseEstimator(), X, reset=True), FeatureMap())
    rows = samples.of_input
    classes, codes = _coded(labels, "labels", len(rows))
    part_names, part_codes = _coded(parts, "parts", len(rows))
    collection = _collection(samples, codes, len(classes), part_codes)
    found, unjudged = run_checks(collection)
    columns = {
        "label": _named(codes, classes),
        "part": _named(part_codes, part_names),
        "suggested": _named(collection.suggested, classes),
        "confidence": collection.confidence,
    }
    checks = (check for check in CHECKS.values() if not check.needs_pictures)
    for column in (each for check in checks for each in check.columns if each.name in found):
        values = found[column.name]
        columns[column.name] = np.where(values, values, np.nan) if column.type == "rank" else values
    table = pd.DataFrame(
        {
            name: each.tolist() if each.dtype.kind in "TU" else each
            for name, each in columns.items()
        },
        index=X.index if isinstance(X, pd.DataFrame) else None,
    )
    table.attrs["unjudged"] = unjudged
    return table


def _collection(samples: Samples, codes: Array, n_classes: int, parts: Array) -> Collection:
    """What the stages from `distances` to `suggest` would give the checks."""
    runner, rows = runner_for(None), samples.of_input
    nearest = samples.candidates("exact", runner)
    copies = Sets.by_distance(samples.points, nearest)
    sets = copies.unless_too_few()
    points, candidates = sets.among(samples.points, nearest, runner)
    graph, columns = (
        convex_graph(points, candidates, runner),
        sets.for_each_sample(candidates.columns),
    )
    given = class_of_each(codes, rows, len(samples))
    votes, _ = suggest_by_set(graph, given, max(n_classes, 1), sets.of_row)
    collection = Collection(
        runner=runner,
        points=samples.points,
        candidates=Candidates(candidates.distances[sets.of_row], columns),
        graph=ConvexGraph(columns, graph.weights[sets.of_row]),
        first_copy=copies.first_copy,
        rows=rows,
        labels=codes,
        parts=parts,
        suggested=votes.suggested[rows],
        confidence=votes.confidence[rows] if n_classes else np.full(len(rows), np.nan),
        is_confirmed=np.zeros(len(rows), bool),
    )
    confidence = distrusted(collection.confidence, collection.is_stray, n_classes)
    return replace(collection, confidence=confidence)


def _coded(values: ArrayLike | None, name: str, n_rows: int) -> tuple[Array, Array]:
    """The distinct values, and each row's index among them or -1."""
    if values is None:
        return np.array([], str), np.full(n_rows, -1)
    if np.shape(values) != (n_rows,):
        raise InputError(f"`{name}` has the shape {np.shape(values)}, but X has {n_rows:,} rows.")
    return label_codes(values, n_rows)


def _named(codes: Array, names: Array) -> Array:
    """The inverse of `_coded`. For no value it has "" among text, and -1 among numbers."""
    return np.asarray(np.append(names, "" if names.dtype.kind == "U" else -1)[codes])
