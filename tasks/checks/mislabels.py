"""Likely wrong labels: those that the samples around an input vote against."""

from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.scores.sets import FEWEST_JUDGED
from anlle.tasks.checks.check import MOST_WITNESSES, Case, Check
from anlle.tasks.checks.collection import Collection
from anlle.tasks.checks.column import Column
from anlle.tasks.checks.evidence import Evidence, Found


class Mislabels(Check):
    kind = "mislabels"
    title = "Likely wrong labels"
    about = "Each stands beside the neighbours that outvote its label, the worst first."
    columns = (
        Column(
            "mislabel_score",
            "score",
            "wrong-label score",
            "From 0 to 1; higher is more suspect. Missing where the label is not judged",
            colouring="score",
        ),
        Column("is_mislabel", "flag", "wrong label", "Whether the label is likely to be wrong"),
    )
    # The rival is the class with most support besides the input's own.
    details = ("own_support", "rival", "rival_support")
    version = 2

    def why_unjudged(self, collection: Collection) -> str | None:
        labels = collection.labels
        if (n_classes := len(np.unique(labels[labels >= 0]))) < 2:
            return "there is only one label" if n_classes else "nothing is labelled"
        if collection.too_few:
            return f"that {collection.too_few}"
        if len(np.unique(labels[collection.examples])) < 2:
            return "that takes two labels that are each given to more than one distinct sample"
        if (n_voted := np.count_nonzero(collection.example_votes >= 0)) < FEWEST_JUDGED:
            return (
                f"that takes {FEWEST_JUDGED} labelled samples with other labelled samples near "
                f"them, and the collection has {n_voted}. Label more samples"
            )
        if not collection.tells_classes_apart:
            return (
                "either these features cannot tell the classes apart, or the labels do not belong "
                'to these samples. For photographs read as pixels, set features.model = "builtin". '
                "Otherwise check that each label is matched to the right sample, or try other "
                "features"
            )
        return None

    def compute(self, collection: Collection) -> dict[str, Any]:
        """A flag takes a different suggestion, and a lost vote or a copy with that suggestion."""
        from anlle.lle_ops.scores.mislabels import Verdicts

        rows, suggested, first_copy = collection.rows, collection.suggested, collection.first_copy
        if self.why_unjudged(collection):
            labels, verdicts = np.full(len(rows), -1), Verdicts.withheld(len(rows))
        else:
            labels, verdicts = collection.labels, collection.verdicts
        copies = first_copy[rows] * (labels.max() + 2)
        on_a_copy = np.isin(copies + suggested + 1, copies + labels + 1)
        # Nothing can support a label that is given once, so a lost vote says nothing against it.
        has_peers = np.bincount(labels + 1)[labels + 1] > 1
        differs = (labels >= 0) & (suggested >= 0) & (suggested != labels)
        is_refuted = (verdicts.is_outvoted & has_peers) | on_a_copy
        return {
            "mislabel_score": verdicts.score,
            "is_mislabel": differs & is_refuted & ~collection.is_confirmed,
            "own_support": verdicts.own_support,
            "rival": verdicts.rival,
            "rival_support": verdicts.rival_support,
        }

    def flag(self, found: Found) -> Array:
        return np.asarray(found["is_mislabel"])

    def order(self, found: Found) -> Array:
        return np.asarray(-found["mislabel_score"])

    def case(self, evidence: Evidence, input_: int) -> Case:
        labels, copies, rival = (
            evidence["label"],
            evidence.copies(input_),
            evidence["rival"][input_],
        )
        against, own = evidence["rival_support"][input_], evidence["own_support"][input_]
        other = evidence.classes[rival] if rival >= 0 else "others"
        reason = (
            f"Labelled {labels[input_]}, but the samples around it give {against:.0%} of "
            f"their vote to {other} and {own:.0%} to {labels[input_]}"
        )
        suggested, nearest = evidence["suggested"][input_], evidence.nearest(input_)
        if len(dissenting := copies[labels[copies] == suggested][:1]):
            reason += f"; a copy of it is labelled {suggested}"
        outvoting = nearest[(labels[nearest] == other) & ~np.isin(nearest, copies)]
        return Case([input_], reason, [*dissenting.tolist(), *outvoting.tolist()][:MOST_WITNESSES])
