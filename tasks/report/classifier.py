"""The one classifier whose accuracy, mistakes and confusions the page shows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.results.table import Table
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.split import Role, SplitView


@dataclass(frozen=True)
class Classifier:
    """`column` is the table's column of its labels. `guesses` has those of the scored inputs."""

    name: str
    column: str
    accuracy: float
    guesses: Array
    labels: Array

    @classmethod
    def of(cls, table: Table) -> Self | None:
        """The suggested labels or, in a run without any, the embedding's; None if unscored."""
        run, metrics = table.run, table.run.record.metrics
        if (accuracy := metrics.get("suggested_accuracy")) is not None and "suggested" in table:
            split = SplitView.of(run)
            is_tested = (split.roles_of_inputs(CatalogView.of(run)) == Role.HELD_OUT).any(axis=0)
            guesses = np.where(is_tested[run.entries] | split.is_unsplit, table["suggested"], "")
            return cls("the suggested labels", "suggested", accuracy, guesses, run.labels)
        if metrics.get("accuracy"):
            name = "the embedding's nearest neighbour"
            accuracy = metrics["accuracy"][str(run.dims[-1])]
            return cls(name, "predicted", accuracy, table["predicted"], run.labels)
        return None

    @property
    def verdicts(self) -> Array:
        """For each input: `right`, `wrong`, or empty if it was not scored."""
        is_scored = (self.labels != "") & (self.guesses != "")
        return np.where(is_scored, np.where(self.guesses == self.labels, "right", "wrong"), "")
