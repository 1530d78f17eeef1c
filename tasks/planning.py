"""What a run would do, and why, without doing it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from anlle.configs.schema import Config
from anlle.store.groups import DamagedError, Group
from anlle.store.store import Store
from anlle.tasks.graph import Facts, Recipe, Step, steps_of
from anlle.tasks.scanning import Scanner
from anlle.tasks.scheduling import Scheduler


@dataclass(frozen=True)
class PlannedStep:
    name: str
    fold: int | None
    key: str | None
    status: Literal["cached", "would run"]
    reason: str


def plan(config: Config, path: Path) -> list[PlannedStep]:
    store, steps = Store(path), steps_of(config)
    scanner = Scanner(config, store, Scheduler(config.compute).budget)
    previous = store.runs.latest(config.name)
    if not scanner.current.path.exists() and previous is None and scanner.last() is None:
        reason = "the source has not been read yet"
        return [PlannedStep(step.name, step.fold, None, "would run", reason) for step in steps]

    facts = Facts(config, scanner.preview())
    keys: dict[Step, str] = {}
    planned = []
    for step in steps:
        recipe = Recipe.of(step, facts, keys)
        keys[step] = recipe.key
        group = store.stage(step.name, recipe.key)
        damage = group.damage()
        if step == steps[0] and not damage:
            segments = store.shelf(group.attrs["family"]).segments()
            damage = [found for segment in segments for found in segment.damage()]
        if not damage:
            planned.append(PlannedStep(step.name, step.fold, recipe.key, "cached", ""))
            continue
        if group.path.exists():
            reason = f"{damage[0].path} {damage[0].problem}"
        elif store.blocks(step.name, recipe.key).exists():
            reason = "it was interrupted, and resumes from its finished blocks"
        else:
            key = previous.stage_keys.get((step.name, step.fold)) if previous else None
            reason = _what_changed(recipe, store.stage(step.name, key or "none"))
        planned.append(PlannedStep(step.name, step.fold, recipe.key, "would run", reason))
    return planned


def _what_changed(recipe: Recipe, earlier: Group) -> str:
    try:
        before = earlier.attrs
    except DamagedError:
        return "the store does not have it"
    old, new = before["settings"], recipe.settings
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
