"""What every check provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.wording import counted
from anlle.tasks.checks.collection import Collection
from anlle.tasks.checks.column import Column
from anlle.tasks.checks.evidence import Evidence, Found

MOST_WITNESSES = 4


@dataclass(frozen=True)
class Case:
    """One finding. `inputs` have it: one, or a group. `witnesses` are to compare them with.

    Of a group of copies, `best` is the one to keep, and `certainty` says how they were compared.
    """

    inputs: list[int]
    reason: str
    witnesses: list[int]
    best: int | None = None
    certainty: str = ""


@dataclass(frozen=True)
class Standing:
    """What has been decided about each input: its label, whether it stays, and whether a decision
    gave it that label. `dismissed` marks, for some kinds of finding, the inputs that are fine."""

    labels: Array
    is_kept: Array
    is_confirmed: Array
    dismissed: dict[str, Array]


class Remedy(NamedTuple):
    """What accepting a finding does to an input: it gets the `label` or, with None, is left out.

    With an empty label it stays as it is, in its own part alone, and the finding is dismissed.
    """

    input: int
    label: str | None
    reason: str


class Check(ABC):
    """One kind of finding: how it is computed, which inputs have it, in what order, and why."""

    # Its name in `anlle findings --kind`, in the counts and in the report's address.
    kind: ClassVar[str]
    title: ClassVar[str]
    # A sentence that the report shows above its list.
    about: ClassVar[str]
    # What it adds to the table of findings.
    columns: ClassVar[tuple[Column, ...]]
    # The names of further arrays or single numbers that `compute` returns for the reasons.
    details: ClassVar[tuple[str, ...]] = ()
    # Raise it when `compute` gives other results, so that the findings are computed again.
    version: ClassVar[int] = 1
    # Only faults are counted in a run's summary. Other lists are merely worth a look.
    is_fault: ClassVar[bool] = True
    # Whether inputs with the same `order` are one case.
    finds_groups: ClassVar[bool] = False
    # The summary of a table's run leaves out a check that only pictures can have.
    needs_pictures: ClassVar[bool] = False
    # `anlle clean` accepts the kinds in the order of these numbers.
    accepted_as: ClassVar[int] = 0
    # What the report counts as a decision on a case, besides dismissing it. See progress.js.
    settled_by: ClassVar[Literal["exclusion", "label", "one kept", "one part"]] = "exclusion"

    def computed(self) -> list[str]:
        """The names of all that `compute` returns."""
        return [*(column.name for column in self.columns), *self.details]

    def why_unjudged(self, collection: Collection) -> str | None:
        """Why this collection cannot be judged, or not fully; None if it can."""
        return None

    @abstractmethod
    def compute(self, collection: Collection) -> dict[str, Any]:
        """Its columns and details. They flag nothing that it cannot judge, or that is dismissed."""

    @abstractmethod
    def flag(self, found: Found) -> Array:
        """For each input, whether it has this finding."""

    @abstractmethod
    def order(self, found: Found) -> Array:
        """For each input, a number that is lowest for the worst."""

    @abstractmethod
    def case(self, evidence: Evidence, input_: int) -> Case:
        """The finding of a flagged input."""

    def applies(self, found: Found) -> bool:
        """Whether a collection like this one can have the finding at all."""
        return True

    def undecided(self, found: Found, standing: Standing) -> Array:
        """For each input, whether it still has this finding under later decisions."""
        is_dismissed = standing.dismissed.get(self.kind, np.False_)
        return np.asarray(self.flag(found) & standing.is_kept & ~is_dismissed)

    def accept(self, evidence: Evidence, standing: Standing) -> Iterator[Remedy]:
        """What settles the undecided findings. By default, their inputs are left out."""
        for input_ in np.flatnonzero(self.undecided(evidence.found, standing)).tolist():
            yield Remedy(input_, None, f"{self.title}: {self.case(evidence, input_).reason}")

    def is_judged(self, found: Found) -> Array:
        """For each input, whether it could have this finding at all."""
        return np.ones(len(self.flag(found)), bool)

    def count_text(self, found: Found, noun: str) -> str:
        """Return how many have this finding, such as "8 images in 4 groups" for `noun` "image"."""
        if not (flagged := self.flag(found)).any():
            return "none"
        inputs = counted(flagged.sum(), noun)
        if not self.finds_groups:
            return inputs
        return f"{inputs} in {counted(len(np.unique(self.order(found)[flagged])), 'group')}"

    def statistics(self, found: Found) -> dict[str, Any]:
        """Figures for `anlle inspect`, besides its count and the spread of its scores."""
        return {}

    def worst_first(self, found: Found) -> Array:
        """The flagged inputs, in order."""
        inputs = np.flatnonzero(self.flag(found))
        return np.asarray(inputs[np.argsort(self.order(found)[inputs], kind="stable")])
