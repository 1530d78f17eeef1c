"""Whose labels decide a prediction."""

from dataclasses import replace

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import lookup
from anlle.tasks.results.run import Run
from anlle.tasks.stages.conventions import Role, leaves_one_out


def votes(run: Run) -> Array:
    """For each row of `project`, its class in training, or -1."""
    samples = lookup(run.stage("ingest").hashes, run.stage("project").hashes)
    known: Array = run.stage("evaluate")["vote"][run.fold - 1][samples]
    return known


def predicting_folds(run: Run) -> Array:
    """For each input, the fold that its prediction comes from: the last that holds it out."""
    if run.n_folds == 1:
        return np.ones(len(run.stage("catalog")["ids"]), dtype=int)
    held_out = run.stage("split")["entry_role"][:] == Role.HELD_OUT
    folds: Array = run.n_folds - held_out[::-1].argmax(axis=0)
    return folds


def predict(run: Run, dims: int) -> Array:
    """The classes that `evaluate` would have predicted in `dims`, one for each of the run's ids."""
    from anlle.lle_ops.blocks.runner import ThreadRunner
    from anlle.lle_ops.scores.nearest_neighbor import Voters

    asked = run.stage("evaluate")["predicted_raw"][run.entries] >= 0
    folds, codes = predicting_folds(run)[run.entries], np.full(len(asked), -1)
    for number in np.unique(folds[asked]).tolist():
        fold, own = replace(run, fold=number), asked & (folds == number)
        project = fold.stage("project")
        voters = Voters(votes(fold), leaves_one_out(run.stage("split"), project))
        points = project[f"coordinates_{dims}"][:]
        codes[own] = voters.predict(points, fold.rows[own], ThreadRunner())
    return codes
