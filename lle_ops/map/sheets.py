"""Telling a curve or a sheet, whose map is its embedding, from data of more dimensions."""

from collections.abc import Callable
from dataclasses import replace
from typing import Self

import numpy as np
from scipy.sparse.csgraph import connected_components

from anlle.lle_ops.blocks.rows import Rows
from anlle.lle_ops.blocks.runner import Runner
from anlle.lle_ops.neighbors.convex import CANDIDATES
from anlle.lle_ops.neighbors.graph import Graph
from anlle.lle_ops.neighbors.selection import find_neighborhoods
from anlle.lle_ops.rules.adaptive import Adaptive
from anlle.lle_ops.search.candidates import Candidates
from anlle.lle_ops.search.intrinsic_dimension import NEIGHBORS, SHEET_DIMENSION, intrinsic_dimension

# Setting crowded samples aside moves the estimate of the dimension a little.
_SURELY_NO_SHEET = 1.5 * SHEET_DIMENSION
# An embedding says nothing of how components lie to one another, so it is no map of many pieces.
_LEAST_IN_ONE_PIECE = 0.3


def is_sheet(points: Rows, candidates: Candidates, runner: Runner) -> bool:
    """Whether the default rule finds a sheet in few pieces. It is asked only if in doubt."""
    # Tight groups of near-duplicates have a high dimension, and hide the sheet that they lie on.
    if intrinsic_dimension(candidates) >= _SURELY_NO_SHEET and _hangs_together(candidates):
        return False
    rough = find_neighborhoods(points, candidates, _NarrowAdaptive(), runner)
    if rough.dimension >= _SURELY_NO_SHEET:
        return False
    found = find_neighborhoods(points, candidates, Adaptive(), runner)
    return found.is_sheet and bool(np.mean(found.components.component == 0) >= _LEAST_IN_ONE_PIECE)


def _hangs_together(candidates: Candidates) -> bool:
    """Whether most samples reach one another through the neighbours that give the dimension."""
    columns = candidates.columns[:, :NEIGHBORS]
    edges = Graph.from_counts(np.full(len(columns), columns.shape[1]), columns.ravel()).pattern()
    sizes = np.bincount(connected_components(edges, connection="strong")[1])
    return bool(sizes.max() > len(columns) / 2)


class _NarrowAdaptive(Adaptive):
    """The default rule, kept to the candidates that the convex weights need anyway."""

    def tuned(self, n_samples: int, dimension: Callable[[], float]) -> Self:
        rule = super().tuned(n_samples, dimension)
        return replace(rule, pool=min(rule.pool, CANDIDATES))
