"""1-NN predictions and accuracy in each dimension, beside plain 1-NN and PCA."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, subset
from anlle.lle_ops.blocks.runner import Runner, ThreadRunner
from anlle.lle_ops.blocks.samples import distinct, lookup
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.scores.classes import class_codes, class_of_each
from anlle.store.keys import digest
from anlle.tasks.display.record_text import accuracy_rows
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.distances import DistancesView
from anlle.tasks.stages.eigen import EigenView
from anlle.tasks.stages.fields import (
    Attribute,
    Hashes,
    Maybe,
    Values,
)
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.measures import EXAMPLES, NAMED_CLASSES, largest
from anlle.tasks.stages.neighbors import NeighborsView
from anlle.tasks.stages.project import ProjectView
from anlle.tasks.stages.split import Role, SplitView
from anlle.tasks.stages.stage import EMBEDDING_SECTIONS, Stage
from anlle.tasks.stages.view import HasStages, Inspected, Statistics, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from anlle.lle_ops.scores.nearest_neighbor import Voters
    from anlle.lle_ops.search.candidates import Candidates

# A confusion matrix of more classes than this is larger than it is useful.
MOST_CONFUSED_CLASSES = 1_000


class EvaluateView(View):
    """Class codes for each input, and each sample's `vote`: its class in training. -1 is none.

    `basis` digests all that a prediction depends on, so that the next run can keep it.
    """

    classes = Values("class")
    dims = Values("dimension")
    hashes = Hashes("entry")
    truth = Values("entry")
    vote = Values("fold sample")
    predicted = Values("entry dimension")
    predicted_raw = Values("entry")
    predicted_pca = Values("entry dimension")
    confusion = Maybe(Values("dimension class predicted_class"))
    pca_mean = Values("feature")
    pca_axes = Values("feature axis")
    basis = Maybe(Attribute[str]())
    metrics = Attribute[dict[str, Any]]()

    def tell(self, run: HasStages) -> None:
        run.record.metrics |= self.metrics

    def statistics(self, run: Inspected) -> Statistics:
        classes, truth = self.classes[:], self.truth[:]
        predicted = self.predicted[:, -1]
        wrong = (truth >= 0) & (predicted >= 0) & (truth != predicted)
        pairs, counts = np.unique(np.c_[truth, predicted][wrong], axis=0, return_counts=True)
        metrics = self.metrics
        return {
            "scored": metrics["n_scored"],
            "wrong": int(wrong.sum()),
            "accuracy": accuracy_rows(run.record.model_copy(update={"metrics": metrics})),
            "most_confused": [
                {"label": classes[one], "predicted": classes[other], "samples": int(counts[i])}
                for i in largest(counts, EXAMPLES)
                for one, other in [pairs[i]]
            ],
            "doubtful_labels": run.doubtful_labels(),
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        from matplotlib.ticker import MaxNLocator

        from anlle.tasks.display.figures import caption

        metrics = self.metrics
        if not metrics["n_scored"]:
            raise InputError(
                f"Run {run.record.run} scored no labels, so evaluate has nothing to plot."
            )
        (left, right), dims = figure.subplots(1, 2), self.dims[:]
        left.plot(dims, list(metrics["accuracy"].values()), "o-", label="embedding")
        left.plot(dims, list(metrics["baselines"]["pca"].values()), "s-", label="PCA")
        left.axhline(
            metrics["baselines"]["raw"], color="grey", linestyle="--", label="raw features"
        )
        left.set(xlabel="dimension", ylabel="1-NN accuracy", xticks=dims)
        left.legend()
        if self.confusion is None:
            right.set_axis_off()
            return
        mistakes = self.confusion[len(dims) - 1].copy()
        np.fill_diagonal(mistakes, 0)
        cells = right.imshow(mistakes, cmap="Reds", vmin=0, vmax=max(mistakes.max(), 1))
        figure.colorbar(cells, label=f"mistakes at d = {dims[-1]}", ticks=MaxNLocator(integer=True))
        right.set(xlabel="predicted", ylabel="label")
        if len(mistakes) <= NAMED_CLASSES:
            names = [caption(name) for name in self.classes[:].tolist()]
            turn = 90 if max(map(len, names)) > 2 else 0
            right.set_xticks(range(len(names)), names, rotation=turn, parse_math=False)
            right.set_yticks(range(len(names)), names, parse_math=False)


@dataclass(frozen=True)
class Fold:
    """Who votes in one fold, and the `inputs` to predict, which lie in `rows` of its points."""

    inputs: Array
    rows: Array
    voters: "Voters"

    @classmethod
    def of(cls, role: Array, row: Array, truth: Array, *, leave_one_out: bool) -> "Fold":
        """From each input's role, its row among the points (-1 if unused), and its class."""
        from anlle.lle_ops.scores.nearest_neighbor import Voters

        trains = np.isin(role, (Role.FITTED, Role.SET_ASIDE))
        voters = Voters(class_of_each(truth[trains], row[trains], row.max() + 1), leave_one_out)
        asked = leave_one_out | (role == Role.HELD_OUT) | (truth < 0)
        inputs = np.flatnonzero(asked & voters.are_enough)
        return cls(inputs, row[inputs], voters)

    def predict(self, points: Rows, runner: Runner, near: "Candidates | None" = None) -> Array:
        return self.voters.predict(points, self.rows, runner, near)


