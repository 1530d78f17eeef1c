"""Leaks: copies, or one of the user's groups, in two parts such as train and test."""

from collections import Counter
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.scores.leaks import spans_parts
from anlle.tasks.checks.check import Case, Check
from anlle.tasks.checks.collection import Collection
from anlle.tasks.checks.column import Column
from anlle.tasks.checks.duplicates import group_of_copies
from anlle.tasks.checks.evidence import Evidence, Found


class Leaks(Check):
    kind = "leaks"
    title = "Leaks between parts"
    about = "Each has a copy, or another member of its group, in another part of the source."
    columns = (
        Column("is_leak", "flag", "leak", "Whether its copies, or its `group`, lie in two parts"),
    )
    # The user's groups are numbered after the groups of copies.
    details = ("leak_number",)
    version = 2
    finds_groups = True

    def why_unjudged(self, collection: Collection) -> str | None:
        if len(np.unique(collection.parts[collection.parts >= 0])) < 2:
            return "the source has no parts, such as the folders train and test"
        return None

    def compute(self, collection: Collection) -> dict[str, Any]:
        copies, groups = collection.copy_group, collection.groups
        numbers = np.where(spans_parts(copies, collection.parts), copies, -1)
        if groups is not None:
            is_split = spans_parts(groups, collection.parts)
            numbers = np.where(is_split & (numbers < 0), copies.max() + 1 + groups, numbers)
        return {"is_leak": numbers >= 0, "leak_number": numbers}

    def flag(self, found: Found) -> Array:
        return np.asarray(found["is_leak"])

    def order(self, found: Found) -> Array:
        # Results of anlle 0.1 know only leaks of copies.
        return np.asarray(found.get("leak_number", found["duplicate_group"]))

    def count_text(self, found: Found, noun: str) -> str:
        text, parts = super().count_text(found, noun), found["part"][self.flag(found)]
        return f"{text}: {_by_part(parts)}" if len(parts) else text

    def case(self, evidence: Evidence, input_: int) -> Case:
        if self.order(evidence.found)[input_] == evidence["duplicate_group"][input_]:
            return group_of_copies(evidence, input_)
        members, name = evidence.group_mates(input_), evidence["group"][input_]
        listed = _by_part(evidence["part"][members])
        return Case(members.tolist(), f"the group {name} lies in several parts: {listed}", [])


def _by_part(parts: Array) -> str:
    counts = Counter(parts.tolist()).most_common()
    return ", ".join(f"{count:,} in {part or 'no part'}" for part, count in counts)
