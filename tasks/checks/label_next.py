"""The unlabelled inputs whose labels would help most."""

from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.checks.check import MOST_WITNESSES, Case, Check
from anlle.tasks.checks.collection import Collection
from anlle.tasks.checks.column import Column
from anlle.tasks.checks.evidence import Evidence, Found


class LabelNext(Check):
    kind = "label-next"
    title = "Worth labelling next"
    about = "Each stands beside its nearest neighbours, the most useful first."
    columns = (
        Column(
            "label_next",
            "rank",
            "rank to label",
            "1, 2, ... for up to 500 unlabelled samples, the most useful first",
            colouring="lowest",
        ),
    )
    is_fault = False

    def compute(self, collection: Collection) -> dict[str, Any]:
        """Of identical inputs, the first gets the rank."""
        from anlle.lle_ops.scores.label_next import worth_labelling

        rows = collection.rows
        first = np.unique(rows, return_index=True)[1]
        is_labelled = np.bincount(rows, collection.labels >= 0) > 0
        # A stray's suggestion is in doubt, but its label would tell nothing about other samples.
        confidence = np.where(collection.is_stray, 1, collection.confidence)
        chosen = worth_labelling(collection.graph, is_labelled, confidence[first])
        rank = np.zeros(len(rows), np.int32)
        rank[first[chosen]] = np.arange(1, len(chosen) + 1)
        return {"label_next": rank}

    def flag(self, found: Found) -> Array:
        return np.asarray(found["label_next"] > 0)

    def order(self, found: Found) -> Array:
        return np.asarray(found["label_next"])

    def case(self, evidence: Evidence, input_: int) -> Case:
        reason = f"Number {evidence['label_next'][input_]} to label"
        if suggested := evidence["suggested"][input_]:
            reason += f"; perhaps {suggested} (confidence {evidence['confidence'][input_]:.2f})"
        return Case([input_], reason, evidence.nearest(input_)[:MOST_WITNESSES].tolist())