def leaves_one_out(split: SplitView, project: ProjectView) -> bool:
    """Whether each sample is scored by the others. Not so once supervision has seen its label."""
    return split.is_unsplit and not project.supervised


def compute(context: Context) -> Result:
    from anlle.lle_ops.pca import Pca
    from anlle.lle_ops.scores.nearest_neighbor import confusion

    catalog, projects = context.input(CatalogView), context.inputs(ProjectView)
    classes, truth = class_codes(catalog.labels[:])
    dims, samples = projects[0].dims, context.input(IngestView).hashes
    ours, pca = np.full((2, len(truth), len(dims)), -1, np.int32)
    raw = np.full(len(truth), -1, np.int32)
    votes = np.full((len(projects), len(samples)), -1, np.int32)
    result = Result()
    if context.input(SplitView).is_unsplit and projects[0].supervised:
        result.warnings.append(
            "Accuracy is not measured in the embedding, since supervision has seen every label. "
            "Hold some samples out with split.kind = 'fraction'."
        )
    # Coordinates are small and already on this node; only the raw features go to the workers.
    budget, local = context.budget, ThreadRunner(context.budget)
    for number, project in enumerate(projects):
        fold = _fold(context, number, project, truth)
        votes[number, lookup(samples, project.hashes)] = fold.voters.classes
        if not len(fold.inputs):
            continue
        points, earlier = project.points, context.earlier(EvaluateView)
        fitted = np.flatnonzero(np.isin(project.role[:], (Role.FITTED, Role.SET_ASIDE)))
        basis = result.values[EvaluateView.basis] = _basis(context, project, fitted, fold, classes)
        if len(projects) == 1 and earlier and earlier.basis == basis:
            fold, result.updated = _reuse(earlier, catalog, fold, ours, raw, pca), True
            axes = Pca(earlier.pca_mean[:], earlier.pca_axes[:])
        else:
            axes = Pca.fit(subset(points, fitted), max(dims), budget)
        if len(projects) == 1:
            result.values |= {EvaluateView.pca_mean: axes.mean, EvaluateView.pca_axes: axes.axes}
        if not len(fold.inputs):
            continue
        shortlisted, near = _shortlisted(context, project, fold), _searched(context, project)
        raw[fold.inputs] = shortlisted.predict(points, context.runner, near)
        scores = axes.transform(points, budget)
        for column, d in enumerate(dims):
            ours[fold.inputs, column] = fold.predict(project.coordinates(d)[:], local)
            pca[fold.inputs, column] = fold.predict(scores[:, :d].copy(), local)

    result.values |= {
        EvaluateView.metrics: _metrics(truth, ours, raw, pca, dims),
        EvaluateView.classes: classes,
        EvaluateView.dims: np.array(dims),
        EvaluateView.hashes: catalog.hashes,
        EvaluateView.truth: truth,
        EvaluateView.vote: votes,
        EvaluateView.predicted: ours,
        EvaluateView.predicted_raw: raw,
        EvaluateView.predicted_pca: pca,
    }
    if len(classes) <= MOST_CONFUSED_CLASSES:
        scored = (truth >= 0) & (raw >= 0)
        counts = [confusion(truth[scored], each[scored], len(classes)) for each in ours.T]
        result.values[EvaluateView.confusion] = np.stack(counts)
    return result


