"""The map's data, packed for the page. A point is a sample that the map shows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.neighbors.largest_weights import LargestWeights
from anlle.tasks.checks.column import Column
from anlle.tasks.report.classifier import Classifier
from anlle.tasks.report.own_columns import OwnColumns
from anlle.tasks.report.packing import packed_array, packed_json
from anlle.tasks.results.run import Run
from anlle.tasks.results.table import Table
from anlle.tasks.stages.convex import ConvexView
from anlle.tasks.stages.project import PLANE

MOST_POINTS = 100_000
_AXIS_VALUES = 700_000
_FEWEST_NEIGHBORS, _MOST_NEIGHBORS = 8, 24
_NEIGHBOR_VALUES = 600_000
_VERDICT = Column(
    "verdict",
    "text",
    "mistakes",
    "Whether the page's classifier gives it its own label",
    layouts=(),
    colouring="verdict",
    when_empty="not scored",
)


@dataclass(frozen=True)
class Points:
    """`featured` are the samples that the lists name. They are points even past `MOST_POINTS`."""

    run: Run
    table: Table
    featured: Array
    classifier: Classifier | None = None

    @cached_property
    def ranked(self) -> Array:
        """The samples that get a point: the featured ones, then a random draw, by their hashes."""
        drawn = np.argsort(self.run.rows, kind="stable")
        ranked: Array = pd.unique(np.concatenate([self.featured, drawn]))
        return ranked[: max(MOST_POINTS, len(self.featured))]

    @cached_property
    def samples(self) -> Array:
        """The sample behind each point, in source order."""
        return np.sort(self.ranked)

    @cached_property
    def of_sample(self) -> Array:
        """Each sample's point or -1, and a last -1 for the sample -1."""
        points = np.full(len(self.run.ids) + 1, -1)
        points[self.samples] = np.arange(len(self.samples))
        return points

    @property
    def n_axes(self) -> int:
        """How many axes of the largest embedding are offered besides the map and the 2-D one."""
        largest = self.run.dims[-1] if self.run.has("embedding") else 0
        return min(largest, _AXIS_VALUES // len(self.samples)) if largest > PLANE else 0

    @cached_property
    def weights(self) -> csr_array:
        """Each sample's weights on its neighbours: the embedding's, or else the convex ones."""
        if self.run.has("embedding"):
            return self.run.neighbor_weights()
        graph = ConvexView.of(self.run).graph()
        return graph.matrix(graph.weights)

    @property
    def n_listed(self) -> int:
        """How many neighbours the page has room to list for each point."""
        return min(max(_NEIGHBOR_VALUES // len(self.run.ids), _FEWEST_NEIGHBORS), _MOST_NEIGHBORS)

    @cached_property
    def own_columns(self) -> OwnColumns:
        return OwnColumns(self.table, self.samples)

    def packed(self) -> dict[str, Any]:
        """What `unpackPoints` in data.js reads."""
        shown, strongest = (
            self.samples,
            LargestWeights.of(self.weights, self.run.rows, self.n_listed),
        )
        # The lists tell of the flags, and a row means nothing outside Python.
        columns = [
            each
            for each in self.table.columns
            if each.type not in ("flag", "matrix")
            and each.name not in ("row", *self.table.user_columns)
        ]
        values = {each: self.table[each.name][shown] for each in columns}
        if self.classifier:
            values[_VERDICT] = self.classifier.verdicts[shown]
        own = self.own_columns.values
        values |= own
        return {
            "columns": [_declaration(each, is_own=each in own) for each in values],
            "texts": packed_json(
                {c.name: v.tolist() for c, v in values.items() if c.type == "text"}
            ),
            "numbers": {
                **{c.name: _packed_numbers(c, v) for c, v in values.items() if c.type != "text"},
                "axes": packed_array(self._axes().T, "float32"),
                "strongest": packed_array(self.of_sample[strongest.samples[shown]], "int32"),
                # Three decimals are shown, and the digits beyond them would not compress.
                "weights": packed_array(strongest.weights[shown].round(3), "float32"),
            },
        }

    def _axes(self) -> Array:
        """The axes that the page's menus offer. Without any, all points lie in one hidden spot."""
        shown, views = self.samples, []
        if self.run.has("map"):
            views.append(self.table["map"][shown])
        if self.run.has("embedding"):
            further = self.table["embedding"][shown, : self.n_axes]
            views.append(np.hstack([self.run.embedding(PLANE)[shown], further]))
        # Neither has units, and this keeps any data's scale within float32.
        scaled = [view / (np.abs(view).max() or 1) for view in views]
        return np.hstack(scaled) if scaled else np.zeros((len(shown), PLANE))


def _declaration(column: Column, *, is_own: bool) -> dict[str, Any]:
    return {
        "name": column.name,
        "title": column.title,
        "needs": column.needs,
        "colouring": column.colouring,
        "whenEmpty": column.when_empty,
        "isDownloaded": "findings" in column.layouts and column.type in ("text", "score", "number"),
        "isOwn": is_own,
    }


def _packed_numbers(column: Column, values: Array) -> tuple[str, str]:
    """In the page, NaN stands for no value in every column of numbers."""
    numbers = np.where(column.is_blank(values), np.nan, values)
    return packed_array(numbers, "float64" if column.type in ("distance", "number") else "float32")
