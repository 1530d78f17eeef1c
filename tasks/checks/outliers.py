"""Outliers: inputs that lie far from the rest of the collection."""

from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.checks.check import MOST_WITNESSES, Case, Check
from anlle.tasks.checks.collection import Collection
from anlle.tasks.checks.column import Column
from anlle.tasks.checks.evidence import Evidence, Found

# More copies than this, as of a placeholder, are listed as one group of duplicates and no more.
_MOST_COPIES = 20


class Outliers(Check):
    kind = "outliers"
    title = "Outliers"
    about = "Each stands beside its nearest neighbours, the farthest first."
    columns = (
        Column(
            "outlier_score",
            "score",
            "outlier score",
            "About 1 for a usual sample; higher is stranger",
            colouring="score",
        ),
        Column("is_outlier", "flag", "outlier", "Whether it lies far from the other samples"),
    )
    # A new sample's score is its `reach` over `outlier_unit`.
    details = ("outlier_threshold", "outlier_unit")
    version = 4

    def why_unjudged(self, collection: Collection) -> str | None:
        return collection.too_few and f"that {collection.too_few}"

    def compute(self, collection: Collection) -> dict[str, Any]:
        outliers, sets = collection.outliers, collection.first_copy[collection.rows]
        is_crowd = np.bincount(sets)[sets] > _MOST_COPIES
        is_dismissed = collection.dismissed.get(self.kind, np.False_)
        return {
            "outlier_score": outliers.scores[collection.rows],
            "is_outlier": outliers.flags[collection.rows] & ~is_crowd & ~is_dismissed,
            "outlier_threshold": outliers.threshold,
            "outlier_unit": outliers.unit,
        }

    def flag(self, found: Found) -> Array:
        return np.asarray(found["is_outlier"])

    def order(self, found: Found) -> Array:
        return np.asarray(-found["outlier_score"])

    def case(self, evidence: Evidence, input_: int) -> Case:
        reason = (
            f"{evidence['outlier_score'][input_]:.2f} times as far from its neighbours as is "
            f"usual, where {evidence['outlier_threshold']:.2f} is flagged"
        )
        return Case([input_], reason, evidence.nearest(input_)[:MOST_WITNESSES].tolist())

    def statistics(self, found: Found) -> dict[str, Any]:
        return {"outlier_threshold": found["outlier_threshold"] or None}
