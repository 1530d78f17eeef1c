"""The `place` policy: keep the earlier fit while it still describes the collection."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.runner import Budget, ThreadRunner
from anlle.lle_ops.blocks.samples import lookup
from anlle.store.groups import DamagedError, Group, as_bytes
from anlle.store.records import Update
from anlle.store.store import Store
from anlle.tasks.graph import FIT, STAGES, Facts, Step
from anlle.tasks.pipeline.history import History
from anlle.tasks.stages.conventions import points_of

# Drift is a median: of fewer samples it would follow one odd image, and more add nothing.
_DRIFT_SAMPLES = range(16, 129)


@dataclass(frozen=True)
class Decision:
    """`kept` holds the keys of the earlier fit, if it stays."""

    update: Update
    kept: dict[Step, str] = field(default_factory=dict)


def decide(history: History, facts: Facts, keys: Mapping[Step, str], budget: Budget) -> Decision:
    """Place or refit, given the `keys` of the steps before the fit."""
    store, policy = history.store, facts.config.update
    if history.predecessor is None:
        return _refit("there is no earlier fit with these settings")
    earlier = history.predecessor.stage_keys
    fit = {name: history.result(Step(name)) for name in FIT}
    whole = {name: group for name, group in fit.items() if group is not None}
    if len(whole) < len(fit) or not _has_its_points(store, whole["distances"]):
        return _refit("the earlier fit is damaged")
    kept = {Step(name): group.key for name, group in whole.items()}
    if any(
        (group.attrs["version"], group.attrs["settings"])
        != (STAGES[name].version, STAGES[name].settings(facts))
        for name, group in whole.items()
    ):
        return _refit("this version of anlle fits differently")
    told = history.predecessor.update
    same_samples = all(earlier[name, None] == keys[Step(name)] for name in ("features", "split"))
    same_policy = history.predecessor.config["update"] == policy.model_dump(mode="json")
    if same_samples and same_policy and told is not None:
        return Decision(told, kept)

    features, split = (store.stage(name, keys[Step(name)]) for name in ("features", "split"))
    if features.damage() or split.damage():
        return _refit("the samples are not stored yet")
    if features.attrs["family"] != whole["distances"].attrs["family"]:
        return _refit("the samples' size, type or features changed")
    then, now = whole["distances"].hashes, split.hashes
    new = now[lookup(then, now) < 0]
    n_removed = len(then) - (len(now) - len(new))
    share = (len(new) + n_removed) / len(now)
    counted = f"{share:.1%} of the samples came or went since the last fit"
    if share >= policy.refit_share:
        return _refit(f"{counted}, and update.refit_share is {policy.refit_share:.1%}")
    if len(new) < _DRIFT_SAMPLES.start:
        return Decision(Update(action="place", reason=counted), kept)
    drift = _drift(store, whole, new[: _DRIFT_SAMPLES[-1]], budget)
    measured = f"the new ones' reconstruction error is {drift:.2f} times the usual"
    if drift >= policy.refit_drift:
        return _refit(f"{counted}; {measured}, and update.refit_drift is {policy.refit_drift:g}")
    return Decision(Update(action="place", reason=f"{counted}, and {measured}"), kept)


def _refit(reason: str) -> Decision:
    return Decision(Update(action="refit", reason=reason))


def _has_its_points(store: Store, stage: Group) -> bool:
    """Those of removed inputs cannot be read again."""
    try:
        return bool(store.segment_set(stage.attrs["family"]).holds(stage.hashes).all())
    except DamagedError:
        return False


def _drift(store: Store, fit: Mapping[str, Group], new: Array, budget: Budget) -> float:
    from anlle.lle_ops.embedding.placement import place
    from anlle.tasks.stages.stored import rule_in

    neighbors, weights = fit["neighbors"], fit["weights"]
    queries = store.segment_set(neighbors.attrs["family"]).rows(as_bytes(new))
    core, reg = points_of(store, neighbors), weights.attrs["reg"]
    error = place(queries, core, rule_in(neighbors), reg, ThreadRunner(budget)).error
    return float(np.median(error) / max(np.median(weights["error"][:]), np.finfo(float).tiny))
