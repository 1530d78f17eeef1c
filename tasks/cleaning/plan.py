"""Which inputs a clean data set holds, under which labels and in which parts."""

from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.wording import counted
from anlle.tasks.checks.check import Standing
from anlle.tasks.checks.registry import CHECKS, fault_kinds
from anlle.tasks.cleaning.splitting import split_anew
from anlle.tasks.results.review import Review
from anlle.tasks.stages.catalog import CatalogView

USER, ANLLE = "user", "anlle"


class Change(NamedTuple):
    """A row of `changes.csv`."""

    id: str
    action: str
    before: str
    after: str
    reason: str
    decided_by: str


@dataclass(frozen=True)
class Plan:
    """`standing` and `parts` have a value for each of the run's inputs.

    `undecided` counts the kept inputs that still have each kind of finding, and `unjudged` says why
    a kind that was to be accepted could not be looked for.
    """

    review: Review
    standing: Standing
    parts: Array
    changes: list[Change]
    undecided: dict[str, int]
    unjudged: dict[str, str]


def plan_cleaning(
    review: Review,
    accepted: Collection[str],
    shares: Mapping[str, float],
    earlier: Mapping[str, str],
) -> Plan:
    """`shares` may be empty. `earlier` has the part that an earlier split gave each hash."""
    run, cases, standing = review.run, review.cases, deepcopy(review.standing)
    changes = [*_never_in_the_run(review), *_by_the_user(review)]
    kinds = [kind for kind in fault_kinds() if CHECKS[kind] in cases.stage.checks]
    # A new split keeps copies and groups together, so it leaves no leak to drop anything for.
    kinds = [kind for kind in kinds if not (shares and kind == "leaks")]
    # Single inputs are settled first, so that the copy which stays is one that really does.
    for check in sorted((CHECKS[k] for k in kinds if k in accepted), key=lambda c: c.accepted_as):
        for at, label, reason in list(check.accept(cases.evidence, standing)):
            if label == "":
                was, part = cases.found["also_in"][at], cases.table["part"][at]
                changes.append(Change(run.ids[at], "moved", was, part, reason, ANLLE))
                standing.dismissed.setdefault(check.kind, np.zeros(len(run.ids), bool))[at] = True
                continue
            action = "excluded" if label is None else "relabelled"
            changes.append(
                Change(run.ids[at], action, standing.labels[at], label or "", reason, ANLLE)
            )
            standing.is_kept[at], standing.is_confirmed[at] = label is not None, True
            standing.labels[at] = label or standing.labels[at]
    if not standing.is_kept.any():
        raise InputError("Nothing would be left. Accept fewer kinds of finding.")
    parts = before = cases.table["part"]
    if shares:
        parts = split_anew(review, shares, earlier, keeps_copies="duplicates" not in accepted)
        changes += [
            Change(run.ids[at], "moved", before[at], parts[at], "The new split", ANLLE)
            for at in (standing.is_kept & (before != "") & (before != parts)).nonzero()[0].tolist()
        ]
    undecided = {kind: int(review.undecided(kind, standing).sum()) for kind in kinds}
    unjudged = cases.unjudged_among(accepted)
    return Plan(review, standing, parts, changes, undecided, unjudged)


def _never_in_the_run(review: Review) -> list[Change]:
    """The inputs that the run itself left out. None may have been taken back since."""
    run, inputs = review.run, review.inputs
    catalog = CatalogView.of(run)
    if n_unused := (n_listed := len(catalog.ids)) - len(run.entries):
        raise InputError(
            f"The split of run {run.record.run} leaves {counted(n_unused, 'input')} unused, and so "
            "unchecked. Run again with --set split.kind=none."
        )
    changes = []
    for at, subject in enumerate(inputs.subjects[n_listed:], start=n_listed):
        if not (decision := review.decisions.get(at)) or not decision.exclude:
            raise InputError(
                f"Run {run.record.run} left out {subject.id}, which is no longer excluded. Run "
                "again, so that it is checked too."
            )
        own = decision.subject.id
        reason = decision.reason if own == subject.id else f"It is identical to the excluded {own}"
        changes.append(Change(subject.id, "excluded", inputs.labels[at], "", reason, USER))
    unreadable = dict(zip(catalog.skipped_ids[:], catalog.skipped_reasons[:], strict=True))
    for id_ in inputs.unreadable:
        why = (f"It cannot be read: {unreadable[id_]}", ANLLE) if id_ in unreadable else ("", USER)
        changes.append(Change(id_, "excluded", "", "", *why))
    return changes


def _by_the_user(review: Review) -> list[Change]:
    changes = []
    for at, decision in review.of_input.items():
        id_, label = review.run.ids[at], review.source_labels[at]
        if decision.exclude:
            changes.append(Change(id_, "excluded", label, "", decision.reason, USER))
        elif decision.label not in ("", label):
            changes.append(Change(id_, "relabelled", label, decision.label, decision.reason, USER))
    return changes
