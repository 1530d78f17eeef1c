"""A finished trial's numbers, a row for each dimension."""

from collections.abc import Callable
from statistics import fmean, stdev

from anlle.configs.schema import Config
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.scores.surfaces import SURFACES, affine_r2, rank_correlation
from anlle.tasks.graph import FIT
from anlle.tasks.results.run import Run
from anlle.tasks.sources.datasets.named import surface_of
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.evaluate import EvaluateView
from anlle.tasks.stages.neighbors import NeighborsView
from anlle.tasks.stages.split import Role, SplitView
from anlle.tasks.stages.view import View
from anlle.tasks.studies.baseline import BaselineView
from anlle.tasks.studies.study import Outcome, Row, Trial


def of_run(trial: Trial, config: Config, run: Run) -> Outcome:
    neighbors, metrics = NeighborsView.of(run), run.record.metrics
    common = {
        "intrinsic_dimension": metrics.get("intrinsic_dimension"),
        "supervision": metrics.get("supervision"),
        "mean_neighbors": neighbors.edges / len(neighbors.hashes),
        "neighbor_seconds": _seconds(run, "neighbors"),
        "train_seconds": _seconds(run, "features", *(stage.name for stage in FIT)),
        "warnings": " ".join(run.record.warnings) or None,
    }
    rows, map_ = _by_dimension(config, run, EvaluateView.of(run), run.embedding)
    rows = [row | metrics["quality"][str(row["dims"])] | common for row in rows]
    return Outcome(trial, rows, map_, _is_cached(run))


def of_baseline(trial: Trial, config: Config, run: Run, result: BaselineView) -> Outcome:
    common = {
        "train_seconds": _seconds(run, "features") + result.seconds,
        "warnings": " ".join(result.warnings) or None,
    }
    rows, map_ = _by_dimension(config, run, result, lambda d: result.coordinates(d)[:])
    return Outcome(trial, [row | common for row in rows], map_, _is_cached(run))


def _by_dimension(
    config: Config,
    run: Run,
    predictions: EvaluateView | BaselineView,
    embedding: Callable[[int], Array],
) -> tuple[list[Row], Array | None]:
    """Accuracy where there are labels. A surface has none, but gives R² and its first map."""
    dims = predictions.dims[:].tolist()
    if config.source.dataset in SURFACES:
        truth = surface_of(config.source).truth
        maps = {d: embedding(d) for d in dims}
        scores = [
            {
                "dims": d,
                "r2": affine_r2(each[: len(truth)], truth),
                "rank_correlation": rank_correlation(each[: len(truth)], truth[:, 0]),
            }
            for d, each in maps.items()
        ]
        return scores, maps[dims[0]]
    truth, predicted = predictions.truth[:], predictions.predicted[:]
    folds = SplitView.of(run).roles_of_inputs(CatalogView.of(run)) == Role.HELD_OUT
    rows: list[Row] = []
    for d, guess in zip(dims, predicted.T, strict=True):
        scored, percent = (truth >= 0) & (guess >= 0), 100.0 * (guess == truth)
        each = [fmean(percent[fold & scored]) for fold in folds if (fold & scored).any()]
        accuracy = fmean(percent[scored]) if scored.any() else None
        spread = stdev(each) if len(each) > 1 else None
        rows.append({"dims": d, "accuracy": accuracy, "fold_sd": spread})
    return rows, None


def _seconds(run: Run, *stages: str) -> float:
    """What one fold's fit took when it was computed, which the stages remember."""
    keys = run.record.stage_keys.items()
    return sum(
        fmean(
            View(run.store, run.store.stage(name, key)).seconds
            for (of, _), key in keys
            if of == name
        )
        for name in stages
    )


def _is_cached(run: Run) -> bool:
    return all(stage.status == "cached" for stage in run.record.stages)