def _fold(context: Context, number: int, project: ProjectView, truth: Array) -> Fold:
    split, row = context.input(SplitView), lookup(project.hashes, context.input(CatalogView).hashes)
    role = project.role[row] if split.input_role is None else split.input_role[number]
    return Fold.of(role, row, truth, leave_one_out=leaves_one_out(split, project))


def _basis(
    context: Context, project: ProjectView, fitted: Array, fold: Fold, classes: Array
) -> str:
    """A digest of all that predictions depend on. Renames and placed samples do not change it."""
    fit, voters = (project.inputs[EigenView.stage], project.version, project.settings), fold.voters
    voting = project.hashes[fitted], voters.classes[fitted], classes.tolist(), voters.leave_one_out
    return digest(context.recipe.version, *fit, *voting)


def _reuse(earlier: EvaluateView, catalog: CatalogView, fold: Fold, *predictions: Array) -> Fold:
    """Fill in the `predictions` (ours, raw, PCA) that were made before, and return the rest."""
    made = np.flatnonzero(earlier.predicted_raw[:] >= 0)
    made = made[distinct(earlier.hashes[made])[0]]
    at = lookup(earlier.hashes[made], catalog.hashes[fold.inputs])
    stored = earlier.predicted, earlier.predicted_raw, earlier.predicted_pca
    for values, before in zip(predictions, stored, strict=True):
        values[fold.inputs[at >= 0]] = before[made[at[at >= 0]]]
    return replace(fold, inputs=fold.inputs[at < 0], rows=fold.rows[at < 0])


def _searched(context: Context, project: ProjectView) -> "Candidates | None":
    """The stored search, if it ranked the very samples that are evaluated."""
    distances = context.input(DistancesView)
    if distances.indices is not None and np.array_equal(distances.hashes, project.hashes):
        return distances.candidates()
    return None


def _shortlisted(context: Context, project: ProjectView, fold: Fold) -> Fold:
    """The fold without the voters that cannot be the nearest of any row that it predicts.

    A placed row's nearest graph row is known. If all rows to predict were placed, and each one's
    nearest graph row votes, then no other graph row needs to be searched.
    """
    placed = project.graph_row[:] < 0
    # Only a search for the nearest lists them in order.
    if context.input(DistancesView).indices is None or not placed[fold.rows].all():
        return fold
    if not NeighborsView.behind(project).rule().keeps_the_nearest:
        return fold
    first = project.placed.indices[project.placed.indptr[np.cumsum(placed)[fold.rows] - 1]]
    nearest = lookup(project.hashes, NeighborsView.behind(project).hashes[first])
    classes = fold.voters.classes
    if (nearest < 0).any() or (classes[nearest] < 0).any():
        return fold
    can_win = placed | np.isin(np.arange(len(placed)), nearest)
    return replace(fold, voters=replace(fold.voters, classes=np.where(can_win, classes, -1)))


def _metrics(truth: Array, ours: Array, raw: Array, pca: Array, dims: list[int]) -> dict[str, Any]:
    scored = (truth >= 0) & (raw >= 0)
    if not scored.any():
        return {"accuracy": {}, "baselines": {}, "n_scored": 0}

    def by_dimension(predicted: Array) -> dict[str, float]:
        accuracy = (predicted[scored] == truth[scored, None]).mean(axis=0)
        return dict(zip(map(str, dims), accuracy.tolist(), strict=True))

    return {
        "accuracy": by_dimension(ours),
        "baselines": {"raw": float((raw == truth)[scored].mean()), "pca": by_dimension(pca)},
        "n_scored": int(scored.sum()),
    }


STAGE = Stage(
    EvaluateView,
    compute,
    1,
    [IngestView, CatalogView, SplitView, DistancesView, ProjectView],
    target="embedding",
    alike=EMBEDDING_SECTIONS,
)
