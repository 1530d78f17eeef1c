"""The inputs that decisions may be about, and which of them each decision follows."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.decisions.decision import Subject
from anlle.tasks.sources.labels.matching import Directory

# Among identical files, a decision follows the one whose path is most like the one that it had.
_LIKENESSES: tuple[Callable[[list[str]], list[str]], ...] = (
    lambda names: names[-3:],
    lambda names: names[-2:],
    lambda names: names[-1:],
    lambda names: names[:-1],
    lambda names: names[-2:-1],
    lambda names: [],
)


@dataclass(frozen=True)
class Inputs:
    """A collection's inputs before any decision, with the labels that its source gives them.

    `unreadable` are further ids, which have no content.
    """

    subjects: Sequence[Subject]
    labels: Sequence[str]
    root: Path | str | None
    unreadable: Sequence[str] = field(default_factory=list)

    @cached_property
    def directory(self) -> Directory:
        return Directory([*(each.id for each in self.subjects), *self.unreadable], self.root)

    @cached_property
    def classes(self) -> Directory:
        return Directory(list(set(self.labels) - {""}))

    @cached_property
    def marks(self) -> set[str]:
        """Each input's content with its label, by which a collection is known after a move."""
        pairs = zip(self.subjects, self.labels, strict=True)
        return {f"{each.file_hash or each.hash} {label}" for each, label in pairs}

    def called(self, id_: str) -> int | None:
        return self._by_id.get(id_)

    def holding(self, subject: Subject) -> list[int]:
        """Return the inputs that have the subject's content."""
        by_file = self._by_content.get(subject.file_hash)
        sample = self.subjects[by_file[0]].hash if by_file else subject.hash
        return self._by_content.get(sample, [])

    def followed_by(self, subjects: Sequence[Subject]) -> list[int | None]:
        """Return the input that each subject is now, or None. Two never move to the same one."""
        found = [self._in_place(subject) for subject in subjects]
        taken, moved = set(found), defaultdict(list)
        for number, subject in enumerate(subjects):
            if found[number] is None and (alike := self.holding(subject)):
                moved[alike[0]].append(number)
        for first, numbers in moved.items():
            for likeness in _LIKENESSES:
                free = defaultdict[tuple[str, ...], deque[int]](deque)
                for at in self.holding(self.subjects[first]):
                    if at not in taken:
                        free[tuple(likeness(self.subjects[at].id.split("/")))].append(at)
                for number in (each for each in numbers if found[each] is None):
                    if alike_path := free[tuple(likeness(subjects[number].id.split("/")))]:
                        found[number] = alike_path.popleft()
                        taken.add(found[number])
        return found

    def _in_place(self, subject: Subject) -> int | None:
        if (at := self.called(subject.id)) is None or not subject.contents:
            return at
        return at if set(subject.contents) & set(self.subjects[at].contents) else None

    @cached_property
    def _by_id(self) -> dict[str, int]:
        return {subject.id: at for at, subject in enumerate(self.subjects)}

    @cached_property
    def _by_content(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for at, subject in enumerate(self.subjects):
            for content in subject.contents:
                found[content].append(at)
        return dict(found)


def subjects_of(ids: Array, hashes: Array, file_hashes: Array | None) -> list[Subject]:
    """Return a subject for each input of a scan or a catalog."""

    def in_hexadecimal(values: Array | None) -> list[str]:
        digits = "" if values is None else values.tobytes().hex()
        return [digits[32 * at : 32 * (at + 1)] for at in range(len(ids))]

    return list(map(Subject, ids.tolist(), in_hexadecimal(hashes), in_hexadecimal(file_hashes)))
