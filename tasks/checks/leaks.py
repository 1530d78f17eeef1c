"""Leaks: copies, one of the user's groups, or one input, in two parts such as train and test."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array, members
from anlle.lle_ops.scores.classes import class_codes
from anlle.lle_ops.scores.leaks import spans_parts
from anlle.tasks.checks.check import Case, Check, Remedy, Standing
from anlle.tasks.checks.collection import Collection
from anlle.tasks.checks.column import Column
from anlle.tasks.checks.duplicates import group_of_copies, still_grouped
from anlle.tasks.checks.evidence import Evidence, Found
from anlle.tasks.sources.base import TEXT
from anlle.tasks.sources.parts import stage_of

_WHAT = ("is a copy of", "is in one group with")


class Leaks(Check):
    kind = "leaks"
    title = "Leaks between parts"
    about = "Each is also in another part of the source, or has a copy or a group member there."
    columns = (
        Column("is_leak", "flag", "leak", "Whether it, its copies or its `group` lie in two parts"),
    )
    # A number for each leak of copies, and for each leak of a group; else -1. `also_in` has the
    # further parts that list an input.
    details = ("copy_leak", "group_leak", "also_in")
    accepted_as = 2
    settled_by = "one part"
    version = 4
    finds_groups = True

    def why_unjudged(self, collection: Collection) -> str | None:
        n_parts = len(np.unique(collection.parts[collection.parts >= 0]))
        if n_parts < 2 and collection.other_parts is None:
            return "the source has no parts, such as the folders train and test"
        return None

    def compute(self, collection: Collection) -> dict[str, Any]:
        copies, groups = collection.copy_group, collection.groups
        if (differ := collection.dismissed.get("duplicates")) is not None:
            copies = _unless_they_differ(copies, differ, collection.rows)
        is_fine, none = collection.dismissed.get(self.kind), np.full(len(copies), -1)
        of_copies, of_groups = (
            _spanning(none if each is None else each, collection.parts, is_fine)
            for each in (copies, groups)
        )
        others = (
            np.full(len(copies), "") if collection.other_parts is None else collection.other_parts
        )
        also_in = others if is_fine is None else np.where(is_fine, "", others)
        return {
            "is_leak": (of_copies >= 0) | (of_groups >= 0) | (also_in != ""),
            "copy_leak": of_copies,
            "group_leak": of_groups,
            "also_in": also_in.astype(TEXT),
        }

    def applies(self, found: Found) -> bool:
        return len(set(found["part"].tolist()) - {""}) > 1 or bool(self.flag(found).any())

    def undecided(self, found: Found, standing: Standing) -> Array:
        is_shared = np.max(self._open_leaks(found, standing), axis=0) >= 0
        return np.asarray(is_shared | self._listed_twice(found, standing))

    def accept(self, evidence: Evidence, standing: Standing) -> Iterator[Remedy]:
        """Keep each leak's side that is tested last: test before validation before training."""
        parts, gone = evidence["part"], set[int]()
        sizes = Counter(parts.tolist())
        # Of two parts at one stage, the smaller is the later.
        ranked = sorted(sizes, key=lambda p: (bool(p), stage_of(p), -sizes[p], p))
        rank = np.array(list(map(ranked.index, parts.tolist())))
        for leaks, what in zip(self._open_leaks(evidence.found, standing), _WHAT, strict=True):
            for own in members(np.where(parts == "", -1, leaks)):
                left = [each for each in own.tolist() if each not in gone]
                stays = max(left, key=rank.__getitem__, default=None)
                for other in (each for each in left if rank[each] < rank[stays]):
                    gone.add(other)
                    reason = f"It {what} {evidence['id'][stays]}, which is in {parts[stays]}"
                    yield Remedy(other, None, reason)
        for at in np.flatnonzero(self._listed_twice(evidence.found, standing)).tolist():
            if at not in gone:
                yield Remedy(at, "", f"It is listed in {evidence['also_in'][at]} and {parts[at]}")

    def _listed_twice(self, found: Found, standing: Standing) -> Array:
        return np.asarray(super().undecided(found, standing) & (found.get("also_in", "") != ""))

    def _open_leaks(self, found: Found, standing: Standing) -> list[Array]:
        parts, of_copies, of_groups = class_codes(found["part"])[1], *_numbers(found)
        if (differ := standing.dismissed.get("duplicates")) is not None:
            of_copies = _unless_they_differ(
                of_copies, differ, np.unique(found["hash"], return_inverse=True)[1]
            )
        is_fine = standing.dismissed.get(self.kind)
        kept = (np.where(standing.is_kept, each, -1) for each in (of_copies, of_groups))
        return [_spanning(each, parts, is_fine) for each in kept]

    def flag(self, found: Found) -> Array:
        return np.asarray(found["is_leak"])

    def order(self, found: Found) -> Array:
        of_copies, of_groups = _numbers(found)
        others = np.where(
            of_groups >= 0, of_groups, of_groups.max() + 1 + np.arange(len(of_groups))
        )
        return np.where(of_copies >= 0, of_copies, of_copies.max() + 1 + others)

    def count_text(self, found: Found, noun: str) -> str:
        text, parts = super().count_text(found, noun), found["part"][self.flag(found)]
        return f"{text}: {_by_part(parts)}" if len(parts) else text

    def case(self, evidence: Evidence, input_: int) -> Case:
        if "copy_leak" not in evidence.found:
            return group_of_copies(evidence, evidence.copies(input_))
        if evidence["copy_leak"][input_] >= 0:
            return group_of_copies(evidence, evidence.sharing("copy_leak", input_))
        if evidence["group_leak"][input_] < 0:
            both = f"{evidence['also_in'][input_]} and {evidence['part'][input_]}"
            return Case([input_], f"it is listed in {both}", [])
        inputs, name = evidence.sharing("group_leak", input_), evidence["group"][input_]
        listed = _by_part(evidence["part"][inputs])
        return Case(inputs.tolist(), f"the group {name} lies in several parts: {listed}", [])


def _by_part(parts: Array) -> str:
    counts = Counter(parts.tolist()).most_common()
    return ", ".join(f"{count:,} in {part or 'no part'}" for part, count in counts)


def _numbers(found: Found) -> tuple[Array, Array]:
    """Each input's `copy_leak` and `group_leak`. Results of anlle 0.1 know only leaks of copies."""
    if "copy_leak" in found:
        return found["copy_leak"], found["group_leak"]
    of_copies = np.where(found["is_leak"], found["duplicate_group"], -1)
    return of_copies, np.full(len(of_copies), -1)


def _spanning(groups: Array, parts: Array, is_dismissed: Array | None) -> Array:
    groups = still_grouped(groups, is_dismissed)
    return np.where(spans_parts(groups, parts), groups, -1)


def _unless_they_differ(groups: Array, is_dismissed: Array, rows: Array) -> Array:
    """Copies that the user says are none do not leak, unless they are identical."""
    left = still_grouped(groups, is_dismissed)
    return np.where((left < 0) & (np.bincount(rows)[rows] > 1), groups, left)
