"""From content hashes to ids and labels, and from what a user typed to an id."""

from collections.abc import Sequence
from heapq import nlargest

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import distinct, lookup
from anlle.lle_ops.errors import InputError, unknown
from anlle.tasks.stages.catalog import CatalogView

REMOVED = "(removed)"
_SHORTLIST = 200
_MOST_PAIRS = 40


class Names:
    """A sample goes by the first input that holds it. One that no input holds has empty names."""

    def __init__(self, catalog: CatalogView) -> None:
        hashes = catalog.hashes
        first, _ = distinct(hashes)
        self._hashes = hashes[first]
        self._ids, self._labels = (
            np.append(each[first], "") for each in (catalog.ids, catalog.labels)
        )

    def ids(self, hashes: Array) -> Array:
        return self._ids[lookup(self._hashes, hashes)]

    def labels(self, hashes: Array) -> Array:
        return self._labels[lookup(self._hashes, hashes)]

    def rows(self, hashes: Array, **columns: Array) -> list[dict[str, object]]:
        """A table of these samples' ids and labels, with further `columns`."""
        table = {
            "id": [id_ or REMOVED for id_ in self.ids(hashes).tolist()],
            "label": self.labels(hashes).tolist(),
            **{name: values.tolist() for name, values in columns.items()},
        }
        return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def unknown_id(typed: str, ids: Sequence[str]) -> InputError:
    """difflib takes seconds over many ids, so it sees only those that share most letter pairs."""
    # A bare file name, a path that starts above the source, or a file that has moved.
    name = typed.rpartition("/")[2]
    namesakes = [id_ for id_ in ids if id_.rpartition("/")[2] == name]
    paths = [id_ for id_ in namesakes if id_.endswith(f"/{typed}") or typed.endswith(f"/{id_}")]
    if paths := paths or (namesakes if len(namesakes) <= 3 else []):
        return InputError(
            f"Unknown id {typed!r}. Did you mean {' or '.join(map(repr, paths[:3]))}?"
        )
    folded = f"\0{typed.casefold()}\0"
    pairs = {folded[i : i + 2] for i in range(len(folded) - 1)[-_MOST_PAIRS:]}

    def likeness(id_: str) -> tuple[int, int]:
        shared = sum(map(f"\0{id_.casefold()}\0".__contains__, pairs))
        return shared, -abs(len(id_) - len(typed))

    return unknown("id", typed, nlargest(_SHORTLIST, ids, key=likeness))
