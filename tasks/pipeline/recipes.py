"""Each step's recipe in turn: from the stage graph or, where a run builds on one, from history."""

from dataclasses import dataclass, field, fields, replace

from anlle.lle_ops.blocks.runner import Budget
from anlle.store.records import Update
from anlle.tasks.graph import FIT, Facts, Recipe, Step
from anlle.tasks.pipeline.history import History
from anlle.tasks.pipeline.refit_policy import decide


@dataclass
class Recipes:
    """`update` is what the `place` policy decided, once the first step of the fit is reached."""

    history: History
    budget: Budget
    keys: dict[Step, str] = field(default_factory=dict)
    update: Update | None = None
    _kept: dict[Step, str] = field(default_factory=dict)

    def recipe(self, step: Step, facts: Facts) -> Recipe:
        if step.name == FIT[0] and facts.config.update.policy == "place":
            decision = decide(self.history, facts, self.keys, self.budget)
            self.update, self._kept = decision.update, decision.kept
        if step in self._kept:
            stored = self.history.store.stage(step.name, self._kept[step]).attrs
            recipe = Recipe(**{each.name: stored[each.name] for each in fields(Recipe)})
        else:
            recipe = Recipe.of(step, facts, self.keys)
        if step.name == "align" and (anchor := self.history.anchor(step, self.keys)):
            recipe = replace(recipe, settings=recipe.settings | {"aligned_to": anchor})
        self.keys[step] = recipe.key
        return recipe
