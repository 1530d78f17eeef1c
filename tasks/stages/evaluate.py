"""1-NN predictions and accuracy in each dimension, beside plain 1-NN and PCA."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, subset
from anlle.lle_ops.blocks.runner import Runner, ThreadRunner
from anlle.lle_ops.blocks.samples import lookup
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

    from anlle.lle_ops.pca import Pca
    from anlle.lle_ops.scores.nearest_neighbor import Voters

# A confusion matrix of more classes than this is larger than it is useful.
MOST_CONFUSED_CLASSES = 1_000
# PCA is only a baseline, so it is fitted and scored on this many samples at most. They are the
# first in hash order, and so random. That many give its accuracy to half a point.
_MOST_FOR_PCA = 10_000


class EvaluateView(View):
    """Class codes for each input, and each sample's `vote`: its class in training. -1 is none.

    `nearest` has, for each of the `samples`, the nearest other that `voted`: in each dimension of
    the embedding, in each of the PCA, and in the features. `basis` digests all that those spaces
    depend on. A run with the same one searches only where a sample has gained or lost its vote.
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
    samples = Maybe(Hashes("used"))
    voted = Maybe(Values("used"))
    nearest = Maybe(Values("used space"))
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

    def predict(self, points: Rows, runner: Runner, known: Array | None = None) -> Array:
        return self.voters.predict(points, self.rows, runner, known)


def leaves_one_out(split: SplitView, project: ProjectView) -> bool:
    """Whether each sample is scored by the others. Not so once supervision has seen its label."""
    return split.is_unsplit and not project.supervised


def compute(context: Context) -> Result:
    from anlle.lle_ops.scores.nearest_neighbor import confusion

    catalog, projects = context.input(CatalogView), context.inputs(ProjectView)
    classes, truth = class_codes(catalog.labels[:])
    dims, samples = projects[0].dims, context.input(IngestView).hashes
    predicted = np.full((len(truth), 2 * len(dims) + 1), -1, np.int32)
    votes = np.full((len(projects), len(samples)), -1, np.int32)
    result = Result()
    if context.input(SplitView).is_unsplit and projects[0].supervised:
        result.warnings.append(
            "Accuracy is not measured in the embedding, since supervision has seen every label. "
            "Hold some samples out with split.kind = 'fraction'."
        )
    for number, project in enumerate(projects):
        fold = _fold(context, number, project, truth)
        votes[number, lookup(samples, project.hashes)] = fold.voters.classes
        if not len(fold.inputs):
            continue
        spaces = _Spaces(
            context,
            project,
            fold,
            fold.rows[truth[fold.inputs] >= 0],
            context.earlier(EvaluateView),
        )
        nearest = spaces.nearest_voters()
        cast = [fold.voters.cast(fold.rows, each[fold.rows]) for each in nearest.T]
        predicted[fold.inputs] = np.column_stack(cast)
        if len(projects) == 1:
            result.updated = spaces.kept is not None
            result.values |= {
                EvaluateView.basis: spaces.basis,
                EvaluateView.samples: project.hashes,
                EvaluateView.voted: fold.voters.classes >= 0,
                EvaluateView.nearest: nearest,
                EvaluateView.pca_mean: spaces.pca.mean,
                EvaluateView.pca_axes: spaces.pca.axes,
            }

    ours, pca, raw = predicted[:, : len(dims)], predicted[:, len(dims) : -1], predicted[:, -1]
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


