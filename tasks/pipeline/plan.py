"""What a run would do, and why, without doing it."""

import time
from dataclasses import dataclass
from typing import Literal

import numpy as np

from anlle.configs.schema import BUILTIN, Config
from anlle.store.files import is_group
from anlle.store.groups import DamagedError, Group
from anlle.store.locations import Location
from anlle.store.store import Store
from anlle.tasks.decisions.applying import Decided
from anlle.tasks.decisions.keeping import Keeping
from anlle.tasks.executors.scheduler import Scheduler
from anlle.tasks.features.vectors import feature_settings, model_family
from anlle.tasks.graph import FIT, in_running_order, wanted_by
from anlle.tasks.pipeline.duration import model_duration
from anlle.tasks.pipeline.history import History
from anlle.tasks.pipeline.recipes import Recipes
from anlle.tasks.sources.description import with_features
from anlle.tasks.sources.scanner import Scanner
from anlle.tasks.stages.recipe import Recipe, Step, without_history
from anlle.tasks.stages.split import SplitView
from anlle.tasks.stages.stage import Facts, Stage


@dataclass(frozen=True)
class PlannedStep:
    name: str
    fold: int | None
    key: str | None
    status: Literal["cached", "would run"]
    reason: str


@dataclass(frozen=True)
class Plan:
    """`read_as` says how the source is read; a named data set is not fetched to find out.

    If images are to pass through the built-in model, `seconds` and `duration` say for how long.
    """

    read_as: str
    steps: list[PlannedStep]
    seconds: float | None = None
    duration: str = ""


def plan_run(config: Config, path: Location) -> Plan:
    store = Store(path)
    budget = Scheduler(config.compute).budget
    decider = Decided(Keeping(store, config.name, config.source))
    scanner = Scanner(config, store, budget, decider=decider)
    history = History(store, config, scanner.hashes)
    is_unread = (
        not is_group(scanner.current.path) and history.newest is None and not scanner.earlier()
    )
    if is_unread and (named := config.source.dataset):
        return Plan(f"the named data set {named}", _all_to_run(config))

    started = time.perf_counter()
    content = scanner.preview()
    reading_seconds, history.decided = time.perf_counter() - started, scanner.decided(content)
    recipes = Recipes(history, budget)
    facts = Facts(config, content, recipes.results)
    planned = (
        _all_to_run(config)
        if is_unread
        else [
            _planned(stage, step, facts, recipes)
            for stage in in_running_order(wanted_by(config), facts)
            for step in stage.steps(config)
        ]
    )
    read_as = with_features(content, config)
    if config.model_for(content["shape"]) == BUILTIN:
        family = model_family(content["family"], feature_settings(config, content["shape"]))
        if n_new := int((~store.segment_set(family).holds(np.unique(scanner.hashes()))).sum()):
            return Plan(read_as, planned, *model_duration(n_new, budget.workers, reading_seconds))
    return Plan(read_as, planned)


def _all_to_run(config: Config) -> list[PlannedStep]:
    return [
        PlannedStep(step.name, step.fold, None, "would run", "the source has not been read yet")
        for stage in in_running_order(wanted_by(config), Facts(config))
        for step in stage.steps(config)
    ]


def _planned(stage: Stage, step: Step, facts: Facts, recipes: Recipes) -> PlannedStep:
    store, previous = recipes.history.store, recipes.history.previous
    recipe = recipes.recipe(stage, step, facts)
    view = stage.view.at(store, recipe.key)
    if not (damage := view.group.damage()):
        recipes.results[step], damage = view, view.lacking_vectors(repair=False)
    if not damage:
        return PlannedStep(step.name, step.fold, recipe.key, "cached", "")
    if is_group(view.group.path):
        reason = f"{damage[0].path} {damage[0].problem}"
    elif store.blocks(step.name, recipe.key).exists():
        reason = "it was interrupted, and resumes from its finished blocks"
    else:
        key = previous.stage_keys.get((step.name, step.fold)) if previous else None
        reason = _what_changed(recipe, store.stage(step.name, key or "none"))
        if previous and stage in FIT and facts.config.update.policy == "place":
            reason += ", unless update.policy keeps the earlier fit"
        elif (
            previous and stage in FIT and facts.config.deals_inputs and not facts.result(SplitView)
        ):
            reason += ", unless every sample keeps its role"
    return PlannedStep(step.name, step.fold, recipe.key, "would run", reason)


def _what_changed(recipe: Recipe, earlier: Group) -> str:
    try:
        before = earlier.attrs
    except DamagedError:
        return "the store does not have it"
    old, new = without_history(before["settings"]), without_history(recipe.settings)
    changes = [
        "the source changed"
        if key == "content"
        else f"{key}: {old.get(key, 'unset')} → {new.get(key, 'unset')}"
        for key in sorted(old.keys() | new.keys())
        if old.get(key) != new.get(key)
    ]
    inputs = [name for name, keys in recipe.inputs.items() if before["inputs"].get(name) != keys]
    if inputs and not changes:
        return f"follows {', '.join(inputs)}"
    return "; ".join(changes) or "this version of anlle computes it differently"
