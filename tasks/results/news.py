"""The faults that a run found and the one before it did not."""

from collections import Counter

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.results.cases import Cases


def newly_flagged(now: Cases, before: Cases, kind: str) -> Array:
    """Return the inputs that have this finding and did not have it, worst first.

    They go by content, so that a move is no news. One more copy of a flagged input is.
    """
    inputs, earlier = now.worst_first(kind), before.worst_first(kind)
    if not len(inputs):
        return inputs
    hashes, ids = now.table["hash"][inputs].tolist(), now.run.ids[inputs].tolist()
    known = Counter(before.table["hash"][earlier].tolist())
    known_ids, is_new = set(before.run.ids[earlier].tolist()), np.zeros(len(inputs), bool)
    for at in sorted(range(len(inputs)), key=lambda at: ids[at] not in known_ids):
        is_new[at] = known[hashes[at]] <= 0
        known[hashes[at]] -= 1
    return np.asarray(inputs[is_new])
