"""Each step's recipe in turn: from the stage graph or, where a run builds on one, from history."""

from dataclasses import dataclass, field, fields, replace

from anlle.lle_ops.blocks.runner import Budget
from anlle.store.groups import DamagedError
from anlle.store.records import Update
from anlle.tasks.graph import FIT, Facts, Recipe, Settings, Step
from anlle.tasks.pipeline.earlier_versions import earlier_if_unaffected
from anlle.tasks.pipeline.history import History
from anlle.tasks.pipeline.refit_policy import decide
from anlle.tasks.stages.eigen import EigenView
from anlle.tasks.stages.map import with_method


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
            recipe = earlier_if_unaffected(Recipe.of(step, facts, self.keys), self.history.store)
        anchor: Settings = {}
        if step.name == "align":
            anchor = self.history.embedding_anchor(step, self.keys)
        elif step.name == "map":
            recipe = with_method(recipe, is_sheet=self._is_sheet())
            if recipe.settings["map.method"] == "neighbors":
                anchor = self.history.map_anchor(step, self.keys)
        elif step.name == "arrivals" and (before := self._collection_before(recipe)):
            recipe = _anchored(recipe, before)
        recipe = replace(recipe, settings=recipe.settings | anchor)
        self.keys[step] = recipe.key
        return recipe

    def _collection_before(self, recipe: Recipe) -> str | None:
        """The key of the last `arrivals` result of other samples, whatever else changed since."""
        last, store = self.history.last, self.history.store
        own = next((s for s in last.stages if s.name == recipe.stage), None) if last else None
        if last is None or own is None:
            return None
        is_same = last.stage_keys["ingest", None] == self.keys[Step("ingest")]
        if (anchor := own.aligned_to if is_same else own.key) is None:
            return None
        either = anchor, _anchored(recipe, anchor).key
        return None if all(store.stage(recipe.stage, key).damage() for key in either) else anchor

    def _is_sheet(self) -> bool:
        """By the first fold. A plan cannot know before `eigen` is stored, and assumes not."""
        key = next(key for step, key in self.keys.items() if step.name == EigenView.stage)
        try:
            return EigenView.at(self.history.store, key).sheet
        except DamagedError:
            return False


def _anchored(recipe: Recipe, anchor: str) -> Recipe:
    """`gc` keeps the result of the same stage that this setting names."""
    return replace(recipe, settings=recipe.settings | {"aligned_to": anchor})
