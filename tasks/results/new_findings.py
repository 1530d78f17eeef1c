"""Whether a new sample is a copy of one that a run has, or an outlier among them."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.scores.duplicates import DistanceRule
from anlle.lle_ops.scores.outliers import reach
from anlle.lle_ops.scores.sets import FEWEST_JUDGED
from anlle.lle_ops.search.candidates import Candidates
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.stages.convex import ConvexView
from anlle.tasks.stages.copies import CopiesView, stored_pictures
from anlle.tasks.stages.features import FeaturesView
from anlle.tasks.stages.findings import FindingsView
from anlle.tasks.stages.ingest import IngestView

if TYPE_CHECKING:
    from anlle.tasks.copies.greys import StoredPictures


@dataclass
class NewFindings:
    """Judges batches of new samples. Rows are those of `run.hashes`.

    It must `see` each sample before it is asked about it.
    """

    run: StoredRun
    _greys: dict[bytes, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        copies, self._found = CopiesView.of(self.run), FindingsView.of(self.run).found
        self._convex, self._first_copy = ConvexView.of(self.run), copies.first_copy[:]
        self._has_model = "features.model" in FeaturesView.of(self.run).settings
        self._pictures: StoredPictures | None = stored_pictures(
            IngestView.of(self.run), self.run.hashes
        )
        distances = copies.distances[:]
        self._rule, self._last = DistanceRule.of(distances, self._first_copy), distances[:, -1]
        self._is_outlier = np.zeros(len(distances), bool)
        self._is_outlier[self.run.rows] = self._found["is_outlier"]

    def see(self, samples: Array, hashes: Array) -> None:
        """Keep a small grey picture of each image, until its features are known."""
        if self._pictures:
            from anlle.tasks.copies.greys import picture_of

            greys = (picture_of(sample).grey for sample in samples)
            self._greys |= zip(hashes.tolist(), greys, strict=True)

    def __call__(
        self, hashes: Array, known: Array, nearest: Candidates, to_sets: Array
    ) -> dict[str, Array]:
        """Return `copy_of`, a row or -1, and `is_outlier`.

        `known` is each one's own row, or -1. `to_sets` has its distances to the nearest sets.
        """
        copy_of = known.copy()
        if len(self._first_copy) >= FEWEST_JUDGED:
            copy_of = np.where(known < 0, self._originals(hashes, known < 0, nearest), known)
        for each in hashes.tolist():
            self._greys.pop(each, None)
        # A set of copies is judged as one sample, so a copy shares its original's flag.
        is_outlier = np.where(copy_of < 0, self._lie_far(to_sets), self._is_outlier[copy_of])
        return {"copy_of": copy_of, "is_outlier": is_outlier}

    def _originals(self, hashes: Array, is_new: Array, nearest: Candidates) -> Array:
        sets = self._first_copy[nearest.columns]
        is_near = self._rule.joins_nearest(nearest.distances, sets)
        originals = np.where(is_near, nearest.columns[:, 0], -1)
        if not self._pictures:
            return originals

        from anlle.tasks.copies.grouping import N_PROPOSED, are_proposed, original_among
        from anlle.tasks.copies.picture import Picture

        asked = is_near.copy()
        if self._has_model:
            asked |= are_proposed(nearest, self._last).any(axis=1)
        count = N_PROPOSED + 1 if self._has_model else 1
        for at in np.flatnonzero(asked & is_new):
            rows, picture = nearest.columns[at, :count], Picture(self._greys[hashes[at].item()])
            rank = original_among(picture, self._pictures[rows], sets[at, :count], is_near[at])
            originals[at] = -1 if rank is None else rows[rank]
        return originals

    def _lie_far(self, to_sets: Array) -> Array:
        if not (unit := self._found["outlier_unit"]):
            return np.zeros(len(to_sets), bool)
        width, n_sets = self._convex.distances.shape[1], len(self._convex.sets.rows)
        scores = reach(to_sets[:, :width], n_sets) / unit
        return np.asarray(scores > self._found["outlier_threshold"])
