"""How a stage declares itself."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from anlle.configs.schema import Config, Target
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.recipe import Settings, Step
from anlle.tasks.stages.view import View

V = TypeVar("V", bound=View)
Inputs = Sequence[type[View]]

# Runs that differ in one of these sections of the config give unrelated embeddings.
EMBEDDING_SECTIONS = ("features", "split", "neighbors", "weights", "embedding")


@dataclass(frozen=True)
class Facts:
    """What a stage may choose its inputs and settings by.

    `content` holds the source's digests, and `results` the steps that are stored so far.
    """

    config: Config
    content: Mapping[str, Any] = field(default_factory=dict)
    results: Mapping[Step, View] = field(default_factory=dict)

    def read(self, *keys: str) -> Settings:
        """Config values by key. Unset ones are left out, so a new setting changes no old key."""
        sections = self.config.model_dump(mode="json")
        values = {key: sections[key.split(".")[0]][key.split(".")[1]] for key in keys}
        return {key: value for key, value in values.items() if value is not None}

    def result(self, kind: type[V]) -> V | None:
        view = self.results.get(Step(kind.stage))
        return view if isinstance(view, kind) else None


@dataclass(frozen=True)
class Stage:
    """One cached computation.

    `version` must be raised when `compute` makes something else of the same inputs and settings.
    `target` is the one that the stage is run for; without one, it runs when another needs it.

    The stage is offered its result in the last run that is `alike` in these sections of the config.
    Most stages only save work by that. One that `continues` the result, as the map does in order to
    hold still, depends on it, and so names it in its key.
    """

    view: type[View]
    compute: Callable[[Context], Result]
    version: int
    inputs: Inputs | Callable[[Facts], Inputs] = ()
    settings: Callable[[Facts], Settings] = lambda facts: {}
    target: Target | None = None
    per_fold: bool = False
    alike: Sequence[str] = ("features",)
    continues: Callable[[Settings], bool] = lambda settings: False

    @property
    def name(self) -> str:
        return self.view.stage

    def needs(self, facts: Facts) -> list[str]:
        """The names of the stages that it reads."""
        inputs = self.inputs(facts) if callable(self.inputs) else self.inputs
        return [each.stage for each in inputs]

    def steps(self, config: Config) -> list[Step]:
        n_folds = config.split.n_folds if self.per_fold else 1
        return [Step(self.name, fold + 1 if n_folds > 1 else None) for fold in range(n_folds)]
