"""The map's data, packed for the page. A point is a sample that the map shows."""

import gzip
import json
from base64 import b64encode
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.neighbors.largest_weights import LargestWeights
from anlle.lle_ops.scores.classes import labels_of
from anlle.tasks.results.answers import with_answers
from anlle.tasks.results.run import Run
from anlle.tasks.stages.project import PLANE
from anlle.tasks.stages.suggest import SuggestView

MOST_POINTS = 100_000
_AXIS_VALUES = 700_000


@dataclass(frozen=True)
class Points:
    """`featured` are the samples that the page names, and so must show whatever it leaves out."""

    run: Run
    table: pd.DataFrame
    strongest: LargestWeights
    featured: Array

    @cached_property
    def ranked(self) -> Array:
        """Samples by their claim to room. Rows are in hash order, so the tail is a random draw."""
        around = self.strongest.samples[self.featured].ravel()
        drawn = np.argsort(self.run.rows, kind="stable")
        return pd.unique(np.concatenate([self.featured, around[around >= 0], drawn]))[:MOST_POINTS]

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
        """What `unpack` in data.js reads."""
        shown, table = self.samples, self.table.iloc[self.samples]
        further = table.filter(like="dim_").iloc[:, : self.n_axes]
        views = self.run.map()[shown], np.hstack([self.run.embedding(PLANE)[shown], further])
        # Neither has units, and this keeps any data's scale within float32.
        axes = np.hstack([view / (np.abs(view).max() or 1) for view in views])
        suggest, inputs = SuggestView.of(with_answers(self.run)), self.run.entries[shown]
        texts = {name: table[name].tolist() for name in ("label", "predicted", "role", "arrival")}
        texts["suggested"] = labels_of(suggest.suggested[inputs], suggest.classes[:]).tolist()
        return {
            "texts": _squeezed(json.dumps({"id": self.run.ids[shown].tolist(), **texts}).encode()),
            "axes": _array(axes.T, "float32"),
            "confidence": _array(suggest.confidence[inputs].round(2), "float32"),
            "error": _array(table["error"].to_numpy(), "float64"),
            "count": _array(table["neighbors"].to_numpy(), "int32"),
            "neighbors": _array(self.of_sample[self.strongest.samples[shown]], "int32"),
            # Three decimals are shown, and the digits beyond them would not compress.
            "weights": _array(self.strongest.weights[shown].round(3), "float32"),
        }


def _array(values: Array, dtype: str) -> str:
    return _squeezed(values.astype(np.dtype(dtype).newbyteorder("<")).tobytes())


def _squeezed(content: bytes) -> str:
    return b64encode(gzip.compress(content, compresslevel=3, mtime=0)).decode()
