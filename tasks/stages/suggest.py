"""A suggested label and its confidence for every input, and how well labels can be told."""

from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.scores.classes import class_codes, class_of_each
from anlle.lle_ops.scores.outliers import Outlying, distrusted
from anlle.lle_ops.scores.sets import mean_by_set
from anlle.lle_ops.scores.spoilt import Spoilt
from anlle.lle_ops.wording import counted
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.convex import ConvexView
from anlle.tasks.stages.evaluate import Fold
from anlle.tasks.stages.fields import Attribute, Maybe, Sparse, Values
from anlle.tasks.stages.measures import histogram, quantiles
from anlle.tasks.stages.photometry import PhotometryView
from anlle.tasks.stages.split import Role, SplitView
from anlle.tasks.stages.stage import Stage
from anlle.tasks.stages.view import HasStages, Inspected, Statistics, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from anlle.lle_ops.scores.suggestions import Electorate

_CONFIDENCE_BANDS = 10


class SuggestView(View):
    """A class code (-1 for none) and a confidence for each input, from the fold that judges it.

    `vote` is each `convex` row's class in training. `beliefs` has those rows for one fold after
    another, and `sharpness` and `second_hop` a value for each fold. An accuracy needs labels to be
    scored.
    """

    classes = Values("class")
    suggested = Values("entry")
    confidence = Values("entry")
    vote = Values("fold sample")
    beliefs = Sparse("belief")
    sharpness = Attribute[list[float]]()
    second_hop = Maybe(Attribute[list[float]]())
    n_scored = Attribute[int]()
    accuracy = Maybe(Attribute[float]())

    def electorate(self, fold: int) -> "Electorate":
        """The beliefs that vote on new samples, in the fold with this number, counted from 1."""
        from anlle.lle_ops.scores.suggestions import Electorate

        n, beliefs = self.vote.shape[1], self.beliefs.load(max(len(self.classes), 1))
        return Electorate(beliefs[(fold - 1) * n : fold * n], self.sharpness[fold - 1])

    def tell(self, run: HasStages) -> None:
        if self.accuracy is not None:
            run.record.metrics["suggested_accuracy"] = self.accuracy

    def statistics(self, run: Inspected) -> Statistics:
        suggested, confidence = self.suggested[:], self.confidence[:]
        return {
            "suggested": int((suggested >= 0).sum()),
            "without_suggestion": int((suggested < 0).sum()),
            "scored": self.n_scored,
            "accuracy": self.accuracy,
            "confidence": quantiles(confidence[suggested >= 0]),
            "calibration": self._calibration(run),
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        confidence = self.confidence[:][self.suggested[:] >= 0]
        if not len(confidence):
            raise InputError(
                f"Run {run.record.run} suggests no label, so suggest has nothing to plot."
            )
        left, right = figure.subplots(1, 2)
        histogram(left, confidence, "confidence")
        bands = self._calibration(run)
        right.plot([0, 1], [0, 1], "--", color="grey", label="calibrated")
        stated, right_share = ([each[key] for each in bands] for key in ("confidence", "accuracy"))
        right.plot(stated, right_share, "o-", label="suggestions")
        right.set(xlabel="confidence", ylabel="accuracy")
        right.legend(loc="upper left")

    def _calibration(self, run: Inspected) -> list[dict[str, float]]:
        """In each band of confidence, its mean and how many of the scored suggestions are right."""
        catalog, split = CatalogView.of(run), SplitView.of(run)
        truth, suggested = class_codes(catalog.labels[:])[1], self.suggested[:]
        tested = split.is_unsplit | (split.roles_of_inputs(catalog) == Role.HELD_OUT).any(axis=0)
        scored = tested & (truth >= 0) & (suggested >= 0)
        confidence, right = self.confidence[:][scored], (suggested == truth)[scored]
        band = np.minimum(confidence * _CONFIDENCE_BANDS, _CONFIDENCE_BANDS - 1).astype(int)
        return [
            {
                "confidence": float(confidence[band == each].mean()),
                "accuracy": float(right[band == each].mean()),
                "samples": int((band == each).sum()),
            }
            for each in np.unique(band)
        ]


def compute(context: Context) -> Result:
    from scipy.sparse import vstack

    from anlle.lle_ops.scores.propagation import MOST_VALUES
    from anlle.lle_ops.scores.suggestions import suggest_by_set

    catalog, split = context.input(CatalogView), context.input(SplitView)
    convex = context.input(ConvexView)
    classes, truth = class_codes(catalog.labels[:])
    graph, row = convex.graph_of_sets(), lookup(convex.hashes, catalog.hashes)
    set_of, of_row = convex.sets.of_inputs(row), convex.sets.of_row
    roles, testing = split.roles_of_inputs(catalog), split.testing_folds(catalog)
    suggested = np.full(len(truth), -1, np.int32)
    confidence, electorates, votes, hops = np.full(len(truth), np.nan), [], [], []
    # Each thread propagates the labels for one group, in a few arrays of samples by classes.
    per_thread = 24 * min(len(convex.hashes) * max(len(classes), 1), MOST_VALUES)
    workers = int(np.clip(context.budget.memory // per_thread, 1, context.budget.workers))
    for number, role in enumerate(roles, start=1):
        fold = Fold.of(role, row, truth, leave_one_out=split.is_unsplit)
        cast, electorate = suggest_by_set(
            graph, fold.voters.classes, max(len(classes), 1), of_row, workers
        )
        electorates.append(electorate)
        hops.append(cast.second_hop)
        votes.append(class_of_each(fold.voters.classes, of_row, of_row.max() + 1)[of_row])
        if len(classes):
            own = (testing == number) & (role != Role.UNUSED)
            suggested[own], confidence[own] = cast.suggested[row[own]], cast.confidence[row[own]]
    used = split.used_inputs(catalog)
    confidence[used] = distrusted(
        confidence[used], _is_stray(context, used, row[used]), len(classes)
    )

    tested = split.is_unsplit | (roles == Role.HELD_OUT).any(axis=0)
    scored = (truth >= 0) & tested & ((np.array(votes) >= 0).sum() >= 2)
    result = Result(
        {
            SuggestView.classes: classes,
            SuggestView.suggested: suggested,
            SuggestView.confidence: confidence,
            SuggestView.vote: np.array(votes),
            SuggestView.beliefs: vstack([each.beliefs for each in electorates], format="csr"),
            SuggestView.sharpness: [each.sharpness for each in electorates],
            SuggestView.second_hop: hops,
            SuggestView.n_scored: len(np.unique(set_of[scored])),
            SuggestView.accuracy: mean_by_set((suggested == truth)[scored], set_of[scored]),
        }
    )
    if len(classes) and (unreached := used[suggested[used] < 0]).size:
        result.warnings.append(
            f"{counted(len(unreached), 'input gets', 'inputs get')} no suggested label, such as "
            f"{catalog.ids[int(unreached[0])]}: no other sample's label reaches them. Label a few."
        )
    lone = classes[np.bincount(truth[truth >= 0], minlength=len(classes)) == 1]
    if len(lone) and split.is_unsplit:
        result.warnings.append(
            f"{counted(len(lone), 'label is', 'labels are')} given only once, such as {lone[0]}. "
            "No other input can suggest such a label, so its input counts as wrong in every "
            "accuracy."
        )
    if len(convex.hashes) * len(classes) > MOST_VALUES and (truth < 0).any():
        result.warnings.append(
            f"{len(classes):,} classes are too many to propagate over {len(convex.hashes):,} "
            "samples, so each unlabelled neighbour votes for the label nearest to it."
        )
    return result


def _is_stray(context: Context, inputs: Array, rows: Array) -> Array:
    """For each of these inputs, whether the findings will call it an outlier or a bad picture."""
    catalog, convex = context.input(CatalogView), context.input(ConvexView)
    measures = context.input(PhotometryView).of_inputs(catalog, inputs)
    sizes = None if catalog.sizes is None else catalog.sizes[inputs]
    spoilt = Spoilt.among(measures, sizes, convex.sets.of_row[rows])
    outlying = Outlying.among(convex.points, convex.distances[:], convex.sets)
    return np.asarray(outlying.flags[rows] | spoilt.flags)


STAGE = Stage(SuggestView, compute, 4, [CatalogView, SplitView, ConvexView, PhotometryView])
