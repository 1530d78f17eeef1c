"""Leaks: groups of copies that lie in two parts of the source, such as train and test."""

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
    about = "Each has a copy in another part of the source."
    columns = (Column("is_leak", "flag", "leak", "Whether its group of copies lies in two parts"),)
    finds_groups = True

    def why_unjudged(self, collection: Collection) -> str | None:
        if len(np.unique(collection.parts[collection.parts >= 0])) < 2:
            return "the source has no parts, such as the folders train and test"
        return None

    def compute(self, collection: Collection) -> dict[str, Any]:
        return {"is_leak": spans_parts(collection.copy_group, collection.parts)}

    def flag(self, found: Found) -> Array:
        return np.asarray(found["is_leak"])

    def order(self, found: Found) -> Array:
        return np.asarray(found["duplicate_group"])

    def count_text(self, found: Found, noun: str) -> str:
        text = super().count_text(found, noun)
        by_part = Counter(found["part"][self.flag(found)].tolist()).most_common()
        listed = ", ".join(f"{count:,} in {part}" for part, count in by_part)
        return f"{text}: {listed}" if by_part else text

    def case(self, evidence: Evidence, input_: int) -> Case:
        return group_of_copies(evidence, input_)
