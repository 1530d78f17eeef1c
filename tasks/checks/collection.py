"""What the checks are given to judge."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, subset
from anlle.lle_ops.blocks.runner import ThreadRunner
from anlle.lle_ops.scores.outliers import Outlying
from anlle.lle_ops.scores.sets import FEWEST_JUDGED, Sets
from anlle.lle_ops.scores.spoilt import Spoilt

if TYPE_CHECKING:
    from anlle.lle_ops.neighbors.convex_graph import ConvexGraph
    from anlle.lle_ops.scores.mislabels import Verdicts
    from anlle.lle_ops.search.candidates import Candidates


@dataclass(frozen=True)
class Collection:
    """The inputs, and the distinct samples behind them.

    `points`, `candidates`, `graph` and `first_copy` have a row for each sample, in hash order.
    `first_copy` is the sample that represents its set of copies. A set's members all have that
    one's row of `candidates` and `graph`, which names only the representatives of other sets.

    The other arrays have a value for each input: `rows` is its sample, and `labels`, `parts` and
    `suggested` are codes, with -1 for none. `is_confirmed` marks the labels that are confirmed.
    """

    points: Rows
    candidates: "Candidates"
    graph: "ConvexGraph"
    first_copy: Array
    rows: Array
    labels: Array
    parts: Array
    suggested: Array
    confidence: Array
    is_confirmed: Array
    # For pictures, each input's `spoilt.MEASURES`; and for image files, its height and width.
    photometry: Array | None = None
    sizes: Array | None = None
    # For each sample, whether the pictures of its set of copies were found to match.
    is_checked_copy: Array | bool = False
    # For each input, the code of the patient, video or the like that the user gave it, or -1.
    groups: Array | None = None
    # For each input, the names of the further parts that list it, or "". None if none has any.
    other_parts: Array | None = None
    # For each kind of finding, the inputs of which the user has said that it is fine.
    dismissed: Mapping[str, Array] = field(default_factory=dict)
    runner: ThreadRunner = field(default_factory=ThreadRunner)

    @property
    def too_few(self) -> str | None:
        """What a check lacks if it has to know what is usual; None if there are enough samples."""
        if (n_samples := self.points.shape[0]) >= FEWEST_JUDGED:
            return None
        return f"takes {FEWEST_JUDGED} distinct samples, and there are {n_samples}"

    @cached_property
    def copy_group(self) -> Array:
        """For each input, the number of its group of copies, the largest first, or -1."""
        from anlle.lle_ops.scores.duplicates import group_numbers

        return group_numbers(self.first_copy[self.rows])

    @cached_property
    def outliers(self) -> Outlying:
        """How far each sample lies from the rest, and which lie too far."""
        sets = Sets(self.first_copy).unless_too_few()
        return Outlying.among(self.points, self.candidates.distances, sets)

    @cached_property
    def spoilt(self) -> Spoilt:
        """Which inputs are bad pictures, and why."""
        sets = Sets(self.first_copy).unless_too_few()
        return Spoilt.among(self.photometry, self.sizes, sets.of_row[self.rows])

    @cached_property
    def is_stray(self) -> Array:
        """For each input, whether it is an outlier or a bad picture: its neighbours say little."""
        return np.asarray(self.outliers.flags[self.rows] | self.spoilt.flags)

    @cached_property
    def voting_labels(self) -> Array:
        """The `labels`, but -1 for the copies of a placeholder, which is filed under any label."""
        from anlle.lle_ops.scores.label_noise import is_placeholder

        return np.where(is_placeholder(self.first_copy[self.rows], self.labels), -1, self.labels)

    @cached_property
    def verdicts(self) -> "Verdicts":
        """The neighbours' vote on each of the `voting_labels`."""
        from anlle.lle_ops.scores.mislabels import judge_labels

        return judge_labels(self.graph, self.first_copy, self.rows, self.voting_labels, self.runner)

    @cached_property
    def distinct_labels(self) -> Array:
        """One input for each label that each set of copies is given."""
        inputs = np.flatnonzero(self.voting_labels >= 0)
        pairs = self.set_and_label(self.labels)[inputs]
        return inputs[np.unique(pairs, return_index=True)[1]]

    def set_and_label(self, codes: Array) -> Array:
        """For each input, a number that it shares with its copies that have the same of `codes`."""
        width = max(self.labels.max(), self.suggested.max()) + 2
        return np.asarray(self.first_copy[self.rows].astype(np.int64) * width + codes + 1)

    @cached_property
    def examples(self) -> Array:
        """The inputs that show what their classes look like, in the order of their samples.

        A group of copies gives one, and a class that has only one gives none.
        """
        inputs = np.flatnonzero(self.voting_labels >= 0)
        inputs = inputs[np.lexsort((self.labels[inputs], self.rows[inputs]))]
        firsts = np.unique(self.first_copy[self.rows[inputs]], return_index=True)[1]
        inputs = inputs[np.sort(firsts)]
        return inputs[np.bincount(self.labels[inputs])[self.labels[inputs]] > 1]

    @cached_property
    def example_votes(self) -> Array:
        """For each of the `examples`, the class that its neighbours vote for, or -1."""
        return self.verdicts.winners(self.labels)[self.examples]

    @cached_property
    def mislabel_scores(self) -> Array:
        """How suspect each label is, to the vote and to a regression on the `examples`."""
        from anlle.lle_ops.scores.second_opinion import mislabel_scores

        rows = self.first_copy[self.rows]
        return mislabel_scores(
            self.points, rows, self.voting_labels, self.examples, self.verdicts, self.runner
        )

    @cached_property
    def in_small_class(self) -> Array:
        """For each input, whether its class has too few samples for its labels to be judged."""
        from anlle.lle_ops.scores.label_noise import too_small_classes

        inputs = self.distinct_labels
        small = too_small_classes(self.labels[inputs], self.verdicts.score[inputs] < 0.5)
        return np.isin(self.voting_labels, small)

    @cached_property
    def tells_classes_apart(self) -> bool:
        """Whether the features separate the classes. Some of the `examples` must have a vote."""
        from anlle.lle_ops.scores.separation import tells_classes_apart

        points = subset(self.points, self.rows[self.examples])
        return tells_classes_apart(points, self.labels[self.examples], self.example_votes)
