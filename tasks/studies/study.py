"""What a study is."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anlle.configs.loading import load_config
from anlle.configs.schema import Config
from anlle.lle_ops.blocks.rows import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row = dict[str, Any]
Settings = Mapping[str, Any]

ADAPTIVE: Settings = {"neighbors.rule": "adaptive"}


def fixed(k: int) -> Settings:
    return {"neighbors.rule": "knn", "neighbors.k": k}


@dataclass(frozen=True)
class Baseline:
    """One of scikit-learn's methods. Those that take neighbours take `k`."""

    name: str
    k: int = 12


@dataclass(frozen=True)
class Trial:
    """`cells` tell it from the others in the table. Relative paths start at `folder`.

    With a `baseline`, that takes the place of the stages after the features and the split.
    """

    cells: Row
    preset: str
    overrides: Settings
    baseline: Baseline | None = None
    folder: Path | None = None

    def config(self) -> Config:
        return load_config(self.preset, self.overrides, folder=self.folder)

    @property
    def label(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.cells.items() if value is not None)


@dataclass(frozen=True)
class Outcome:
    """`scores` has a row for each dimension, or none and an `error`. Only surfaces have a `map`."""

    trial: Trial
    scores: list[Row] = field(default_factory=list)
    map: Array | None = None
    cached: bool = False
    error: str | None = None

    @property
    def rows(self) -> list[Row]:
        return [self.trial.cells | each | {"error": self.error} for each in self.scores or [{}]]


@dataclass(frozen=True)
class Conclusion:
    """The whole table, the short one to print, and figures by the stems of their files."""

    rows: list[Row]
    caption: str
    summary: list[Row]
    figures: dict[str, "Figure"]


@dataclass(frozen=True)
class Study:
    name: str
    trials: list[Trial]
    conclude: Callable[[Sequence[Outcome]], Conclusion]


def rows_of(outcomes: Iterable[Outcome]) -> list[Row]:
    return [row for outcome in outcomes for row in outcome.rows]


def values(rows: Iterable[Row], column: str, **cells: object) -> list[Any]:
    """What `column` holds, blanks left out, in the rows that have these cells."""
    chosen = (row for row in rows if all(row.get(key) == cell for key, cell in cells.items()))
    return [row[column] for row in chosen if row.get(column) is not None]


def squared_up(rows: Sequence[Row]) -> list[Row]:
    """The rows with the same columns each, and without the columns that none fills."""
    columns = dict.fromkeys(column for row in rows for column in row)
    last = ("warnings", "error")
    kept = sorted((each for each in columns if values(rows, each)), key=last.__contains__)
    return [{column: row.get(column) for column in kept} for row in rows]
