"""Duplicates: groups of inputs that are identical, or nearly so."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.rows import members as members_by_number
from anlle.tasks.checks.check import Case, Check, Remedy, Standing
from anlle.tasks.checks.collection import Collection
from anlle.tasks.checks.column import Column
from anlle.tasks.checks.evidence import Evidence, Found

# Results of anlle 0.1 have no `duplicate_kind`, and their groups are called nearly identical.
_WORDING = {
    "identical": "identical",
    "copy": "copies whose pictures match",
    "similar": "nearly identical in their features",
}
_CERTAINTY = {
    "identical": "They have the very same content.",
    "copy": "The pictures were checked against each other, and match.",
    "similar": "No check of the pictures confirms this, so look closely.",
}
# Compression alone makes the sharpness of two copies differ by this much.
_NEARLY_AS_SHARP = 0.85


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
    accepted_as = 3
    settled_by = "one kept"

    def why_unjudged(self, collection: Collection) -> str | None:
        too_few = collection.too_few
        return too_few and f"only identical ones are listed, since to find near ones {too_few}"

    def compute(self, collection: Collection) -> dict[str, Any]:
        first = collection.first_copy
        group = still_grouped(collection.copy_group, collection.dismissed.get(self.kind))
        kinds = np.where(collection.is_checked_copy, "copy", "similar")
        kinds = np.where(np.bincount(first)[first] > 1, kinds, "identical")
        kinds = np.where(group >= 0, kinds[collection.rows], "")
        return {"duplicate_group": group, "duplicate_kind": kinds.astype(np.dtypes.StringDType())}

    def flag(self, found: Found) -> Array:
        return np.asarray(found["duplicate_group"] >= 0)

    def order(self, found: Found) -> Array:
        return np.asarray(found["duplicate_group"])

    def case(self, evidence: Evidence, input_: int) -> Case:
        members = evidence.copies(input_)
        best = _best(members, evidence, evidence["label"])
        return replace(group_of_copies(evidence, members), best=best)

    def undecided(self, found: Found, standing: Standing) -> Array:
        return np.asarray(self._open_groups(found, standing) >= 0)

    def accept(self, evidence: Evidence, standing: Standing) -> Iterator[Remedy]:
        """Keep the best of each group. If its pictures were not checked, only identical ones go."""
        groups = self._open_groups(evidence.found, standing)
        is_sure = np.isin(evidence["duplicate_kind"].tolist(), ("identical", "copy"))
        sets = np.where(is_sure | (groups < 0), groups, groups.max() + 1 + evidence.rows)
        inputs = np.flatnonzero(sets >= 0)
        for own in (
            members_by_number(np.unique(sets[inputs], return_inverse=True)[1])
            if len(inputs)
            else ()
        ):
            best = _best(inputs[own], evidence, standing.labels)
            for other in (each for each in inputs[own].tolist() if each != best):
                same = (
                    "identical to" if evidence.rows[other] == evidence.rows[best] else "a copy of"
                )
                yield Remedy(other, None, f"It is {same} {evidence['id'][best]}, which stays")

    def _open_groups(self, found: Found, standing: Standing) -> Array:
        kept = np.where(standing.is_kept, found["duplicate_group"], -1)
        return still_grouped(kept, standing.dismissed.get(self.kind))

    def statistics(self, found: Found) -> dict[str, Any]:
        return {"duplicate_groups": int(found["duplicate_group"].max()) + 1}


def still_grouped(groups: Array, is_dismissed: Array | None) -> Array:
    """Return `groups`, with -1 for the inputs that are alone in theirs or dismissed from it.

    A group goes once all its members are dismissed, and comes back whole if another joins it. A
    single member that is dismissed only leaves it.
    """
    sizes = np.bincount(groups + 1)
    if is_dismissed is not None:
        n_dismissed = np.bincount(groups + 1, is_dismissed)[groups + 1]
        leaves = is_dismissed & ((n_dismissed == 1) | (n_dismissed == sizes[groups + 1]))
        return still_grouped(np.where(leaves, -1, groups), None)
    return np.where(sizes[groups + 1] > 1, groups, -1)


def _best(inputs: Array, evidence: Evidence, labels: Array) -> int:
    """The largest of the sharp ones. Of equals, one whose label the others speak for."""
    sharpness = np.nan_to_num(evidence["sharpness"][inputs])
    keys = (
        -inputs,
        sharpness,
        labels[inputs] != "",
        labels[inputs] == evidence["suggested"][inputs],
        labels[inputs] == evidence["label"][inputs],
        evidence["width"][inputs].astype(float) * evidence["height"][inputs],
        sharpness >= _NEARLY_AS_SHARP * sharpness.max(),
    )
    return int(inputs[np.lexsort(keys)[-1]])


def group_of_copies(evidence: Evidence, members: Array) -> Case:
    """A group as one case, with the parts and the labels that its members differ in."""
    are_identical = len(set(evidence.rows[members].tolist())) == 1
    kind = "identical" if are_identical else evidence["duplicate_kind"][members[0]]
    reason = f"{len(members):,} {_WORDING.get(kind, 'nearly identical')}"
    for column, lead in (("part", "across"), ("label", "labelled")):
        counts = Counter(filter(None, evidence[column][members].tolist()))
        if len(counts) > 1:
            listed = " and ".join(f"{name} ({count:,})" for name, count in counts.items())
            reason += f", {lead} {listed}"
    return Case(members.tolist(), reason, [], certainty=_CERTAINTY.get(kind, ""))
