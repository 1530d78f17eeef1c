"""A figure for each stage. Like its statistics, it reads no later stage."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.scores.classes import class_codes
from anlle.tasks.display.figures import blank, caption, draw_pictures
from anlle.tasks.inspection import measures
from anlle.tasks.inspection.map_plot import draw_samples
from anlle.tasks.inspection.stage import having
from anlle.tasks.results.pictures import Pictures
from anlle.tasks.results.run import Run
from anlle.tasks.stages.align import AlignView
from anlle.tasks.stages.arrivals import ArrivalsView
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.convex import ConvexView
from anlle.tasks.stages.distances import DistancesView
from anlle.tasks.stages.eigen import EigenView
from anlle.tasks.stages.evaluate import EvaluateView
from anlle.tasks.stages.findings import FindingsView
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.map import MapView
from anlle.tasks.stages.matrix import MatrixView
from anlle.tasks.stages.neighbors import NeighborsView
from anlle.tasks.stages.project import PLANE, ProjectView
from anlle.tasks.stages.quality import QualityView
from anlle.tasks.stages.split import Role, SplitView
from anlle.tasks.stages.suggest import SuggestView
from anlle.tasks.stages.view import SampleView
from anlle.tasks.stages.views import view_of
from anlle.tasks.stages.weights import WeightsView

_NAMED_CLASSES = 25
_VALUES_READ = 1 << 20
_BINS = 50
_SPY_CELLS = 300


def stage_figure(run: Run, name: str) -> Figure:
    run = having(run, name)
    run.stage(name)  # Refuses an unknown or unfinished one.
    if name not in _PLOTS:
        raise InputError(f"The {name} stage has no plot. Leave out --plot.")
    figure = blank((11, 4.5))
    figure.suptitle(f"{caption(run.record.name, 50)}: {name}", parse_math=False)
    _PLOTS[name](figure, run, view_of(name).of(run))
    return figure


def _ingest(figure: Figure, run: Run, stage: IngestView) -> None:
    if (pictures := Pictures.of_samples(stage)) is None:
        _features(figure, run, stage)
        return
    cells = figure.subplots(3, 8).ravel()
    draw_pictures(cells, pictures.of(stage.hashes[: len(cells)]), [""] * len(cells))


def _catalog(figure: Figure, run: Run, stage: CatalogView) -> None:
    classes, codes = class_codes(stage.labels[:])
    sizes = np.bincount(codes[codes >= 0], minlength=len(classes))
    shown = np.sort(measures.largest(sizes, _NAMED_CLASSES))
    names = [*map(caption, classes[shown].tolist()), "(no label)", "(skipped)"]
    axes = figure.subplots()
    axes.bar(range(len(names)), [*sizes[shown], (codes < 0).sum(), len(stage.skipped_ids)])
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", parse_math=False)
    axes.set(ylabel="inputs", title=f"The {len(shown)} largest of {len(classes):,} classes")


def _features(figure: Figure, run: Run, stage: SampleView) -> None:
    points = stage.points
    sample = points[: max(_VALUES_READ // points.shape[1], 2)].astype(float)
    left, right = figure.subplots(1, 2)
    _histogram(left, sample.ravel(), "value", "values")
    _histogram(right, np.linalg.norm(sample, axis=1), "length of the vector")


def _split(figure: Figure, run: Run, stage: SplitView) -> None:
    axes, roles = figure.subplots(), stage.role[:]
    folds, before = np.arange(1, len(roles) + 1), np.zeros(len(roles))
    for role in (Role.FITTED, Role.HELD_OUT, Role.UNUSED):
        counts = (roles == role).sum(axis=1)
        axes.barh(folds, counts, left=before, label=role.name.lower().replace("_", " "))
        before += counts
    axes.set(xlabel="distinct samples", ylabel="fold", yticks=folds[:: len(folds) // 20 + 1])
    figure.legend(loc="outside right upper")


def _distances(figure: Figure, run: Run, stage: DistancesView) -> None:
    ranked, (left, right) = measures.ranked_distances(stage), figure.subplots(1, 2)
    _histogram(left, ranked[:, 0], "distance to the nearest sample")
    ranks, (low, median, high) = np.arange(ranked.shape[1]) + 1, _band(ranked)
    right.plot(ranks, median, label="median")
    right.fill_between(ranks, low, high, alpha=0.25, label="5% to 95%")
    right.set(xlabel="candidate's rank", ylabel="distance")
    right.legend()


def _neighbors(figure: Figure, run: Run, stage: NeighborsView) -> None:
    left, middle, right = figure.subplots(1, 3)
    _histogram(left, np.diff(stage.indptr[:]), "neighbours")
    _histogram(middle, measures.times_chosen(stage), "times chosen as a neighbour")
    _histogram(right, stage.threshold[:], "threshold")


def _weights(figure: Figure, run: Run, stage: WeightsView) -> None:
    left, middle, right = figure.subplots(1, 3)
    _histogram(left, stage.error[:], "reconstruction error")
    relative = measures.relative_errors(NeighborsView.of(run), stage)
    _histogram(middle, relative, "relative error")
    _histogram(right, stage.W.data[:], "weight", "edges")
    right.set_yscale("log")


def _matrix(figure: Figure, run: Run, stage: MatrixView) -> None:
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    (name, stored), size = stage.stored().popitem(), stage.size
    matrix, (left, right) = stored.load(), figure.subplots(1, 2)
    counts, side = np.diff(matrix.indptr), min(size, _SPY_CELLS)
    cell = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=False)) * side // size
    density = np.bincount(np.repeat(cell * side, counts) + cell[matrix.indices], minlength=side**2)
    left.imshow(density.reshape(side, side) ** 0.5, cmap="Blues", extent=(0, size, size, 0))
    left.set_title(f"Entries of {name}, with neighbours ordered together")
    _histogram(right, counts, f"entries in a row of {name}", "rows")


def _eigen(figure: Figure, run: Run, stage: EigenView) -> None:
    values, (left, right) = measures.eigenvalues(stage), figure.subplots(1, 2)
    dimensions = np.arange(len(values)) + 1
    for series, label in ((values, "eigenvalue"), (stage.residuals(None)[0], "residual")):
        # A logarithmic axis has no place for an exact zero.
        left.semilogy(dimensions, series[: len(values)].clip(min=1e-20), "o-", ms=4, label=label)
    left.xaxis.set_major_locator(MaxNLocator(integer=True))
    left.set(xlabel="dimension")
    left.legend()
    x, y = stage.vectors(None)[:][stage.component(None)[:] == 0, :2].T
    right.scatter(x, y, 6, linewidths=0, rasterized=True)
    right.set(xlabel="eigenvector 1", ylabel="eigenvector 2")


def _project(figure: Figure, run: Run, stage: ProjectView) -> None:
    points, role, error = stage.coordinates(PLANE)[:], stage.role[:], stage.error[:]
    left, right = figure.subplots(1, 2)
    for each in map(Role, np.unique(role).tolist()):
        x, y = points[role == each].T
        name = each.name.lower().replace("_", " ")
        left.scatter(x, y, 8, linewidths=0, rasterized=True, label=f"{name} ({len(x):,})")
    left.set(xlabel="dimension 1", ylabel="dimension 2")
    left.legend(loc="upper right")
    dots = right.scatter(points[:, 0], points[:, 1], 8, error, linewidths=0, rasterized=True)
    figure.colorbar(dots, label="reconstruction error")


def _align(figure: Figure, run: Run, stage: AlignView) -> None:
    left, right = figure.subplots(1, 2)
    draw_samples(left, run, run.embedding(PLANE), "dimension")
    x, y = stage.coordinates(PLANE)[:].T
    dots = right.scatter(x, y, 8, stage.arrival[:] + 1, linewidths=0, rasterized=True)
    right.set_aspect("equal", adjustable="datalim")
    ticks = MaxNLocator(integer=True, min_n_ticks=1)
    figure.colorbar(dots, label="run of arrival, oldest first", ticks=ticks)


def _quality(figure: Figure, run: Run, stage: QualityView) -> None:
    quality, axes = stage.quality, figure.subplots()
    for measure in quality[str(PLANE)]:
        axes.plot(list(quality), [each[measure] for each in quality.values()], "o-", label=measure)
    axes.set(xlabel="dimension", ylim=(0, 1.02))
    axes.legend()


def _evaluate(figure: Figure, run: Run, stage: EvaluateView) -> None:
    metrics = stage.metrics
    if not metrics["n_scored"]:
        raise InputError(f"Run {run.record.run} scored no labels, so evaluate has nothing to plot.")
    (left, right), dims = figure.subplots(1, 2), stage.dims[:]
    left.plot(dims, list(metrics["accuracy"].values()), "o-", label="embedding")
    left.plot(dims, list(metrics["baselines"]["pca"].values()), "s-", label="PCA")
    left.axhline(metrics["baselines"]["raw"], color="grey", linestyle="--", label="raw features")
    left.set(xlabel="dimension", ylabel="1-NN accuracy", xticks=dims)
    left.legend()
    if stage.confusion is None:
        right.set_axis_off()
        return
    mistakes = stage.confusion[len(dims) - 1].copy()
    np.fill_diagonal(mistakes, 0)
    cells = right.imshow(mistakes, cmap="Reds", vmin=0, vmax=max(mistakes.max(), 1))
    figure.colorbar(cells, label=f"mistakes at d = {dims[-1]}", ticks=MaxNLocator(integer=True))
    right.set(xlabel="predicted", ylabel="label")
    if len(mistakes) <= _NAMED_CLASSES:
        names = [caption(name) for name in stage.classes[:].tolist()]
        turn = 90 if max(map(len, names)) > 2 else 0
        right.set_xticks(range(len(names)), names, rotation=turn, parse_math=False)
        right.set_yticks(range(len(names)), names, parse_math=False)


def _convex(figure: Figure, run: Run, stage: ConvexView) -> None:
    weights, (left, middle, right) = stage.weights[:], figure.subplots(1, 3)
    _histogram(left, (weights > 0).sum(axis=1), "neighbours with a weight")
    _histogram(middle, weights.max(axis=1), "largest weight")
    right.bar(np.arange(weights.shape[1]) + 1, weights.mean(axis=0))
    right.set(xlabel="candidate's rank", ylabel="mean weight")


def _arrivals(figure: Figure, run: Run, stage: ArrivalsView) -> None:
    axes, novelty = figure.subplots(), stage.novelty[:]
    axes.set(title=f"{len(novelty):,} arrivals")
    if len(novelty):
        _histogram(axes, novelty, "novelty")


def _map(figure: Figure, run: Run, stage: MapView) -> None:
    points, (left, right) = stage.coordinates[:], figure.subplots(1, 2)
    draw_samples(left, run, points[run.rows], "map")
    spans = measures.spans_on_map(ConvexView.of(run), stage)
    dots = right.scatter(points[:, 0], points[:, 1], 8, spans, linewidths=0, rasterized=True)
    right.set_aspect("equal", adjustable="datalim")
    figure.colorbar(dots, label="distance to its neighbours, over the radius")


def _suggest(figure: Figure, run: Run, stage: SuggestView) -> None:
    confidence = stage.confidence[:][stage.suggested[:] >= 0]
    if not len(confidence):
        raise InputError(f"Run {run.record.run} suggests no label, so suggest has nothing to plot.")
    left, right = figure.subplots(1, 2)
    _histogram(left, confidence, "confidence")
    bands = measures.calibration(run, stage)
    right.plot([0, 1], [0, 1], "--", color="grey", label="calibrated")
    stated, right_share = ([each[key] for each in bands] for key in ("confidence", "accuracy"))
    right.plot(stated, right_share, "o-", label="suggestions")
    right.set(xlabel="confidence", ylabel="accuracy")
    right.legend(loc="upper left")


def _findings(figure: Figure, run: Run, stage: FindingsView) -> None:
    scores = {"mislabel score": stage.mislabel_score[:], "outlier score": stage.outlier_score[:]}
    if not (
        judged := {name: s[~np.isnan(s)] for name, s in scores.items() if not np.isnan(s).all()}
    ):
        raise InputError(f"Run {run.record.run} has too few samples for scores to plot.")
    for axes, name in zip(figure.subplots(1, len(judged), squeeze=False)[0], judged, strict=True):
        _histogram(axes, judged[name], name, "inputs")
        axes.set_yscale("log")


def _histogram(axes: Axes, values: Array, name: str, counted: str = "samples") -> None:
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


def _band(ranked: Array) -> Array:
    band: Array = np.quantile(ranked, [0.05, 0.5, 0.95], axis=0)
    return band


_PLOTS: dict[str, Callable[[Figure, Run, Any], None]] = {
    "ingest": _ingest,
    "catalog": _catalog,
    "features": _features,
    "split": _split,
    "distances": _distances,
    "neighbors": _neighbors,
    "weights": _weights,
    "matrix": _matrix,
    "eigen": _eigen,
    "project": _project,
    "align": _align,
    "quality": _quality,
    "evaluate": _evaluate,
    "convex": _convex,
    "arrivals": _arrivals,
    "map": _map,
    "suggest": _suggest,
    "findings": _findings,
}
