"""A score and a flag for every input: wrong label, duplicate, leak, outlier, worth labelling."""

from typing import TYPE_CHECKING, Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.scores.classes import class_codes
from anlle.lle_ops.scores.leaks import spans_parts
from anlle.lle_ops.scores.outliers import outlier_scores, outlier_threshold
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.convex import ConvexView
from anlle.tasks.stages.fields import Attribute, Field, Values
from anlle.tasks.stages.measures import histogram, quantiles
from anlle.tasks.stages.split import SplitView
from anlle.tasks.stages.suggest import SuggestView
from anlle.tasks.stages.view import Inspected, Statistics, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from anlle.lle_ops.neighbors.convex_graph import ConvexGraph

# Among fewer distinct samples, there is no telling what is usual.
FEWEST_JUDGED = 12


class FindingsView(View):
    """Rows are the inputs that the run uses, in source order. NaN, -1 and rank 0 stand for none.

    `rival` is the class with most support besides the input's own. `unjudged` says, for each kind
    of finding that could not be looked for, why not.
    """

    mislabel_score = Values("input")
    is_mislabel = Values("input")
    own_support = Values("input")
    rival = Values("input")
    rival_support = Values("input")
    duplicate_group = Values("input")
    is_leak = Values("input")
    outlier_score = Values("input")
    is_outlier = Values("input")
    label_next = Values("input")
    outlier_threshold = Attribute[float]()
    unjudged = Attribute[dict[str, str]]()

    @property
    def counts(self) -> dict[str, int]:
        """How many inputs have each flag."""
        flags = {
            "mislabels": self.is_mislabel[:],
            "duplicates": self.duplicate_group[:] >= 0,
            "leaks": self.is_leak[:],
            "outliers": self.is_outlier[:],
        }
        return {kind: int(flag.sum()) for kind, flag in flags.items()}

    def statistics(self, run: Inspected) -> Statistics:
        scores = {"mislabel_score": self.mislabel_score[:], "outlier_score": self.outlier_score[:]}
        return {
            **self.counts,
            "duplicate_groups": int(self.duplicate_group[:].max()) + 1,
            "outlier_threshold": self.outlier_threshold or None,
            **{name: quantiles(values[~np.isnan(values)]) for name, values in scores.items()},
            "unjudged": [{"kind": kind, "reason": why} for kind, why in self.unjudged.items()],
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        scores = {"mislabel score": self.mislabel_score[:], "outlier score": self.outlier_score[:]}
        if not (
            judged := {name: s[~np.isnan(s)] for name, s in scores.items() if not np.isnan(s).all()}
        ):
            raise InputError(f"Run {run.record.run} has too few samples for scores to plot.")
        for axes, name in zip(
            figure.subplots(1, len(judged), squeeze=False)[0], judged, strict=True
        ):
            histogram(axes, judged[name], name, "inputs")
            axes.set_yscale("log")


def compute(context: Context) -> Result:
    from anlle.lle_ops.scores.duplicates import first_copies, group_numbers

    catalog, convex = context.input(CatalogView), context.input(ConvexView)
    suggest, row = context.input(SuggestView), lookup(convex.hashes, catalog.hashes)
    used = context.input(SplitView).used_inputs(catalog)
    row, truth = row[used], class_codes(catalog.labels[:])[1][used]
    part = np.full(len(row), -1) if catalog.parts is None else class_codes(catalog.parts[used])[1]
    graph, candidates = convex.graph(), convex.candidates()
    unjudged = _unjudged(len(convex.hashes), truth, part)

    first_copy, outlier = np.arange(len(convex.hashes)), np.full(len(convex.hashes), np.nan)
    threshold = 0.0
    if "outliers" not in unjudged:
        first_copy = first_copies(convex.points, candidates)
        threshold = outlier_threshold(outlier := outlier_scores(candidates.distances))
    group = group_numbers(first_copy[row])
    judged = np.where("mislabels" in unjudged, -1, truth)
    mislabels = _mislabels(graph, first_copy, row, judged, suggest.suggested[used])
    mislabels[FindingsView.is_mislabel] &= ~catalog.is_confirmed[used]
    return Result(
        {
            **mislabels,
            FindingsView.duplicate_group: group,
            FindingsView.is_leak: spans_parts(group, part),
            FindingsView.outlier_score: outlier[row],
            FindingsView.is_outlier: outlier[row] > threshold,
            FindingsView.outlier_threshold: threshold,
            FindingsView.label_next: _label_next(graph, row, truth, suggest.confidence[used]),
            FindingsView.unjudged: unjudged,
        }
    )


def _unjudged(n_samples: int, truth: Array, part: Array) -> dict[str, str]:
    reasons: dict[str, str] = {}
    if n_samples < FEWEST_JUDGED:
        few = f"that takes {FEWEST_JUDGED} distinct samples, and there are {n_samples}"
        reasons |= {"mislabels": few, "outliers": few}
        reasons["duplicates"] = f"only identical ones are listed, since to find near ones {few[5:]}"
    if (n_classes := len(np.unique(truth[truth >= 0]))) < 2:
        reasons["mislabels"] = "there is only one label" if n_classes else "nothing is labelled"
    if len(np.unique(part[part >= 0])) < 2:
        reasons["leaks"] = "the source has no parts, such as the folders train and test"
    return reasons


def _mislabels(
    graph: "ConvexGraph", first_copy: Array, row: Array, truth: Array, suggested: Array
) -> dict[Field[Any], Array]:
    """A flag needs another suggestion, and a lost vote or else a copy that has that label."""
    from anlle.lle_ops.scores.mislabels import judge_labels

    verdicts = judge_labels(graph, first_copy, row, truth)
    copies = first_copy[row] * (truth.max() + 2)
    on_a_copy = np.isin(copies + suggested + 1, copies + truth + 1)
    # Nothing can support a label that is given once, so a lost vote says nothing against it.
    has_peers = np.bincount(truth + 1)[truth + 1] > 1
    differs = (truth >= 0) & (suggested >= 0) & (suggested != truth)
    return {
        FindingsView.mislabel_score: verdicts.score,
        FindingsView.is_mislabel: differs & ((verdicts.is_outvoted & has_peers) | on_a_copy),
        FindingsView.own_support: verdicts.own_support,
        FindingsView.rival: verdicts.rival,
        FindingsView.rival_support: verdicts.rival_support,
    }


def _label_next(graph: "ConvexGraph", row: Array, truth: Array, confidence: Array) -> Array:
    """Of identical inputs, the first gets the rank."""
    from anlle.lle_ops.scores.label_next import worth_labelling

    first = np.unique(row, return_index=True)[1]
    is_labelled = np.bincount(row, truth >= 0) > 0
    chosen = worth_labelling(graph, is_labelled, confidence[first])
    rank = np.zeros(len(row), np.int32)
    rank[first[chosen]] = np.arange(1, len(chosen) + 1)
    return rank
