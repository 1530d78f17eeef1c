"""Coarser versions of the affinities, in which neighbours are merged into one row."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from anlle.lle_ops.blocks.compiled import compiled
from anlle.lle_ops.blocks.rows import Array

# A level of up to this many rows is laid out from nothing.
COARSE_ROWS = 12_000
# Without a limit, a hub would swallow all that lean on it.
_MOST_MERGED = 4
# A round that keeps more of the rows has run out of neighbours, as among many small components.
_MOST_KEPT = 0.8


@dataclass(frozen=True)
class Level:
    """The `affinities` of some rows, and for each the `parent` that it has in the next level."""

    affinities: csr_array
    parent: Array


def coarsened(affinities: csr_array) -> tuple[list[Level], csr_array]:
    """Return the levels from the finest on, and the affinities of the coarsest, which ends them."""
    levels = []
    while (n := affinities.shape[0]) > COARSE_ROWS:
        parent = _matched(affinities.indptr, affinities.indices, affinities.data)
        n_parents, rows = int(parent.max()) + 1, np.repeat(parent, np.diff(affinities.indptr))
        columns = parent[affinities.indices]
        if n_parents > _MOST_KEPT * n or not (apart := rows != columns).any():
            break
        strengths = affinities.data[apart]
        entries = strengths / strengths.sum(), (rows[apart], columns[apart])
        levels.append(Level(affinities, parent))
        affinities = csr_array(entries, shape=(n_parents, n_parents))
    return levels, affinities


@compiled()
def _matched(indptr: Array, indices: Array, strengths: Array) -> Array:
    """Each row's parent: it pairs with its strongest free neighbour, or else joins a pair."""
    n, n_parents = len(indptr) - 1, 0
    parent, sizes = np.full(n, -1, np.int32), np.zeros(n, np.int32)
    for row in range(n):
        if parent[row] >= 0:
            continue
        free = taken = -1
        for edge in range(indptr[row], indptr[row + 1]):
            other = parent[indices[edge]]
            if other < 0 and (free < 0 or strengths[edge] > strengths[free]):
                free = edge
            elif other >= 0 and sizes[other] < _MOST_MERGED:
                taken = edge if taken < 0 or strengths[edge] > strengths[taken] else taken
        if free < 0 <= taken:
            parent[row] = parent[indices[taken]]
        else:
            parent[row], n_parents = n_parents, n_parents + 1
        sizes[parent[row]] += 1
        if free >= 0:
            parent[indices[free]] = parent[row]
            sizes[parent[row]] += 1
    return parent
