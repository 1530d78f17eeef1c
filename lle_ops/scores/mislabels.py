"""What each sample's strongest neighbours say of its label. A sample is its place in `run.ids`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.neighbors.largest_weights import LargestWeights

# Few, since a large neighbourhood spreads its weaker weights over every class.
_VOTERS = 5
_FEWEST_VOTES = 3
CONSENSUS = 0.8
# This many neighbours decide between suspects that the voters are equally sure of.
WITNESSES = 8


@dataclass(frozen=True)
class LabelVote:
    """`truth` is each sample's class, or -1."""

    truth: Array
    strongest: LargestWeights

    def support(self, classes: Array) -> Array:
        """The share of each sample's votes that goes to its entry in `classes`."""
        return np.asarray((self._shares * (self._votes == classes[:, None])).sum(axis=1))

    @cached_property
    def favourite(self) -> Array:
        best = np.argmax([self.support(column) for column in self._votes.T], axis=0)
        return np.asarray(self._votes[np.arange(len(best)), best])

    @cached_property
    def suspects(self) -> Array:
        """The likely mislabels, the surest first."""
        share = self.support(self.favourite)
        n_votes = (self._votes == self.favourite[:, None]).sum(axis=1)
        outvoted = (self.truth >= 0) & (self.favourite != self.truth)
        found = np.flatnonzero(outvoted & (share >= CONSENSUS) & (n_votes >= _FEWEST_VOTES))
        listed = np.append(self.truth, -1)[self.strongest.samples[found, :WITNESSES]]
        backing = (listed == self.favourite[found, None]).sum(axis=1)
        return found[np.lexsort((-backing, -share[found].round(2)))]

    def beside(self, sample: int, wanted: int) -> list[int]:
        """The sample and, if it has one, its strongest neighbour of the class `wanted`."""
        others = self.strongest.samples[sample][self.strongest.weights[sample] > 0]
        return [sample, *others[self.truth[others] == wanted][:1].tolist()]

    @cached_property
    def _votes(self) -> Array:
        """(n_samples, _VOTERS) classes; -1 for a neighbour without a label or a positive weight."""
        voters, weights = self.strongest.samples[:, :_VOTERS], self.strongest.weights[:, :_VOTERS]
        return np.where(weights > 0, self.truth[voters], -1)

    @cached_property
    def _shares(self) -> Array:
        weights = np.where(self._votes >= 0, self.strongest.weights[:, :_VOTERS], 0)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True).clip(min=1e-300))
