"""The columns of the table of inputs: each one's declaration, and how it is read from a run.

Every table that users get lists its columns in the order that `columns` gives.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, Subset
from anlle.lle_ops.blocks.samples import HASH
from anlle.lle_ops.scores.classes import labels_of
from anlle.store.groups import StoredArray
from anlle.store.locations import resolved
from anlle.tasks.checks.column import Column, Layout
from anlle.tasks.checks.registry import CHECKS
from anlle.tasks.results.arrivals import arrival
from anlle.tasks.results.matrices import neighbor_counts
from anlle.tasks.results.predictions import predicted_labels
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.sources.base import TEXT
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.features import FeaturesView
from anlle.tasks.stages.map import MapView
from anlle.tasks.stages.project import ProjectView
from anlle.tasks.stages.suggest import SuggestView

_EVERYWHERE: tuple[Layout, ...] = ("findings", "samples", "export")
# The columns of anlle 0.1 lead, so that a program which reads them by position goes on working.
_LEADING = {
    *("id", "path", "label", "part", "predicted", "role", "error", "neighbors", "arrival", "row"),
    *("embedding", "features", "map", "suggested", "confidence", "mislabel_score", "is_mislabel"),
    *("duplicate_group", "is_leak", "outlier_score", "is_outlier", "novelty", "label_next"),
}


@dataclass(frozen=True)
class RunColumn(Column):
    """A column of no check. `read` takes a run and the embedding's dimension, if one is chosen."""

    read: Callable[[StoredRun, int | None], Rows] = field(kw_only=True)


def columns() -> dict[str, Column]:
    """Every column by its name: those of the run and then of the checks, the `_LEADING` first."""
    of_checks = (column for check in CHECKS.values() for column in check.columns)
    ordered = sorted((*_OF_THE_RUN, *of_checks), key=lambda column: column.name not in _LEADING)
    return {column.name: column for column in ordered}


def paths_of(run: StoredRun, ids: Array) -> Array:
    """The file that holds each input. A named data set is not the user's file, and has none."""
    from anlle.tasks.sources.opening import files_holding

    source = run.record.config["source"]
    if source["dataset"] is not None:
        return np.full(len(ids), "", TEXT)
    return np.array(files_holding(resolved(source["path"]), ids.tolist()), TEXT)


def _names(run: StoredRun, stored: StoredArray | None) -> Array:
    return np.full(len(run.entries), "", TEXT) if stored is None else stored[run.entries]


def _hashes(run: StoredRun) -> Array:
    digits = CatalogView.of(run).hashes[run.entries].tobytes().hex().encode()
    return np.frombuffer(digits, f"S{2 * HASH.itemsize}").astype(TEXT)


def _suggestions(run: StoredRun) -> Array:
    suggest = SuggestView.of(run)
    return labels_of(suggest.suggested[run.entries], suggest.classes[:])


_OF_THE_RUN = (
    RunColumn(
        "id", "text", "id", "The input's name: its path within the source, or its row",
        needs=None, layouts=_EVERYWHERE, array_name="ids",
        read=lambda run, _: run.ids,
    ),
    RunColumn(
        "path", "text", "file", "The file that holds the input. Empty for a named data set",
        needs=None,
        read=lambda run, _: paths_of(run, run.ids),
    ),
    RunColumn(
        "label", "text", "label", "Its label, after any correction; else empty",
        needs=None, layouts=_EVERYWHERE, array_name="labels",
        colouring="label", when_empty="no label",
        read=lambda run, _: run.labels,
    ),
    RunColumn(
        "part", "text", "part", "The source's own train, validation or test part; else empty",
        needs=None, colouring="category", when_empty="no part",
        read=lambda run, _: _names(run, CatalogView.of(run).parts),
    ),
    RunColumn(
        "predicted", "text", "predicted", "The nearest training sample's label in the embedding",
        needs="embedding", layouts=("samples", "export"), when_empty="not scored",
        read=lambda run, dims: predicted_labels(run, dims or run.dims[-1]),
    ),
    RunColumn(
        "role", "text", "role", "Whether it was fitted, held out, set aside or placed",
        needs="embedding", layouts=("samples", "export"),
        colouring="category", when_empty="unknown",
        read=lambda run, _: run.roles,
    ),
    RunColumn(
        "error", "distance", "reconstruction error", "How far it is from its neighbours' blend",
        needs="embedding", layouts=("samples",), colouring="amount",
        read=lambda run, _: ProjectView.of(run).error[run.rows],
    ),
    RunColumn(
        "neighbors", "integer", "neighbour count", "How many neighbours it has in the embedding",
        needs="embedding", layouts=("samples",), colouring="amount",
        read=lambda run, _: neighbor_counts(run)[run.rows],
    ),
    RunColumn(
        "arrival", "text", "arrival", "The first run that had the sample",
        needs=None, layouts=("samples",), colouring="arrival", when_empty="unknown",
        read=lambda run, _: arrival(run),
    ),
    RunColumn(
        "row", "integer", "row", "Its row in the stages' arrays, which identical inputs share",
        needs=None, layouts=("samples",),
        read=lambda run, _: run.rows,
    ),
    RunColumn(
        "embedding", "matrix", "embedding", "Its coordinates in the embedding",
        needs="embedding", layouts=("samples", "export"), dimension="dimension", prefix="dim",
        read=lambda run, dims: run.embedding(dims),
    ),
    RunColumn(
        "features", "matrix", "features", "The vector that the run compared, if asked for",
        needs=None, layouts=("export",), dimension="feature", prefix="feature",
        read=lambda run, _: Subset(FeaturesView.of(run).points_of(run.hashes), run.rows),
    ),
    RunColumn(
        "map", "matrix", "map", "Its place on the map",
        needs="map", layouts=("findings", "export"),
        dimension="axis", prefix="map", suffixes=("x", "y"),
        read=lambda run, _: MapView.of(run).coordinates[run.rows],
    ),
    RunColumn(
        "suggested", "text", "suggestion", "The label that the other samples' labels speak for",
        layouts=("findings", "export"), colouring="label", when_empty="no suggestion",
        read=lambda run, _: _suggestions(run),
    ),
    RunColumn(
        "confidence", "score", "confidence", "How likely the suggestion is to be right, 0 to 1",
        layouts=("findings", "export"), colouring="lowest",
        read=lambda run, _: SuggestView.of(run).confidence[run.entries],
    ),
    RunColumn(
        "hash", "text", "hash", "Its content, in hexadecimal. Identical inputs have the same",
        needs=None,
        read=lambda run, _: _hashes(run),
    ),
    RunColumn(
        "group", "text", "group", "Its patient, video or the like, if the config names groups",
        needs=None, colouring="category", when_empty="no group",
        read=lambda run, _: _names(run, CatalogView.of(run).groups),
    ),
)  # fmt: skip
