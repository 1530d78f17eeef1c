"""How well pairs of pictures agree, with each pair compared only once."""

from collections import OrderedDict
from dataclasses import dataclass, field
from functools import cached_property, partial
from threading import Lock
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from anlle.lle_ops.blocks.rows import Array, slices
from anlle.lle_ops.blocks.runner import Runner, joined
from anlle.tasks.copies.alignment import agreement
from anlle.tasks.copies.greys import StoredPictures
from anlle.tasks.copies.picture import PICTURE_BYTES, Picture

# A job of this many pairs takes about ten seconds, which is all that a kill can cost a worker.
_MOST_PAIRS = 2048
_BYTES_READ_AT_ONCE = 1 << 22

Pair = tuple[int, int]


@dataclass
class Verdicts:
    """The agreement of pairs of rows, each with its lower row first.

    `earlier` has those that another run found, and `asked` all that this one has needed.
    """

    pictures: StoredPictures
    runner: Runner
    earlier: dict[Pair, float] = field(default_factory=dict)
    asked: dict[Pair, float] = field(default_factory=dict)

    @cached_property
    def _kept(self) -> "_KeptPictures":
        return _KeptPictures(self.pictures, self.runner.budget.memory // (4 * PICTURE_BYTES))

    def of(self, pairs: Array) -> Array:
        """Return the agreement of each of the (n, 2) pairs, comparing those that are new."""
        keys: list[Pair] = list(map(tuple, np.sort(pairs, axis=1).tolist()))
        self.asked |= {key: self.earlier[key] for key in keys if key in self.earlier}
        if new := sorted(set(keys) - self.asked.keys()):
            ordered = _neighbours_together(np.array(new))
            spans = self.runner.budget.spans(len(new), 2 * PICTURE_BYTES, most=_MOST_PAIRS)
            blocks = self.runner.run([partial(_compare, self._kept, ordered[s]) for s in spans])
            found = joined(blocks, "agreement").tolist()
            self.asked |= zip(map(tuple, ordered.tolist()), found, strict=True)
        return np.array([self.asked[key] for key in keys], np.float32)


def _neighbours_together(pairs: Array) -> Array:
    """Order the pairs so that few pictures are needed by two jobs, which would each search them."""
    n = pairs.max() + 1
    order = reverse_cuthill_mckee(csr_array((np.ones(len(pairs)), tuple(pairs.T)), (n, n)))
    return pairs[np.argsort(np.argsort(order)[pairs].min(axis=1), kind="stable")]


class _KeptPictures:
    """The latest `most` pictures, which the jobs of one process share so as to search each once."""

    def __init__(self, stored: StoredPictures, most: int) -> None:
        self._stored, self._most = stored, most
        self._latest, self._lock = OrderedDict[int, Picture](), Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """A job that is sent to another process leaves the pictures behind."""
        return type(self), (self._stored, self._most)

    def of(self, rows: list[int]) -> dict[int, Picture]:
        with self._lock:
            pictures = {row: self._latest[row] for row in rows if row in self._latest}
        new, stored = [row for row in rows if row not in pictures], self._stored.rows
        row_bytes = stored.shape[1] * stored.dtype.itemsize
        for part in slices(len(new), _BYTES_READ_AT_ONCE // row_bytes):
            pictures |= zip(new[part], self._stored[np.array(new[part])], strict=True)
        with self._lock:
            pictures = {row: self._latest.setdefault(row, each) for row, each in pictures.items()}
            while len(self._latest) > self._most:
                self._latest.popitem(last=False)
        return pictures


def _compare(kept: _KeptPictures, pairs: Array) -> dict[str, Array]:
    pictures = kept.of(np.unique(pairs).tolist())
    found = [agreement(pictures[one], pictures[other]) for one, other in pairs.tolist()]
    return {"agreement": np.array(found, np.float32)}
