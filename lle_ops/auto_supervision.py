"""Choosing the strength of supervision on the training rows alone."""

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, subset
from anlle.lle_ops.blocks.runner import Budget, ThreadRunner
from anlle.lle_ops.methods.lle import Lle
from anlle.lle_ops.model import Model
from anlle.lle_ops.neighbors.selection import find_neighborhoods
from anlle.lle_ops.neighbors.supervision import Supervision
from anlle.lle_ops.rules.base import Rule
from anlle.lle_ops.scores.nearest_neighbor import Voters
from anlle.lle_ops.search.candidates import find

STRENGTHS = (0.0, 0.1, 0.3, 1.0)
_FOLDS = 3
_MOST_ROWS = 1_500
_FEWEST_ROWS = 30
_DIMENSION = 30


def supervision_for(
    points: Rows, classes: Array, strength: float | str, rule: Rule, budget: Budget
) -> Supervision:
    """Supervision by the training labels `classes` (-1 for none), at a strength or "auto"."""
    if strength == "auto":
        strength = choose_strength(points, classes, rule, budget)
    return Supervision(classes, float(strength))


def choose_strength(points: Rows, classes: Array, rule: Rule, budget: Budget) -> float:
    """The strength at which LLE labels most rows rightly when they are left out; ties go low.

    Rows are in hash order, so the first labelled ones are a random sample.
    """
    rows = np.flatnonzero(classes >= 0)[:_MOST_ROWS]
    if len(rows) < _FEWEST_ROWS:
        return STRENGTHS[0]
    sample, classes, runner = subset(points, rows), classes[rows], ThreadRunner(budget)
    fold = np.argsort(np.argsort(classes, kind="stable")) % _FOLDS
    right = np.zeros(len(STRENGTHS))
    for number in range(_FOLDS):
        inner, left_out = np.flatnonzero(fold != number), np.flatnonzero(fold == number)
        fitted, queries = subset(sample, inner), subset(sample, left_out)
        known = find(fitted, rule.width and min(rule.width, len(inner) - 1), runner)
        for i, strength in enumerate(STRENGTHS):
            supervision = Supervision(classes[inner], strength)
            found = find_neighborhoods(fitted, known, rule, runner, supervision=supervision)
            dimension = min(max(_DIMENSION, len(np.unique(classes))), len(found.fitted) - 1)
            model = Model.fit(fitted, found, Lle(), dimension, runner)
            placed, _ = model.locate(model.coordinates, np.full(len(left_out), -1), queries, runner)
            voters = Voters(classes[inner[found.fitted]])
            predicted = voters.predict_new(model.coordinates, placed, runner)
            right[i] += (predicted == classes[left_out]).sum()
    return STRENGTHS[int(right.argmax())]
