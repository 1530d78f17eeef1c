"""Likely wrong labels: those that the samples around an input vote against."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.scores.sets import FEWEST_JUDGED
from anlle.lle_ops.wording import counted
from anlle.tasks.checks.check import MOST_WITNESSES, Case, Check, Remedy, Standing
from anlle.tasks.checks.collection import Collection
from anlle.tasks.checks.column import Column
from anlle.tasks.checks.evidence import Evidence, Found

_MOST_NAMED = 5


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
    details = (
        *("own_support", "rival", "rival_support"),
        *("in_small_class", "label_error_rate", "mislabel_threshold"),
    )
    version = 4
    accepted_as = 1
    settled_by = "label"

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
        if collection.in_small_class[collection.distinct_labels].all():
            return "every class has too few samples to judge its labels by"
        return None

    def compute(self, collection: Collection) -> dict[str, Any]:
        from anlle.lle_ops.scores.label_noise import clear_error_rate, flag_threshold
        from anlle.lle_ops.scores.mislabels import Verdicts

        n, error_rate, threshold = len(collection.rows), None, None
        verdicts, (is_flagged, is_small) = Verdicts.withheld(n), np.zeros((2, n), bool)
        scores = verdicts.score
        if not self.why_unjudged(collection):
            verdicts, is_small = collection.verdicts, collection.in_small_class
            scores = np.where(is_small, np.nan, collection.mislabel_scores)
            judged = collection.distinct_labels[~is_small[collection.distinct_labels]]
            clear_errors = clear_error_rate(verdicts, judged, collection.is_confirmed)
            threshold = flag_threshold(clear_errors)
            is_flagged = _is_refuted(collection, threshold) & _can_be_relabelled(collection)
            # People err most on unclear samples, which the clear votes leave out and the flags not.
            error_rate = max(clear_errors, float(is_flagged[judged].mean()))
        return {
            "mislabel_score": scores,
            "is_mislabel": is_flagged & ~collection.dismissed.get(self.kind, np.False_),
            "own_support": verdicts.own_support,
            "rival": verdicts.rival,
            "rival_support": verdicts.rival_support,
            "in_small_class": is_small,
            "label_error_rate": error_rate,
            "mislabel_threshold": threshold,
        }

    def count_text(self, found: Found, noun: str) -> str:
        """Return the count, the estimated error rate, and the classes that were not judged."""
        parts = [super().count_text(found, noun)]
        if (rate := found.get("label_error_rate")) and self.flag(found).any():
            parts.append(f"an estimated {_percentage(rate)} of the labels are wrong")
        if np.any(is_small := found.get("in_small_class", False)):
            names = np.unique(found["label"][is_small]).tolist()
            listed = ", ".join(names[:_MOST_NAMED]) + (", ..." if len(names) > _MOST_NAMED else "")
            classes = counted(len(names), "class is", "classes are")
            parts.append(f"{classes} too small to judge: {listed}")
        return "; ".join(parts)

    def statistics(self, found: Found) -> dict[str, Any]:
        return {
            "label_error_rate": found.get("label_error_rate"),
            "mislabel_threshold": found.get("mislabel_threshold"),
            "in_small_classes": int(np.sum(found.get("in_small_class", 0))),
        }

    def applies(self, found: Found) -> bool:
        return bool((found["label"] != "").any())

    def undecided(self, found: Found, standing: Standing) -> Array:
        return np.asarray(super().undecided(found, standing) & ~standing.is_confirmed)

    def accept(self, evidence: Evidence, standing: Standing) -> Iterator[Remedy]:
        for remedy in super().accept(evidence, standing):
            yield remedy._replace(label=evidence["suggested"][remedy.input])

    def is_judged(self, found: Found) -> Array:
        return np.asarray(~np.isnan(found["mislabel_score"]) | self.flag(found))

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


def _is_refuted(collection: Collection, threshold: float) -> Array:
    """For each input, whether the evidence goes against its label clearly enough.

    If a copy has the suggested label, then one of the two is wrong, so a score above 0.5 will do.
    """
    from anlle.lle_ops.scores.label_noise import QUORUM

    scores, numbered = collection.mislabel_scores, collection.set_and_label
    is_outvoted = (scores >= threshold) & (collection.verdicts.rival_support >= QUORUM)
    on_a_copy = np.isin(numbered(collection.suggested), numbered(collection.labels))
    return np.asarray(is_outvoted | (on_a_copy & (scores > 0.5)))


def _can_be_relabelled(collection: Collection) -> Array:
    """For each input, whether it makes sense to offer its suggestion in place of its label."""
    differs = (collection.suggested >= 0) & (collection.suggested != collection.labels)
    is_exempt = collection.is_confirmed | collection.is_stray | collection.in_small_class
    return np.asarray(differs & ~is_exempt)


def _percentage(share: float) -> str:
    """Return a share with the one or two digits that an estimate deserves, such as "0.3%"."""
    return f"{share:.0%}" if share >= 0.01 else f"{100 * share:.1g}%"