@dataclass
class _Spaces:
    """The spaces in which a fold is predicted. Rows are those of `project`.

    `scored` are the predicted rows that have a label.
    """

    context: Context
    project: ProjectView
    fold: Fold
    scored: Array
    earlier: EvaluateView | None

    @cached_property
    def basis(self) -> str:
        """Neither labels nor names nor placed samples change it."""
        project = self.project
        fit = project.inputs[EigenView.stage], project.version, project.settings
        return digest(self.context.recipe.version, *fit, project.hashes[self._fitted])

    @cached_property
    def kept(self) -> EvaluateView | None:
        """The earlier result, if it was found in these same spaces."""
        return self.earlier if self.earlier and self.earlier.basis == self.basis else None

    @cached_property
    def pca(self) -> "Pca":
        from anlle.lle_ops.pca import Pca

        if self.kept:
            return Pca(self.kept.pca_mean[:], self.kept.pca_axes[:])
        sample = subset(self.project.points, self._fitted[:_MOST_FOR_PCA])
        return Pca.fit(sample, max(self.project.dims), self.context.budget)

    def nearest_voters(self) -> Array:
        """(n, n_spaces): the nearest other voter of each row that is predicted there, else -1."""
        from anlle.lle_ops.scores.nearest_neighbor import nearer_among, nearest_labelled

        context, project, votes = self.context, self.project, self.fold.voters.classes >= 0
        queries, n_dims = np.unique(self.fold.rows), len(project.dims)
        # Those that can be scored come first, since the others say nothing of the baseline.
        for_pca = np.sort(
            queries[np.argsort(~np.isin(queries, self.scored), kind="stable")][:_MOST_FOR_PCA]
        )
        recalled, joined = self._recalled(votes)
        nearest = np.full_like(recalled, -1)
        for space in range(2 * n_dims + 1):
            asked = for_pca if n_dims <= space < 2 * n_dims else queries
            # Coordinates are small and already on this node. Only the features go to the workers.
            is_raw = space == 2 * n_dims
            runner = context.runner if is_raw else ThreadRunner(context.budget)
            nearest[asked, space] = recalled[asked, space]
            known, open_ = asked[recalled[asked, space] >= 0], asked[recalled[asked, space] < 0]
            if len(joined) and len(known):
                points, so_far = self._points(space), nearest[known, space]
                nearest[known, space] = nearer_among(points, joined, known, so_far, runner)
            if len(open_):
                voters = _shortlisted(context, project, self.fold) if is_raw else votes
                near = _searched(context, project) if is_raw else None
                points, labelled = self._points(space), np.flatnonzero(voters)
                nearest[open_, space] = nearest_labelled(points, labelled, open_, runner, near)
        return nearest

    def _recalled(self, votes: Array) -> tuple[Array, Array]:
        """The earlier nearest voters that still vote, and the rows that did not vote before."""
        hashes, kept = self.project.hashes, self.kept
        recalled = np.full((len(hashes), 2 * len(self.project.dims) + 1), -1, np.int32)
        if not kept or kept.samples is None or kept.nearest is None or kept.voted is None:
            return recalled, np.empty(0, int)
        now_at, nearest = np.append(lookup(hashes, kept.samples), -1), kept.nearest[:]
        stayed = now_at[:-1] >= 0
        recalled[now_at[:-1][stayed]] = now_at[nearest[stayed]]
        voted = np.zeros(len(hashes) + 1, bool)
        voted[now_at[:-1]] = kept.voted[:]
        joined = np.flatnonzero(votes & ~voted[:-1])
        recalled[~votes[recalled]], recalled[joined] = -1, -1
        return recalled, joined

    def _points(self, space: int) -> Rows:
        dims = self.project.dims
        if space < len(dims):
            return self.project.coordinates(dims[space])[:]
        if space < 2 * len(dims):
            return self._scores[:, : dims[space - len(dims)]].copy()
        return self.project.points

    @cached_property
    def _scores(self) -> Array:
        return self.pca.transform(self.project.points, self.context.budget)

    @cached_property
    def _fitted(self) -> Array:
        return np.flatnonzero(np.isin(self.project.role[:], (Role.FITTED, Role.SET_ASIDE)))


def _searched(context: Context, project: ProjectView) -> Array | None:
    """The nearest few of the stored search, if it ranked the very samples that are evaluated."""
    distances = context.input(DistancesView)
    if distances.indices is not None and np.array_equal(distances.hashes, project.hashes):
        return distances.indices[:]
    return None


def _shortlisted(context: Context, project: ProjectView, fold: Fold) -> Array:
    """For each row, whether it votes and can be the nearest of a row that the fold predicts.

    A placed row's nearest graph row is known. If all rows to predict were placed, and each one's
    nearest graph row votes, then no other graph row needs to be searched.
    """
    placed, votes = project.graph_row[:] < 0, fold.voters.classes >= 0
    # Only a search for the nearest lists them in order.
    if context.input(DistancesView).indices is None or not placed[fold.rows].all():
        return votes
    if not NeighborsView.behind(project).rule().keeps_the_nearest:
        return votes
    first = project.placed.indices[project.placed.indptr[np.cumsum(placed)[fold.rows] - 1]]
    nearest = lookup(project.hashes, NeighborsView.behind(project).hashes[first])
    if (nearest < 0).any() or not votes[nearest].all():
        return votes
    return np.asarray(votes & (placed | np.isin(np.arange(len(placed)), nearest)))


def _metrics(truth: Array, ours: Array, raw: Array, pca: Array, dims: list[int]) -> dict[str, Any]:
    scored = (truth >= 0) & (raw >= 0)
    if not scored.any():
        return {"accuracy": {}, "baselines": {}, "n_scored": 0}

    def by_dimension(predicted: Array) -> dict[str, float]:
        among = scored & (predicted[:, 0] >= 0)
        accuracy = (predicted[among] == truth[among, None]).mean(axis=0)
        return dict(zip(map(str, dims), accuracy.tolist(), strict=True))

    return {
        "accuracy": by_dimension(ours),
        "baselines": {"raw": float((raw == truth)[scored].mean()), "pca": by_dimension(pca)},
        "n_scored": int(scored.sum()),
    }


STAGE = Stage(
    EvaluateView,
    compute,
    2,
    [IngestView, CatalogView, SplitView, DistancesView, ProjectView],
    target="embedding",
    alike=EMBEDDING_SECTIONS,
)
