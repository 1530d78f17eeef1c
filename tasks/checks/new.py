"""The run's arrivals, the least familiar first."""

from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.checks.check import MOST_WITNESSES, Case, Check
from anlle.tasks.checks.collection import Collection
from anlle.tasks.checks.column import Column
from anlle.tasks.checks.evidence import Evidence, Found


class New(Check):
    """Novelty depends on earlier runs, so the `arrivals` stage computes it. This lists it."""

    kind = "new"
    title = "New in this run"
    about = "Each stands beside the nearest earlier samples, the least familiar first."
    columns = (
        Column(
            "novelty",
            "score",
            "novelty",
            "For an arrival: the distance to the nearest earlier sample, over the usual one",
            colouring="score",
        ),
    )
    is_fault = False

    def computed(self) -> list[str]:
        return []

    def compute(self, collection: Collection) -> dict[str, Any]:
        return {}

    def flag(self, found: Found) -> Array:
        return np.asarray(found["is_arrival"])

    def order(self, found: Found) -> Array:
        return np.asarray(-found["novelty"])

    def case(self, evidence: Evidence, input_: int) -> Case:
        novelty, nearest = evidence["novelty"], evidence.nearest(input_)
        reason = f"{novelty[input_]:.2f} times the usual distance from the nearest earlier sample"
        return Case([input_], reason, nearest[np.isnan(novelty[nearest])][:MOST_WITNESSES].tolist())
