"""What a stage's `compute` is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from anlle.configs.schema import Config
from anlle.lle_ops.blocks.runner import Budget, Checkpoints, Runner, Spread
from anlle.store.groups import Group
from anlle.store.records import RunRecord
from anlle.store.store import Store
from anlle.tasks.stages.fields import Contents, Field
from anlle.tasks.stages.recipe import CONTINUES, Recipe, Step
from anlle.tasks.stages.view import View

V = TypeVar("V", bound=View)


@dataclass(frozen=True)
class Context:
    """A step's surroundings. Its result may depend on the `recipe` alone.

    `runner` takes the stage's blocks, and `budget` is for its work in this process, of which it
    tells `progress`. `record` is the run so far, and `scan` what the source holds. `spread`
    reaches the workers for results that are no blocks, if there are any beside this process.
    `previous` is the run that this one follows.
    """

    config: Config
    recipe: Recipe
    store: Store
    record: RunRecord
    runner: Runner
    budget: Budget
    scan: Group | None = None
    earlier_key: str | None = None
    progress: Callable[[int, int], None] = lambda done, total: None
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    spread: Spread | None = None
    previous: RunRecord | None = None

    @property
    def settings(self) -> dict[str, Any]:
        return self.recipe.settings

    @property
    def fold(self) -> int:
        """The step's fold, counted from zero."""
        return int(self.settings.get("fold", 1)) - 1

    def input(self, kind: type[V]) -> V:
        (view,) = self.inputs(kind)
        return view

    def inputs(self, kind: type[V]) -> list[V]:
        """An input stage's result for every fold."""
        assert kind.stage in self.recipe.inputs, f"{kind.stage} is not among the stage's inputs"
        step = Step(self.recipe.stage, self.settings.get("fold"))
        done = (each for each in self.record.stages if each.name == kind.stage)
        return [kind.at(self.store, each.key) for each in done if step.reads(each.fold)]

    def continued(self, kind: type[V]) -> V | None:
        """The earlier result that this stage continues, and that its key names."""
        key = self.settings.get(CONTINUES)
        return kind.at(self.store, key) if key else None

    def earlier(self, kind: type[V]) -> V | None:
        """This stage's result in the last run that is alike. It may save work, and no more."""
        return kind.at(self.store, self.earlier_key) if self.earlier_key else None


@dataclass
class Result:
    """A value for each field of the stage's view. `updated` says that it built on `earlier`.

    A refusal takes back all that a run has stored, unless a result before it `is_costly`.
    """

    values: dict[Field[Any], Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    updated: bool = False
    is_costly: bool = False

    def contents(self) -> Contents:
        contents = Contents()
        for each, value in (self.values | {View.warnings: self.warnings}).items():
            each.write(contents, each.name, each.dims, value)
        return contents
