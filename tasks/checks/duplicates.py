"""Duplicates: groups of inputs that are identical, or nearly so."""

from collections import Counter
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.checks.check import Case, Check
from anlle.tasks.checks.collection import Collection
from anlle.tasks.checks.column import Column
from anlle.tasks.checks.evidence import Evidence, Found

# Results of anlle 0.1 have no `duplicate_kind`, and their groups are called nearly identical.
_WORDING = {
    "identical": "identical",
    "copy": "copies whose pictures match",
    "similar": "nearly identical in their features",
}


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
        Column(
            "duplicate_kind",
            "text",
            "kind of duplicate",
            "How sure its group is: identical, copy (the pictures match) or similar; else empty",
        ),
    )
    version = 2
    finds_groups = True

    def why_unjudged(self, collection: Collection) -> str | None:
        too_few = collection.too_few
        return too_few and f"only identical ones are listed, since to find near ones {too_few}"

    def compute(self, collection: Collection) -> dict[str, Any]:
        first, group = collection.first_copy, collection.copy_group
        kinds = np.where(collection.is_checked_copy, "copy", "similar")
        kinds = np.where(np.bincount(first)[first] > 1, kinds, "identical")
        kinds = np.where(group >= 0, kinds[collection.rows], "")
        return {"duplicate_group": group, "duplicate_kind": kinds.astype(np.dtypes.StringDType())}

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
    kind = "identical" if are_identical else evidence["duplicate_kind"][input_]
    reason = f"{len(members):,} {_WORDING.get(kind, 'nearly identical')}"
    for column, lead in (("part", "across"), ("label", "labelled")):
        counts = Counter(filter(None, evidence[column][members].tolist()))
        if len(counts) > 1:
            listed = " and ".join(f"{name} ({count:,})" for name, count in counts.items())
            reason += f", {lead} {listed}"
    return Case(members.tolist(), reason, [])
