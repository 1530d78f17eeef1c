"""Duplicates: groups of inputs that are identical, or nearly so."""

from collections import Counter
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.checks.check import Case, Check
from anlle.tasks.checks.collection import Collection
from anlle.tasks.checks.column import Column
from anlle.tasks.checks.evidence import Evidence, Found


class Duplicates(Check):
    kind = "duplicates"
    title = "Duplicates"
    about = "The largest groups come first."
    columns = (
        Column(
            "duplicate_group",
            "integer",
            "duplicate group",
            "A number that copies share, 0 for the largest group; else -1",
        ),
    )
    finds_groups = True

    def why_unjudged(self, collection: Collection) -> str | None:
        too_few = collection.too_few
        return too_few and f"only identical ones are listed, since to find near ones {too_few}"

    def compute(self, collection: Collection) -> dict[str, Any]:
        return {"duplicate_group": collection.copy_group}

    def flag(self, found: Found) -> Array:
        return np.asarray(found["duplicate_group"] >= 0)

    def order(self, found: Found) -> Array:
        return np.asarray(found["duplicate_group"])

    def case(self, evidence: Evidence, input_: int) -> Case:
        return group_of_copies(evidence, input_)

    def statistics(self, found: Found) -> dict[str, Any]:
        return {"duplicate_groups": int(found["duplicate_group"].max()) + 1}


def group_of_copies(evidence: Evidence, input_: int) -> Case:
    """The input's group as one case, with the parts and the labels that its members differ in."""
    members = evidence.copies(input_)
    are_identical = len(set(evidence.rows[members].tolist())) == 1
    reason = f"{len(members):,} {'identical' if are_identical else 'nearly identical'}"
    for column, lead in (("part", "across"), ("label", "labelled")):
        counts = Counter(filter(None, evidence[column][members].tolist()))
        if len(counts) > 1:
            listed = " and ".join(f"{name} ({count:,})" for name, count in counts.items())
            reason += f", {lead} {listed}"
    return Case(members.tolist(), reason, [])
