"""scikit-learn's methods on a run's own features and split, kept in the store like a stage."""

import time
import warnings
from dataclasses import asdict, dataclass
from importlib import metadata
from statistics import fmean
from typing import Any

import numpy as np

from anlle.configs.schema import Config
from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.lle_ops.blocks.runner import ThreadRunner
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.scores.classes import class_codes, class_of_each
from anlle.lle_ops.scores.nearest_neighbor import Voters
from anlle.lle_ops.scores.surfaces import SURFACES
from anlle.store.groups import Group, as_bytes
from anlle.store.keys import stage_key
from anlle.store.zarr_io import write_group
from anlle.tasks.executors.scheduler import Scheduler
from anlle.tasks.results.run import Run
from anlle.tasks.stages.context import Result
from anlle.tasks.stages.conventions import (
    DEFAULT_DIMENSION,
    Role,
    entry_roles,
    is_unsplit,
)
from anlle.tasks.studies.study import Baseline

INPUTS = ("ingest", "catalog", "features", "split")
BASELINES = {"raw": "No reduction", "pca": "PCA", "lda": "LDA", "ica": "ICA", "isomap": "Isomap"}
# Our methods that scikit-learn has too, with its names for them.
PEERS = {"lle": "standard", "modified": "modified", "ltsa": "ltsa", "hessian": "hessian"}

_VERSION = 1
# scikit-learn holds about this many float64 copies of the features, or of all pairs.
_COPIES = 4


@dataclass(frozen=True)
class _Fold:
    """`entries` are predicted, and lie in `rows`."""

    fitted: Array
    voters: Voters
    entries: Array
    rows: Array

    @classmethod
    def of(cls, role: Array, row: Array, truth: Array, n_rows: int, leave_one_out: bool) -> "_Fold":
        """`role`, `row` and `truth` have an element for each entry of the catalog."""
        trains = role == Role.FITTED
        voters = Voters(class_of_each(truth[trains], row[trains], n_rows), leave_one_out)
        scored = (truth >= 0) & (leave_one_out | (role == Role.HELD_OUT))
        entries = np.flatnonzero(scored & voters.are_enough)
        return cls(np.unique(row[trains]), voters, entries, row[entries])


def ensure(baseline: Baseline, config: Config, run: Run) -> tuple[Group, bool]:
    """The baseline's predictions, and whether the store had them. The caller holds its lock."""
    settings = asdict(baseline) | {
        "dims": config.embedding.dims,
        "coordinates": config.source.dataset in SURFACES,
        "scikit-learn": metadata.version("scikit-learn"),
    }
    inputs = {name: [run.stage(name).key] for name in INPUTS}
    group = run.store.stage("baseline", stage_key("baseline", _VERSION, settings, inputs))
    if not group.damage():
        return group, True
    result = _compute(baseline, config, run)
    attrs = result.attrs | {"settings": settings, "inputs": inputs, "warnings": result.warnings}
    run.store.link_groups(group.path)
    return write_group(group.path, result.arrays, attrs), False


def _compute(baseline: Baseline, config: Config, run: Run) -> Result:
    catalog, split, features = map(run.stage, ("catalog", "split", "features"))
    sample, (_, truth) = catalog["sample"][:], class_codes(catalog["labels"][:])
    roles = entry_roles(split, catalog)
    used = np.unique(sample[(roles != Role.UNUSED).any(axis=0)])
    stored = run.store.segment_set(features.attrs["family"]).rows(as_bytes(features.hashes[used]))
    n_fitted, row = split.attrs["fewest_fitted"], np.searchsorted(used, sample)
    _require_room(baseline, stored, n_fitted, config)
    points = stored[:].astype(np.float64)
    dims = config.embedding.dims or [min(DEFAULT_DIMENSION, points.shape[1], n_fitted - 1)]
    runner = ThreadRunner(Scheduler(config.compute).local_budget)

    predicted = np.full((len(truth), len(dims)), -1, np.int32)
    result, seconds = Result({}), []
    for role in roles:
        fold = _Fold.of(role, row, truth, len(used), is_unsplit(split))
        maps, elapsed = _embed(baseline, points, fold, dims, result.warnings)
        seconds.append(elapsed)
        for column, (d, coordinates) in enumerate(zip(dims, maps, strict=True)):
            if column and coordinates.shape == maps[column - 1].shape:
                predicted[fold.entries, column] = predicted[fold.entries, column - 1]
            elif len(fold.entries):
                own = np.ascontiguousarray(coordinates)
                predicted[fold.entries, column] = fold.voters.predict(own, fold.rows, runner)
            if config.source.dataset in SURFACES:
                result.arrays[f"coordinates_{d}"] = (f"entry dimension_{d}", coordinates[row])
    result.arrays.update(
        dims=("dimension", np.array(dims)),
        truth=("entry", truth),
        predicted=("entry dimension", predicted),
    )
    return Result(result.arrays, {"seconds": fmean(seconds)}, list(dict.fromkeys(result.warnings)))


def _require_room(baseline: Baseline, points: Rows, n_fitted: int, config: Config) -> None:
    n, n_features = points.shape
    needed = 8 * _COPIES * n * (n_features + (n_fitted if baseline.name == "isomap" else 0))
    if needed > config.compute.memory:
        raise InputError(
            f"The {baseline.name} baseline needs about {needed / 1e9:.2g} GB for {n:,} samples. "
            "Raise compute.memory, or use fewer samples."
        )


def _embed(
    baseline: Baseline, points: Array, fold: _Fold, dims: list[int], notes: list[str]
) -> tuple[list[Array], float]:
    """All rows' coordinates in each dimension, and the seconds that fitting the largest took."""
    if baseline.name == "raw":
        return [points] * len(dims), 0.0
    fitted = _labelled(fold) if baseline.name == "lda" else fold.fitted
    others = np.setdiff1d(np.arange(len(points)), fitted)
    model = _model(baseline, min(dims[-1], points.shape[1], len(fitted) - 1))
    with warnings.catch_warnings(record=True, action="always") as caught:
        started = time.perf_counter()
        try:
            own = model.fit_transform(points[fitted], fold.voters.classes[fitted])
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
        notes.append(f"This data allows {baseline.name} only {every.shape[1]} dimension(s).")
    return maps, seconds


def _labelled(fold: _Fold) -> Array:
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
