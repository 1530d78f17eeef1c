"""scikit-learn's methods on a run's own features and split, kept in the store like a stage."""

import time
import warnings
from dataclasses import asdict
from functools import partial
from importlib import metadata
from statistics import fmean
from typing import Any

import numpy as np

from anlle.configs.schema import Config
from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.lle_ops.blocks.runner import ThreadRunner
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.scores.classes import class_codes
from anlle.lle_ops.scores.surfaces import SURFACES
from anlle.lle_ops.wording import counted
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.eigen import DEFAULT_DIMENSION
from anlle.tasks.stages.evaluate import Fold
from anlle.tasks.stages.features import FeaturesView
from anlle.tasks.stages.fields import PerDimension, Values
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.recipe import Settings
from anlle.tasks.stages.split import Role, SplitView
from anlle.tasks.stages.stage import Facts, Stage
from anlle.tasks.stages.view import View
from anlle.tasks.studies.study import Baseline

BASELINES = {"raw": "No reduction", "pca": "PCA", "lda": "LDA", "ica": "ICA", "isomap": "Isomap"}
# Our methods that scikit-learn has too, with its names for them.
PEERS = {"lle": "standard", "modified": "modified", "ltsa": "ltsa", "hessian": "hessian"}

# scikit-learn holds about this many float64 copies of the features, or of all pairs.
_COPIES = 4


class BaselineView(View):
    """Class codes for each input. Its `seconds` are those of one fold's fit."""

    dims = Values("dimension")
    truth = Values("entry")
    predicted = Values("entry dimension")
    coordinates = PerDimension(Values("entry dimension{}"))


def stage_of(baseline: Baseline) -> Stage:
    """The stage that computes this baseline. Only a study runs it, so it is not in the graph."""

    def settings(facts: Facts) -> Settings:
        return asdict(baseline) | {
            "dims": facts.config.embedding.dims,
            "coordinates": facts.config.source.dataset in SURFACES,
            "scikit-learn": metadata.version("scikit-learn"),
        }

    inputs = [IngestView, CatalogView, SplitView, FeaturesView]
    return Stage(BaselineView, partial(_compute, baseline), 1, inputs, settings)


def _compute(baseline: Baseline, context: Context) -> Result:
    catalog, split = context.input(CatalogView), context.input(SplitView)
    features, config = context.input(FeaturesView), context.config
    sample, (_, truth) = catalog.sample[:], class_codes(catalog.labels[:])
    roles = split.roles_of_inputs(catalog)
    used = np.unique(sample[(roles != Role.UNUSED).any(axis=0)])
    stored, row = features.points_of(features.hashes[used]), lookup(used, sample)
    _require_room(baseline, stored, split.fewest_fitted, config)
    points = stored[:].astype(np.float64)
    usual = min(DEFAULT_DIMENSION, points.shape[1], split.fewest_fitted - 1)
    dims, runner = config.embedding.dims or [usual], ThreadRunner(context.budget)

    predicted = np.full((len(truth), len(dims)), -1, np.int32)
    notes: list[str] = []
    seconds = []
    for role in roles:
        fold = Fold.of(role, row, truth, leave_one_out=split.is_unsplit)
        fitted = _labelled(fold) if baseline.name == "lda" else np.unique(row[role == Role.FITTED])
        maps, elapsed = _embed(baseline, points, fitted, fold.voters.classes, dims, notes)
        seconds.append(elapsed)
        for column, coordinates in enumerate(maps):
            if column and coordinates.shape == maps[column - 1].shape:
                predicted[fold.inputs, column] = predicted[fold.inputs, column - 1]
            elif len(fold.inputs):
                own = np.ascontiguousarray(coordinates)
                predicted[fold.inputs, column] = fold.predict(own, runner)
    kept = zip(dims, maps, strict=True) if context.settings["coordinates"] else ()
    return Result(
        {
            BaselineView.dims: np.array(dims),
            BaselineView.truth: truth,
            BaselineView.predicted: predicted,
            BaselineView.coordinates: {d: coordinates[row] for d, coordinates in kept},
            BaselineView.seconds: fmean(seconds),
        },
        list(dict.fromkeys(notes)),
    )


def _require_room(baseline: Baseline, points: Rows, n_fitted: int, config: Config) -> None:
    n, n_features = points.shape
    needed = 8 * _COPIES * n * (n_features + (n_fitted if baseline.name == "isomap" else 0))
    if needed > config.compute.memory:
        raise InputError(
            f"The {baseline.name} baseline needs about {needed / 1e9:.2g} GB for {n:,} samples. "
            "Raise compute.memory, or use fewer samples."
        )


def _embed(
    baseline: Baseline,
    points: Array,
    fitted: Array,
    classes: Array,
    dims: list[int],
    notes: list[str],
) -> tuple[list[Array], float]:
    """All rows' coordinates in each dimension, and the seconds that fitting the largest took."""
    if baseline.name == "raw":
        return [points] * len(dims), 0.0
    others = np.setdiff1d(np.arange(len(points)), fitted)
    model = _model(baseline, min(dims[-1], points.shape[1], len(fitted) - 1))
    with warnings.catch_warnings(record=True, action="always") as caught:
        started = time.perf_counter()
        try:
            own = model.fit_transform(points[fitted], classes[fitted])
        except (ValueError, RuntimeError) as error:
            raise InputError(f"scikit-learn's {baseline.name} failed: {error}") from None
        seconds = time.perf_counter() - started
        every = np.empty((len(points), own.shape[1]))
        every[fitted] = own
        if len(others):
            every[others] = model.transform(points[others])
        maps = [every[:, :d] for d in dims]
        if baseline.name == "ica":
            maps, unmixing_seconds = _unmixed(maps, fitted)
            seconds += unmixing_seconds
    notes += (str(each.message) for each in caught or ())
    if every.shape[1] < dims[-1]:
        notes.append(
            f"This data allows {baseline.name} only {counted(every.shape[1], 'dimension')}."
        )
    return maps, seconds


def _labelled(fold: Fold) -> Array:
    if fold.voters.leave_one_out:
        raise InputError(
            "LDA would be fitted on the very labels that it is scored on. "
            "Set split.kind to 'folds', 'fraction' or 'per_class'."
        )
    return np.flatnonzero(fold.voters.classes >= 0)


def _model(baseline: Baseline, d: int) -> Any:
    """The columns of these are nested, so one fit serves every dimension. ICA starts whitened."""
    from sklearn.decomposition import PCA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.manifold import Isomap, LocallyLinearEmbedding

    match baseline.name:
        case "pca" | "ica":
            return PCA(d, whiten=baseline.name == "ica", svd_solver="full")
        case "lda":
            return LinearDiscriminantAnalysis()
        case "isomap":
            return Isomap(n_neighbors=baseline.k, n_components=d, eigen_solver="dense")
    return LocallyLinearEmbedding(
        n_neighbors=baseline.k, n_components=d, method=PEERS[baseline.name], eigen_solver="dense"
    )


def _unmixed(whitened: list[Array], fitted: Array) -> tuple[list[Array], float]:
    """Independent components in each dimension, and the seconds that the last fit took."""
    from sklearn.decomposition import FastICA

    maps, seconds = [], 0.0
    for scores in whitened:
        started = time.perf_counter()
        model = FastICA(whiten=False, random_state=0).fit(scores[fitted])
        seconds = time.perf_counter() - started
        maps.append(model.transform(scores))
    return maps, seconds
