"""A scan under the user's decisions, which have the last word on its inputs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from shlex import quote

import numpy as np

from anlle.lle_ops.errors import InputError
from anlle.lle_ops.wording import counted
from anlle.tasks.decisions.decision import WITHDRAWN, Decision, in_words
from anlle.tasks.decisions.inputs import Inputs, subjects_of
from anlle.tasks.decisions.keeping import Keeping, ledger_files
from anlle.tasks.decisions.ledger import Ledger
from anlle.tasks.sources.base import TEXT, Correction, Scan, stamp

_MOST_LISTED = 20


@dataclass(frozen=True)
class Decided:
    """A `Decider` for a collection's runs."""

    keeping: Keeping

    def fingerprint(self) -> list[str]:
        ledger = self.keeping.ledger_file
        own = [stamp(ledger)] if ledger.is_file() else []
        return [*self._table_stamps, *own, *self._orphans]

    @cached_property
    def _orphans(self) -> list[str]:
        return list(self.keeping.orphans().values())

    @cached_property
    def _table_stamps(self) -> list[str]:
        """Taken once, before the tables are read, so that an edit meanwhile is seen next time."""
        self.keeping.require_named_table()
        return list(map(stamp, self.keeping.tables()))

    def applied_to(self, scan: Scan, *, writes: bool) -> Scan:
        keeping = self.keeping
        if not (self.fingerprint() or any(ledger_files(keeping.store))):
            return scan
        subjects = subjects_of(scan.ids, scan.hashes, scan.file_hashes)
        unreadable = [each.id for each in scan.skipped]
        inputs = Inputs(subjects, scan.labels.tolist(), keeping.source.path, unreadable)
        ledger = keeping.read(inputs)
        by_input = decisions_by_input(ledger, inputs)
        scan = scan.warning(*of_other_collections(keeping, ledger, inputs))
        if not (ledger.decisions or ledger.tables):
            return scan
        if writes:
            keeping.save(ledger, inputs)
        return _told(_applied(scan, by_input, ledger), by_input, ledger, inputs, keeping)


def decisions_by_input(ledger: Ledger, inputs: Inputs) -> dict[int, Decision]:
    """Return the decision on each input that has one.

    An input that is identical to an excluded one shares its fate, unless one of their kind stays.
    """
    places = ledger.follow(inputs)
    found = {at: each for at, each in zip(places, ledger.decisions, strict=True) if at is not None}
    settled = {each.subject.hash for each in ledger.decisions if not each.exclude}
    for decision in ledger.decisions:
        if decision.exclude and decision.subject.hash not in settled:
            settled.add(decision.subject.hash)
            for at in inputs.holding(decision.subject):
                found.setdefault(at, decision)
    return found


def _applied(scan: Scan, by_input: dict[int, Decision], ledger: Ledger) -> Scan:
    labels, kept, corrections = scan.labels.tolist(), np.ones(len(scan.ids), bool), []
    for at, decision in sorted(by_input.items()):
        corrections.append(_correction(decision, scan.ids[at], labels[at]))
        labels[at], kept[at] = decision.label or labels[at], not decision.exclude
    if not kept.any():
        raise InputError("The corrections exclude every input.")
    unmet = {d.subject.id: d for d in ledger.decisions if d.exclude and not d.subject.contents}
    corrections += [_correction(unmet[e.id], e.id, "") for e in scan.skipped if e.id in unmet]
    skipped = [each for each in scan.skipped if each.id not in unmet]
    scan = replace(scan, labels=np.array(labels, TEXT), skipped=skipped, corrections=corrections)
    return scan.subset(kept)


def _correction(decision: Decision, id_: str, source_label: str) -> Correction:
    own = decision.subject
    return Correction(
        id=id_,
        label=decision.label,
        exclude=decision.exclude,
        dismiss=decision.dismiss,
        reason=decision.reason if id_ == own.id else f"It is identical to the excluded {own.id}",
        decided_at=in_words(decision.time),
        hash=own.hash,
        file_hash=own.file_hash,
        source_label=source_label,
    )


def _told(
    scan: Scan, by_input: dict[int, Decision], ledger: Ledger, inputs: Inputs, keeping: Keeping
) -> Scan:
    """Return the scan with a note of what the decisions did, and of those that did nothing."""
    n_relabelled = sum(each.label not in ("", inputs.labels[at]) for at, each in by_input.items())
    n_excluded = sum(each.exclude for each in by_input.values())
    how = f"{keeping.own_table.name} (source.corrections)"
    scan = scan.noting(
        f"{counted(n_relabelled, 'label')} changed and {counted(n_excluded, 'input')} left out by "
        f"{how if keeping.source.corrections else 'your decisions (anlle correct)'}"
    )
    if ledger.adopted:
        scan = scan.noting("the decisions from before the collection was moved apply too")
    ids = {at: inputs.subjects[at].id for at in by_input}
    if copies := [(ids[at], d.subject.id) for at, d in by_input.items() if ids[at] != d.subject.id]:
        scan = scan.warning(
            f"{counted(len(copies), 'input is a copy', 'inputs are copies')} of an excluded one, "
            f"and left out too, such as {copies[0][0]}, which is identical to {copies[0][1]}."
        )
    placed = set(map(id, by_input.values()))
    idle = [d.subject for d in ledger.decisions if id(d) not in placed and not d.is_empty]
    if unknown := [s.id for s in idle if not s.contents and s.id not in inputs.directory]:
        more = f" and {len(unknown) - _MOST_LISTED:,} more" if len(unknown) > _MOST_LISTED else ""
        scan = scan.warning(
            f"The corrections have {counted(len(unknown), 'id that names', 'ids that name')} no "
            f"input: {', '.join(map(repr, unknown[:_MOST_LISTED]))}{more}."
        )
    if taken := [s.id for s in idle if s.contents and inputs.called(s.id) is not None]:
        scan = scan.noting(
            f"{counted(len(taken), 'decision')} not applied, such as that on {taken[0]}, whose "
            "name now has other content"
        )
    return scan


def of_other_collections(keeping: Keeping, ledger: Ledger, inputs: Inputs) -> Iterator[str]:
    """Warnings of decisions on these inputs that stayed behind, as when a folder is copied."""
    own = {at: each.times for at, each in decisions_by_input(ledger, inputs).items()}

    def is_missed(at: int, decision: Decision) -> bool:
        """Whether it would change the input in a way on which nothing was decided here."""
        does = {"exclude": decision.exclude, "label": decision.label not in ("", inputs.labels[at])}
        said = own.get(at, {})
        return any(does[about] for about in does if not said.keys() & {about, WITHDRAWN})

    for file, other in keeping.others():
        count = sum(is_missed(*each) for each in decisions_by_input(other, inputs).items())
        if count and other.own_table and file.name not in ledger.adopted:
            yield (
                f"Your decisions on another collection would relabel or exclude "
                f"{counted(count, 'input')} here. To apply them, run: anlle correct "
                f"{quote(other.own_table)}"
            )
