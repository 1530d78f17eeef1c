"""Each step's recipe in turn: from its stage, and from history where the stage builds on that."""

from dataclasses import dataclass, field

from anlle.lle_ops.blocks.runner import Budget
from anlle.store.records import RunRecord, Update
from anlle.tasks.graph import FIT
from anlle.tasks.pipeline.history import History
from anlle.tasks.pipeline.refit_policy import decide
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.recipe import CONTINUES, MATCHED_BY, Recipe, Settings, Step, without_history
from anlle.tasks.stages.stage import Facts, Stage
from anlle.tasks.stages.view import View


@dataclass
class Recipes:
    """`keys` are those of the steps so far, and `results` the ones among them that are stored.

    `update` is what the `place` policy decided, once the first step of the fit is reached.
    """

    history: History
    budget: Budget
    keys: dict[Step, str] = field(default_factory=dict)
    results: dict[Step, View] = field(default_factory=dict)
    update: Update | None = None
    _kept: dict[Step, View] = field(default_factory=dict)

    def recipe(self, stage: Stage, step: Step, facts: Facts) -> Recipe:
        config = facts.config
        if (
            stage is FIT[0]
            and config.update.policy == "place"
            and "embedding" in config.stages.targets
        ):
            decision = decide(self.history, facts, self.keys, self.budget)
            self.update, self._kept = decision.update, decision.kept
        if kept := self._kept.get(step):
            recipe = Recipe(stage.name, kept.version, kept.settings, kept.inputs)
        else:
            recipe = self._declared(stage, step, facts)
        if not kept and stage.continues(recipe.settings):
            recipe = recipe.with_history(self._history_of(stage, step, recipe))
        self.keys[step] = recipe.key
        return recipe

    def _declared(self, stage: Stage, step: Step, facts: Facts) -> Recipe:
        inputs: dict[str, list[str]] = {name: [] for name in stage.needs(facts)}
        for other, key in self.keys.items():
            if other.name in inputs and step.reads(other.fold):
                stored = self.results.get(other)
                inputs[other.name].append(stored.signature if stored else key)
        fold = {} if step.fold is None else {"fold": step.fold}
        return Recipe(stage.name, stage.version, stage.settings(facts) | fold, inputs)

    def _history_of(self, stage: Stage, step: Step, recipe: Recipe) -> Settings:
        """The settings that name the earlier result which the step continues, if there is one."""
        history = self.history
        for record, outcome in history.earlier(step, stage.alike):
            if not history.is_whole(stage.name, outcome.key):
                # It is damaged, so what it continued is continued once more.
                is_left = history.is_whole(stage.name, outcome.aligned_to)
                return {CONTINUES: outcome.aligned_to} if is_left else {}
            settings = stage.view.at(history.store, outcome.key).settings
            if without_history(settings) != recipe.settings:
                continue
            if recipe.with_history(settings).key == outcome.key:
                return settings  # Nothing that it reads has changed, so it is that step over again.
            return {CONTINUES: outcome.key} | self._matching(record)
        return {}

    def _matching(self, record: RunRecord) -> Settings:
        """The setting that matches samples by id, if that run read them in another form.

        A file that is read at another size, colour or range has another hash.
        """
        source, now = self.history.config.source, self.results.get(Step(IngestView.stage))
        if record.source != str(source.path) or not self.history.is_listed(record):
            return {}
        then = IngestView.at(self.history.store, record.stage_keys[IngestView.stage, None])
        levels = record.config["source"].get("range")
        is_resized = isinstance(now, IngestView) and now.family != then.family
        if not is_resized and (levels and tuple(levels)) == source.range:
            return {}
        catalog = CatalogView.stage
        return {MATCHED_BY: [record.stage_keys[catalog, None], self.keys[Step(catalog)]]}
