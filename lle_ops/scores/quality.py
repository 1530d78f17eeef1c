"""How good an embedding is, without labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from anlle.lle_ops.blocks.rows import Array, Rows, Subset, slices
from anlle.lle_ops.blocks.runner import Budget
from anlle.lle_ops.search.all_pairs import distance_block, row_bytes

SAMPLE = 1_000
NEIGHBORS = 12


@dataclass(frozen=True)
class NeighborRanks:
    """How up to 1,000 samples rank one another by distance in the features.

    `ranks[i, j]` is 1 if j is nearest to i among the features, and so on.

    It covers the first rows, which in hash order are a random sample.
    """

    ranks: Array

    @classmethod
    def of(cls, points: Rows, budget: Budget) -> Self:
        rows = np.arange(min(points.shape[0], SAMPLE))
        sample, memory = Subset(points, rows), budget.job_memory
        spans = slices(len(rows), memory // row_bytes(sample))
        blocks = [distance_block(sample[span], sample, memory, rows[span]) for span in spans]
        return cls(_ranks(np.vstack(blocks)))

    def measure(self, embedding: Array) -> dict[str, float]:
        """Each is 1 at best. The first two are Venna and Kaski's, and 0.5 by chance."""
        n = len(self.ranks)
        distances = cdist(embedding[:n], embedding[:n], "sqeuclidean")
        np.fill_diagonal(distances, np.inf)
        before, after, k = self.ranks, _ranks(distances), min(NEIGHBORS, (n - 1) // 2)
        worst = n * k * (2 * n - 3 * k - 1) / 2
        return {
            "trustworthiness": float(1 - (before[after <= k] - k).clip(min=0).sum() / worst),
            "continuity": float(1 - (after[before <= k] - k).clip(min=0).sum() / worst),
            "neighbor_recall": float((after[before <= k] <= k).mean()),
        }


def _ranks(distances: Array) -> Array:
    ranks = np.empty(distances.shape, np.int32)
    np.put_along_axis(ranks, np.argsort(distances, axis=1), np.arange(1, len(ranks) + 1), axis=1)
    return ranks


def kept_share(before: Array, after: Array) -> float:
    """The share of each row's nearest `before` (n, k) that are among its nearest `after`."""
    return float((before[:, :, None] == after[:, None]).any(axis=2).mean())
