"""What stands behind the key under which a step's result is stored."""

from dataclasses import dataclass, replace
from typing import Any, Self

from anlle.store.keys import stage_key

Settings = dict[str, Any]

# The settings by which a recipe names history. One is the key of the result that it continues.
# The other has the earlier catalog and this run's, if only ids can tell which sample was which.
CONTINUES, MATCHED_BY = "aligned_to", "matched_by_id"


@dataclass(frozen=True)
class Step:
    """A stage, for one fold if the split has several and the stage differs between them."""

    name: str
    fold: int | None = None

    @property
    def label(self) -> str:
        return self.name if self.fold is None else f"{self.name} (fold {self.fold})"

    def reads(self, fold: int | None) -> bool:
        """Whether this step reads its inputs' results of that fold: its own, or else all."""
        return None in (self.fold, fold) or self.fold == fold


@dataclass(frozen=True)
class Recipe:
    """A step's version, its settings, and the `signature` of each result that it reads."""

    stage: str
    version: int
    settings: Settings
    inputs: dict[str, list[str]]

    @property
    def key(self) -> str:
        return stage_key(self.stage, self.version, self.settings, self.inputs)

    def with_history(self, history: Settings) -> Self:
        return replace(self, settings=self.settings | history)


def without_history(settings: Settings) -> Settings:
    return {name: each for name, each in settings.items() if name not in (CONTINUES, MATCHED_BY)}
