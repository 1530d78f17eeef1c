"""What a collection has lost between two lists of its inputs, and whether that is much."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anlle.lle_ops.blocks.samples import HASH
from anlle.tasks.results.changes import Changes, changes_between
from anlle.tasks.stages.catalog import CatalogView

# Cleaning a collection by its findings removes a tenth or so, which is no cause for alarm.
MASS_SHARE = 0.2
# Fewer inputs than this are a few deletions, unless they are most of the collection.
_MANY = 10


@dataclass(frozen=True)
class Loss:
    """The inputs of `run`, which are listed in `then`, that `now` lacks.

    If the two were not read alike, every input has other content, and none counts as overwritten.
    """

    run: str
    then: CatalogView
    now: CatalogView
    is_read_alike: bool

    @cached_property
    def all_changes(self) -> Changes:
        return changes_between(self.then, self.now)

    @cached_property
    def changes(self) -> Changes:
        """The changes since then. Inputs that the user has excluded do not count as removed."""
        changes, excluded = self.all_changes, self.now.excluded
        if changes.removed and (contents := self.now.excluded_hashes):
            # An excluded image may have moved, even to the name of one that is lost.
            if self.is_read_alike:
                excluded -= contents.keys()
            is_excluded = np.isin(self.then.hashes, np.array(list(contents.values()), HASH))
            excluded.update(self.then.ids[:][is_excluded].tolist())
        return replace(changes, removed=[id_ for id_ in changes.removed if id_ not in excluded])

    @property
    def n_before(self) -> int:
        return len(self.then.ids)

    @cached_property
    def overwritten(self) -> list[str]:
        """The inputs that have other content, but for placeholders that gave way to real images."""
        if not self.is_read_alike or not self.changes.changed:
            return []
        before, after = _copies_by_id(self.then), _copies_by_id(self.now)
        return [
            id_ for id_ in self.changes.changed if before[id_] < _MANY or after[id_] >= before[id_]
        ]

    @property
    def ids(self) -> list[str]:
        """The inputs whose content is gone, be it with their file or from under their name."""
        return [*self.changes.removed, *self.overwritten]

    @property
    def share(self) -> float:
        return len(self.ids) / self.n_before

    @property
    def shortfall(self) -> int:
        """How many more inputs were lost than have arrived.

        Losses over several runs are judged by this, since a collection that keeps its last month
        of images loses all of them in time, and nothing is wrong with it.
        """
        return max(len(self.ids) - len(self.changes.added), 0)

    def falls_short_by(self, share: float) -> bool:
        return self._is_much(self.shortfall, share)

    @cached_property
    def is_sudden(self) -> bool:
        """Whether so much is gone that a disk may be missing, or a download has gone wrong.

        A whole folder, or the targets of many links, count however small their share.
        """
        if (is_much := self._is_much(len(self.ids), MASS_SHARE)) or len(self.ids) < _MANY:
            return is_much
        unreadable = set(self.now.skipped_ids[:].tolist()).intersection(self.changes.removed)
        return len(unreadable) >= _MANY or bool(self.folder)

    @cached_property
    def folder(self) -> str | None:
        """The largest folder that held many of the removed inputs, and now holds none at all."""
        left = {each for id_ in self.now.ids[:].tolist() for each in _folders(id_)}
        lost = Counter(each for id_ in self.changes.removed for each in _folders(id_))
        emptied = (name for name, n in lost.most_common() if n >= _MANY and name not in left)
        return next(emptied, None)

    def _is_much(self, count: int, share: float) -> bool:
        return count >= share * self.n_before if count >= _MANY else count > self.n_before / 2


def _copies_by_id(catalog: CatalogView) -> dict[str, int]:
    """For each input, how many inputs have its content."""
    counts = Counter(contents := catalog.hashes.tolist())
    return {id_: counts[each] for id_, each in zip(catalog.ids[:].tolist(), contents, strict=True)}


def _folders(id_: str) -> list[str]:
    """The folders that lead to an input, outermost first."""
    names = id_.split("/")
    return ["/".join(names[:depth]) for depth in range(1, len(names))]
