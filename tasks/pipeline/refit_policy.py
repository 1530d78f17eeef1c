"""The `place` policy: keep the earlier fit while it still describes the collection."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.runner import Budget, ThreadRunner
from anlle.lle_ops.blocks.samples import lookup
from anlle.store.groups import DamagedError
from anlle.store.records import Update
from anlle.tasks.graph import FIT
from anlle.tasks.pipeline.history import History
from anlle.tasks.results.names import Names
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.distances import DistancesView
from anlle.tasks.stages.features import FeaturesView
from anlle.tasks.stages.neighbors import NeighborsView
from anlle.tasks.stages.recipe import Step, without_history
from anlle.tasks.stages.split import SplitView
from anlle.tasks.stages.stage import EMBEDDING_SECTIONS, Facts
from anlle.tasks.stages.view import SampleView, View
from anlle.tasks.stages.weights import WeightsView

# Drift is a median: of fewer samples it would follow one odd image, and more add nothing.
_DRIFT_SAMPLES = range(16, 129)


@dataclass(frozen=True)
class Decision:
    """`kept` holds the results of the earlier fit, if it stays."""

    update: Update
    kept: dict[Step, View] = field(default_factory=dict)


def decide(history: History, facts: Facts, keys: Mapping[Step, str], budget: Budget) -> Decision:
    """Place or refit, given the `keys` of the steps before the fit."""
    store, policy = history.store, facts.config.update
    fitted, _ = next(history.earlier(Step(FIT[-1].name), EMBEDDING_SECTIONS), (None, None))
    if fitted is None:
        return _refit("there is no earlier fit with these settings")
    earlier = fitted.stage_keys
    fit = {stage.name: stage.view.at(store, earlier[stage.name, None]) for stage in FIT}
    searched = DistancesView.at(store, earlier[DistancesView.stage, None])
    if any(view.group.damage() for view in fit.values()) or not _has_its_points(searched):
        return _refit("the earlier fit is damaged")
    kept = {Step(name): view for name, view in fit.items()}
    if any(
        (view.version, without_history(view.settings)) != (stage.version, stage.settings(facts))
        for stage, view in zip(FIT, fit.values(), strict=True)
    ):
        return _refit("this version of anlle fits differently")
    told = fitted.update
    # A supervised fit depends on the labels too.
    taught = fit[NeighborsView.stage].inputs.get(CatalogView.stage)
    basis = ["features", "split", *(["catalog"] if taught else [])]
    same_samples = all(earlier[name, None] == keys[Step(name)] for name in basis)
    same_policy = fitted.config["update"] == policy.model_dump(mode="json")
    if same_samples and same_policy and told is not None:
        unchanged = Update(action="place", reason="no sample came or went since the last fit")
        return Decision(told if told.action == "place" else unchanged, kept)

    features = FeaturesView.at(store, keys[Step(FeaturesView.stage)])
    split = SplitView.at(store, keys[Step(SplitView.stage)])
    if features.group.damage() or split.group.damage():
        return _refit("the samples are not stored yet")
    if features.family != searched.family:
        return _refit("the samples' size, type or features changed")

    then, now = searched.hashes, split.hashes
    new = now[lookup(then, now) < 0]
    n_removed = len(then) - (len(now) - len(new))
    n_relabelled = 0
    if taught:
        catalogs = [CatalogView.at(store, key) for key in (*taught, keys[Step(CatalogView.stage)])]
        if any(catalog.group.damage() for catalog in catalogs):
            return _refit("the labels of the earlier fit are not stored")
        stayed = now[lookup(then, now) >= 0]
        was, is_now = (Names(catalog).labels(stayed) for catalog in catalogs)
        n_relabelled = int((was != is_now).sum())
    share = (len(new) + n_removed + n_relabelled) / len(now)
    happened = "came, went or were relabelled" if n_relabelled else "came or went"
    counted = f"{min(share, 1):.1%} of the samples {happened} since the last fit"
    if share >= policy.refit_share:
        return _refit(f"{counted}, and update.refit_share is {policy.refit_share:.1%}")
    if len(new) < _DRIFT_SAMPLES.start:
        return Decision(Update(action="place", reason=counted), kept)
    drift = _drift(
        WeightsView.at(store, fit[WeightsView.stage].key), new[: _DRIFT_SAMPLES[-1]], budget
    )
    measured = f"the new ones' reconstruction error is {drift:.2f} times the usual"
    if drift >= policy.refit_drift:
        return _refit(f"{counted}; {measured}, and update.refit_drift is {policy.refit_drift:g}")
    return Decision(Update(action="place", reason=f"{counted}, and {measured}"), kept)


def _refit(reason: str) -> Decision:
    return Decision(Update(action="refit", reason=reason))


def _has_its_points(stage: SampleView) -> bool:
    """Whether the fit's vectors are stored. Those of removed inputs cannot be read again."""
    try:
        return stage.store.segment_set(stage.family).holds_all(stage.group)
    except DamagedError:
        return False


def _drift(weights: WeightsView, new: Array, budget: Budget) -> float:
    from anlle.lle_ops.embedding.placement import place

    graph, runner = NeighborsView.behind(weights), ThreadRunner(budget)
    error = place(graph.points_of(new), graph.points, graph.rule(), weights.reg, runner).error
    return float(np.median(error) / max(np.median(weights.error[:]), np.finfo(float).tiny))
