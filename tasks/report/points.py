"""The map's data, packed for the page. A point is a sample that the map shows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.neighbors.largest_weights import LargestWeights
from anlle.tasks.report.packing import packed_array, packed_json
from anlle.tasks.results.run import Run
from anlle.tasks.stages.project import PLANE

MOST_POINTS = 100_000
_AXIS_VALUES = 700_000
_SCORES = ("confidence", "mislabel_score", "outlier_score", "novelty", "label_next")


@dataclass(frozen=True)
class Points:
    """`featured` are the samples that the lists name. They are points even past `MOST_POINTS`."""

    run: Run
    table: pd.DataFrame
    findings: dict[str, Array]
    strongest: LargestWeights
    featured: Array

    @cached_property
    def ranked(self) -> Array:
        """Samples by their claim to room. Rows are in hash order, so the tail is a random draw."""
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
        points = np.full(len(self.table) + 1, -1)
        points[self.samples] = np.arange(len(self.samples))
        return points

    @property
    def n_axes(self) -> int:
        """How many axes of the largest embedding are offered besides the map and the 2-D one."""
        largest = self.run.dims[-1]
        return min(largest, _AXIS_VALUES // len(self.samples)) if largest > PLANE else 0

    def packed(self) -> dict[str, Any]:
        """What `unpackPoints` in data.js reads."""
        shown, table = self.samples, self.table.iloc[self.samples]
        further = table.filter(like="dim_").iloc[:, : self.n_axes]
        views = self.run.map()[shown], np.hstack([self.run.embedding(PLANE)[shown], further])
        # Neither has units, and this keeps any data's scale within float32.
        axes = np.hstack([view / (np.abs(view).max() or 1) for view in views])
        found = {name: values[shown] for name, values in self.findings.items()}
        texts = {name: found[name] for name in ("id", "path", "label", "part", "suggested")}
        texts |= {name: table[name].to_numpy() for name in ("predicted", "role", "arrival")}
        scores = {name: np.ma.filled(found[name].astype(float), np.nan) for name in _SCORES}
        return {
            "texts": packed_json({name: values.tolist() for name, values in texts.items()}),
            "numbers": {
                **{name: packed_array(values, "float32") for name, values in scores.items()},
                "axes": packed_array(axes.T, "float32"),
                "error": packed_array(table["error"].to_numpy(), "float64"),
                "count": packed_array(table["neighbors"].to_numpy(), "int32"),
                "duplicate_group": packed_array(found["duplicate_group"], "int32"),
                "neighbors": packed_array(self.of_sample[self.strongest.samples[shown]], "int32"),
                # Three decimals are shown, and the digits beyond them would not compress.
                "weights": packed_array(self.strongest.weights[shown].round(3), "float32"),
            },
        }
