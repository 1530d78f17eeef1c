"""What a stage's `compute` is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from anlle.configs.schema import Config
from anlle.lle_ops.blocks.rows import Rows
from anlle.lle_ops.blocks.runner import Budget, Runner
from anlle.store.groups import Group
from anlle.store.store import Store
from anlle.tasks.graph import Recipe
from anlle.tasks.results.run import Run


@dataclass(frozen=True)
class Context:
    """`runner` takes the stage's blocks, and `budget` is for its work in this process.

    `earlier` is the same stage of this name's last run, which a stage may build on. `progress`
    is for work that is not done in blocks. No result may depend on other stages of `run` than
    the inputs.
    """

    config: Config
    recipe: Recipe
    run: Run
    runner: Runner
    budget: Budget
    scan: Group
    earlier: Group | None
    progress: Callable[[int, int], None]

    @property
    def store(self) -> Store:
        return self.run.store

    @property
    def settings(self) -> dict[str, Any]:
        return self.recipe.settings

    @property
    def fold(self) -> int:
        """Counted from zero."""
        return int(self.settings.get("fold", 1)) - 1

    def input(self, name: str) -> Group:
        (group,) = self.inputs(name)
        return group

    def inputs(self, name: str) -> list[Group]:
        """A stage's result for every fold."""
        return [self.store.stage(name, key) for key in self.recipe.inputs[name]]


@dataclass(frozen=True)
class Result:
    """Arrays come with their dimension names. `updated` says that an earlier run was built on."""

    arrays: dict[str, tuple[str, Rows]]
    attrs: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    updated: bool = False
