"""1-NN predictions and accuracy in each dimension, beside plain 1-NN and PCA."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, subset
from anlle.lle_ops.blocks.runner import Runner, ThreadRunner
from anlle.lle_ops.blocks.samples import distinct, lookup
from anlle.lle_ops.eigen.pca import Pca
from anlle.lle_ops.scores.classes import class_codes, class_of_each
from anlle.lle_ops.scores.nearest_neighbor import Voters, confusion
from anlle.lle_ops.search.candidates import Candidates
from anlle.store.groups import Group
from anlle.store.keys import digest
from anlle.tasks.graph import STAGES
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.conventions import Role, is_unsplit, leaves_one_out, points_of
from anlle.tasks.stages.stored import candidates_in

# A confusion matrix of more classes than this is larger than it is useful.
MOST_CONFUSED_CLASSES = 1_000


@dataclass(frozen=True)
class _Fold:
    """`entries` are to be predicted, and lie in `rows` of the fold's coordinates."""

    entries: Array
    rows: Array
    voters: Voters

    def predict(self, points: Rows, runner: Runner, near: Candidates | None = None) -> Array:
        return self.voters.predict(points, self.rows, runner, near)


def compute(context: Context) -> Result:
    catalog, projects = context.input("catalog"), context.inputs("project")
    classes, truth = class_codes(catalog["labels"][:])
    dims, samples = projects[0].attrs["dims"], context.input("ingest").hashes
    ours, pca = np.full((2, len(truth), len(dims)), -1, np.int32)
    raw = np.full(len(truth), -1, np.int32)
    votes = np.full((len(projects), len(samples)), -1, np.int32)
    predictions = {"predicted": ours, "predicted_raw": raw, "predicted_pca": pca}
    result = Result({})
    if is_unsplit(context.input("split")) and projects[0].attrs["supervised"]:
        result.warnings.append(
            "Accuracy is not measured, since supervision has seen every label. Hold some samples "
            "out with split.kind = 'fraction'."
        )

    # Coordinates are small and already on this node; only the raw features go to the workers.
    budget = context.budget
    local = ThreadRunner(budget)
    for number, project in enumerate(projects):
        fold = _fold(context, number, project, truth)
        votes[number, lookup(samples, project.hashes)] = fold.voters.classes
        if not fold.voters.are_enough or not len(fold.entries):
            continue
        points = points_of(context.store, project)
        fitted = np.flatnonzero(np.isin(project["role"][:], (Role.FITTED, Role.SET_ASIDE)))
        result.attrs["basis"] = _basis(project, fitted, fold, classes)
        earlier = context.earlier
        if len(projects) == 1 and earlier and earlier.attrs.get("basis") == result.attrs["basis"]:
            fold = _recall(earlier, catalog, fold, predictions)
            result = replace(result, updated=True)
            axes = Pca(earlier["pca_mean"][:], earlier["pca_axes"][:])
        else:
            axes = Pca.fit(subset(points, fitted), max(dims), budget)
        if len(projects) == 1:
            result.arrays["pca_mean"] = ("feature", axes.mean)
            result.arrays["pca_axes"] = ("feature axis", axes.axes)
        if not len(fold.entries):
            continue
        near = _searched(context, project)
        raw[fold.entries] = _shortlisted(context, project, fold).predict(
            points, context.runner, near
        )
        scores = axes.transform(points, budget)
        for column, d in enumerate(dims):
            ours[fold.entries, column] = fold.predict(project[f"coordinates_{d}"][:], local)
            pca[fold.entries, column] = fold.predict(scores[:, :d].copy(), local)

    result.attrs["metrics"] = _metrics(truth, ours, raw, pca, dims)
    result.arrays.update(
        classes=("class", classes),
        dims=("dimension", np.array(dims)),
        hashes=("entry byte", catalog["hashes"]),
        truth=("entry", truth),
        vote=("fold sample", votes),
        predicted=("entry dimension", ours),
        predicted_raw=("entry", raw),
        predicted_pca=("entry dimension", pca),
    )
    if len(classes) <= MOST_CONFUSED_CLASSES:
        scored = (truth >= 0) & (raw >= 0)
        counts = [confusion(truth[scored], each[scored], len(classes)) for each in ours.T]
        result.arrays["confusion"] = ("dimension class predicted_class", np.stack(counts))
    return result


def _fold(context: Context, number: int, project: Group, truth: Array) -> _Fold:
    catalog, split = context.input("catalog"), context.input("split")
    row = lookup(project.hashes, catalog.hashes)
    role = split["entry_role"][number] if "entry_role" in split else project["role"][:][row]
    trains = np.isin(role, (Role.FITTED, Role.SET_ASIDE))
    known = class_of_each(truth[trains], row[trains], len(project["role"]))
    leave_one_out = leaves_one_out(split, project)
    entries = np.flatnonzero(leave_one_out | (role == Role.HELD_OUT) | (truth < 0))
    return _Fold(entries, row[entries], Voters(known, leave_one_out))


def _basis(project: Group, fitted: Array, fold: _Fold, classes: Array) -> str:
    """All that a sample's predictions depend on. Renames and placed samples leave it as it is."""
    fit = project.attrs["inputs"]["eigen"], project.attrs["version"], project.attrs["settings"]
    voters = fold.voters
    voting = project.hashes[fitted], voters.classes[fitted], classes.tolist(), voters.leave_one_out
    return digest(STAGES["evaluate"].version, *fit, *voting)


def _recall(earlier: Group, catalog: Group, fold: _Fold, predictions: dict[str, Array]) -> _Fold:
    """Fill in the `predictions` that were made before, and return what is left to do."""
    made = np.flatnonzero(earlier["predicted_raw"][:] >= 0)
    made = made[distinct(earlier.hashes[made])[0]]
    at = lookup(earlier.hashes[made], catalog.hashes[fold.entries])
    for name, values in predictions.items():
        values[fold.entries[at >= 0]] = earlier[name][:][made[at[at >= 0]]]
    return replace(fold, entries=fold.entries[at < 0], rows=fold.rows[at < 0])


def _searched(context: Context, project: Group) -> Candidates | None:
    """The stored search, if it ranked the very samples that are evaluated."""
    distances = context.input("distances")
    if "indices" in distances and np.array_equal(distances.hashes, project.hashes):
        return candidates_in(distances)
    return None


def _shortlisted(context: Context, project: Group, fold: _Fold) -> _Fold:
    """If all its rows were placed, and each beside a voter, the graph's other rows cannot win."""
    placed = project["graph_row"][:] < 0
    # Only a search for the nearest lists them in order.
    if "indices" not in context.input("distances") or not placed[fold.rows].all():
        return fold
    graph = context.store.stage("neighbors", *project.attrs["inputs"]["neighbors"])
    starts = project["placed_indptr"][:][np.cumsum(placed)[fold.rows] - 1]
    nearest = lookup(project.hashes, graph.hashes[project["placed_indices"][:][starts]])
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
