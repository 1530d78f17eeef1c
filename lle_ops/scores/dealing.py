"""Dealing inputs out to parts, so that groups stay whole and every class gets its shares."""

import numpy as np
from scipy.sparse import csr_array

from anlle.lle_ops.blocks.rows import Array


def dealt(groups: Array, classes: Array, shares: Array, fixed: Array | None = None) -> Array:
    """Return each input's part, as an index into `shares`, which sum to 1.

    `groups` and `classes` number each input's from 0. Groups of one size are dealt in the order of
    their numbers. `fixed` has a part for each group that must keep one, and else -1.

    The largest groups go first, each to the part that lacks most of its classes and of all inputs,
    for its size. The small ones then even out what is left.
    """
    counts = csr_array((np.ones(len(groups)), (groups, classes)))
    sizes, totals = counts.sum(axis=1), counts.sum(axis=0).clip(min=1)
    parts = np.full(len(sizes), -1) if fixed is None else fixed.copy()
    held = np.array([counts[parts == part].sum(axis=0) for part in range(len(shares))])
    held_in_all = held.sum(axis=1)
    for group in np.argsort(-sizes, kind="stable").tolist():
        if parts[group] < 0:
            entries = slice(counts.indptr[group], counts.indptr[group + 1])
            own, number, size = counts.indices[entries], counts.data[entries], sizes[group]
            by_class = (held[:, own] + number / 2) / totals[own] @ number / size
            in_all = (held_in_all + size / 2) / len(groups)
            parts[group] = part = ((by_class + in_all) / shares).argmin()
            held[part, own] += number
            held_in_all[part] += size
    return np.asarray(parts[groups])
