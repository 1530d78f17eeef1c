"""The embedding's 1-NN predictions, and whose labels decide them."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.runner import ThreadRunner
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.scores.classes import labels_of
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.evaluate import EvaluateView, leaves_one_out
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.project import ProjectView
from anlle.tasks.stages.split import SplitView

if TYPE_CHECKING:
    from anlle.lle_ops.scores.nearest_neighbor import Voters


def votes_of(run: StoredRun) -> Array:
    """For each row of `project`, its class in training, or -1."""
    samples = lookup(IngestView.of(run).hashes, ProjectView.of(run).hashes)
    return EvaluateView.of(run).vote[run.fold - 1, samples]


def voters_of(run: StoredRun) -> "Voters":
    from anlle.lle_ops.scores.nearest_neighbor import Voters

    return Voters(votes_of(run), leaves_one_out(SplitView.of(run), ProjectView.of(run)))


def predicted_labels(run: StoredRun, dims: int) -> Array:
    """One for each of the run's ids. Those of a plane that was not asked for are made here."""
    evaluate = EvaluateView.of(run)
    if dims in run.dims:
        return labels_of(evaluate.predicted[run.entries, run.dims.index(dims)], evaluate.classes[:])
    asked = evaluate.predicted_raw[run.entries] >= 0
    folds, codes = (
        SplitView.of(run).testing_folds(CatalogView.of(run))[run.entries],
        np.full(len(asked), -1),
    )
    for number in np.unique(folds[asked]).tolist():
        fold, own = replace(run, fold=number), asked & (folds == number)
        points = ProjectView.of(fold).coordinates(dims)[:]
        codes[own] = voters_of(fold).predict(points, fold.rows[own], ThreadRunner())
    return labels_of(codes, evaluate.classes[:])
