"""How sharp and how well exposed each sample is, if the samples are pictures."""

from functools import partial
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.lle_ops.blocks.runner import joined
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.scores.spoilt import MEASURES
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.fields import Attribute, Hashes, Maybe, Values
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.measures import histogram, quantiles
from anlle.tasks.stages.pictures import Pictures, shown
from anlle.tasks.stages.stage import Stage
from anlle.tasks.stages.view import Inspected, Statistics, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Bringing a value to 8 bits takes a few arrays of float64.
_BYTES_FOR_A_VALUE = 40


class PhotometryView(View):
    """A row of `MEASURES` for each of `ingest`'s samples. A table's result has no fields.

    `read_as` is the values of black and white, and then the shape of the pictures.
    """

    hashes = Maybe(Hashes("sample"))
    measures = Maybe(Values("sample measure"))
    read_as = Maybe(Attribute[list[float]]())

    def of_inputs(self, catalog: CatalogView, inputs: Array) -> Array | None:
        return None if self.measures is None else self.measures[:][catalog.sample[inputs]]

    def statistics(self, run: Inspected) -> Statistics:
        return {"are_pictures": self.measures is not None} | {
            name: quantiles(values) for name, values in self._by_name().items()
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        if not (by_name := self._by_name()):
            raise InputError(f"Run {run.record.run} has no pictures, so nothing was measured.")
        panels = figure.subplots(1, len(by_name))
        for axes, (name, values) in zip(panels, by_name.items(), strict=True):
            histogram(axes, values, name)

    def _by_name(self) -> dict[str, Array]:
        """Each measure's values, of the samples that have one."""
        columns = () if self.measures is None else self.measures[:].T
        known = (values[~np.isnan(values)] for values in columns)
        return {name: each for name, each in zip(MEASURES, known, strict=False) if len(each)}


def compute(context: Context) -> Result:
    ingest, earlier = context.input(IngestView), context.earlier(PhotometryView)
    if (pictures := Pictures.of_samples(ingest)) is None:
        return Result()
    hashes, read_as = ingest.hashes, [pictures.black, pictures.white, *pictures.shape]
    measures, is_new = (
        np.empty((len(hashes), len(MEASURES)), np.float32),
        np.ones(len(hashes), bool),
    )
    if earlier and (earlier.version, earlier.read_as) == (context.recipe.version, read_as):
        assert earlier.hashes is not None
        assert earlier.measures is not None
        before = lookup(earlier.hashes, hashes)
        is_new = before < 0
        measures[~is_new] = earlier.measures[:][before[~is_new]]
    if len(new := hashes[is_new]):
        spans = context.runner.budget.spans(len(new), _BYTES_FOR_A_VALUE * prod(pictures.shape))
        form = pictures.shape, pictures.black, pictures.white
        jobs = [partial(_measured, pictures.values_of(new[span]), *form) for span in spans]
        measures[is_new] = joined(context.runner.run(jobs), "measures")
    return Result(
        {
            PhotometryView.hashes: hashes,
            PhotometryView.measures: measures,
            PhotometryView.read_as: read_as,
        },
        updated=not is_new.all(),
    )


def _measured(rows: Rows, shape: tuple[int, ...], black: float, white: float) -> dict[str, Array]:
    from anlle.lle_ops.scores.photometry import measured

    return {"measures": measured(shown(rows[:], shape, black, white))}


STAGE = Stage(PhotometryView, compute, 1, [IngestView], alike=())
