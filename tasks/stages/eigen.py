"""The smallest eigenvectors of M, as the solver gave them: unscaled and unaligned."""

from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.registry import METHODS
from anlle.tasks.stages.catalog import mention
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.fields import (
    Attribute,
    Hashes,
    Maybe,
    PerDimension,
    Values,
)
from anlle.tasks.stages.matrix import MatrixView, separate_dimensions
from anlle.tasks.stages.neighbors import NeighborsView, plane_dims
from anlle.tasks.stages.recipe import Settings
from anlle.tasks.stages.stage import EMBEDDING_SECTIONS, Facts, Stage
from anlle.tasks.stages.view import Inspected, Statistics, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from anlle.lle_ops.spectrum import Spectrum

DEFAULT_DIMENSION = 30


class EigenView(View):
    """A stored `Spectrum`, or one for each dimension. Rows are those of `neighbors`."""

    hashes = Hashes("row")
    values = PerDimension(Values("part dimension{}"))
    vectors = PerDimension(Values("row dimension{}"))
    residuals = PerDimension(Values("part dimension{}"))
    component = PerDimension(Values("row"))
    scaling = PerDimension(Values("part dimension{} other_dimension{}"))
    centres = PerDimension(Values("part dimension{}"))
    origin = PerDimension(Maybe(Values("feature")))
    projection = PerDimension(Maybe(Values("feature dimension{}")))
    solver = Attribute[str]()
    sheet = Attribute[bool]()

    def spectrum(self, dimension: int) -> "Spectrum":
        """The one that serves `dimension`: its own, if it has one, or else the largest."""
        from anlle.lle_ops.spectrum import Spectrum

        stored = {each.name: getattr(self, each.name)(dimension) for each in fields(Spectrum)}
        return Spectrum(**{name: array[:] for name, array in stored.items() if array is not None})

    def statistics(self, run: Inspected) -> Statistics:
        values, residuals = self.eigenvalues(), self.residuals(None)[0]
        squares = np.square(self.vectors(None)[:][self.component(None)[:] == 0, : len(values)])
        # The participation ratio: a vector that is spent on a few samples has about that many.
        carried_by = squares.sum(axis=0) ** 2 / np.square(squares).sum(axis=0)
        gaps = [*np.diff(values).tolist(), None]
        return {
            "solver": self.solver,
            "components": len(self.values(None)),
            "largest_residual": float(self.residuals(None)[:].max()),
            "spectrum": [
                {
                    "dimension": d + 1,
                    "value": float(values[d]),
                    "gap_to_next": gaps[d],
                    "residual": float(residuals[d]),
                    "samples_carrying": round(carried_by[d]),
                }
                for d in range(len(values))
            ],
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        from matplotlib.ticker import MaxNLocator

        values, (left, right) = self.eigenvalues(), figure.subplots(1, 2)
        dimensions = np.arange(len(values)) + 1
        for series, label in ((values, "eigenvalue"), (self.residuals(None)[0], "residual")):
            # A logarithmic axis has no place for an exact zero.
            left.semilogy(
                dimensions, series[: len(values)].clip(min=1e-20), "o-", ms=4, label=label
            )
        left.xaxis.set_major_locator(MaxNLocator(integer=True))
        left.set(xlabel="dimension")
        left.legend()
        x, y = self.vectors(None)[:][self.component(None)[:] == 0, :2].T
        right.scatter(x, y, 6, linewidths=0, rasterized=True)
        right.set(xlabel="eigenvector 1", ylabel="eigenvector 2")

    def eigenvalues(self) -> Array:
        """The largest component's eigenvalues, without the zeros that pad a small one's."""
        n_rows = int((self.component(None)[:] == 0).sum())
        return self.values(None)[0][: n_rows - 1]


def compute(context: Context) -> Result:
    from anlle.lle_ops.scores.diagnostics import coordinate_warnings
    from anlle.lle_ops.spectrum import Spectrum, find_spectrum, require_dimension

    neighbors, matrix = context.input(NeighborsView), context.input(MatrixView)
    points, found, n = neighbors.points, neighbors.neighborhoods(), matrix.size
    wanted = max(min(DEFAULT_DIMENSION, points.shape[1]), 2)
    dimension = context.settings.get("dimension", max(min(wanted, n - 1), 2))
    require_dimension(dimension, neighbors.n_fitted)
    linear = METHODS.load(matrix.settings["embedding.method"]).linear
    start = None if linear else _earlier_vectors(context, neighbors)
    spectra = {}
    for key, d in separate_dimensions(matrix.settings, dimension).items():
        saved, save = context.checkpoints.load(f"d{d}"), partial(context.checkpoints.save, f"d{d}")
        guess = saved if saved is not None or key else start
        spectra[key], solvers = find_spectrum(
            matrix.cost(key),
            points,
            found,
            d,
            context.budget,
            guess,
            linear=linear,
            checkpoint=save,
        )
    result = Result(
        {
            EigenView.hashes: neighbors.hashes,
            EigenView.solver: solvers[0],
            EigenView.sheet: found.is_sheet,
        },
        updated=start is not None,
    )
    for name in (each.name for each in fields(Spectrum)):
        by_dimension = {key: getattr(spectrum, name) for key, spectrum in spectra.items()}
        result.values[getattr(EigenView, name)] = by_dimension
    if "dimension" not in context.settings and dimension < wanted:
        result.warnings.append(
            f"{n} samples allow only {dimension} dimensions, not the usual {wanted}."
        )
    result.warnings += coordinate_warnings(
        spectra[None], found, lambda row: mention(neighbors.hashes[row])
    )
    return result


def _earlier_vectors(context: Context, neighbors: NeighborsView) -> Array | None:
    """Where to start if samples came or went: a new row takes the mean of its old neighbours."""
    if (earlier := context.earlier(EigenView)) is None:
        return None
    before = lookup(earlier.hashes, neighbors.hashes)
    old = before >= 0
    if old.mean() < 0.5 or (old.all() and len(earlier.hashes) == len(old)):
        return None
    start: Array = earlier.vectors(None)[before] * old[:, None]
    edges = neighbors.graph().pattern()[~old]
    start[~old] = (edges @ start) / (edges @ old.astype(float)).clip(min=1)[:, None]
    return start


def _settings(facts: Facts) -> Settings:
    dims = facts.config.embedding.dims or plane_dims(facts.config)
    return {"dimension": max(*dims, 2)} if dims else {}


STAGE = Stage(
    EigenView,
    compute,
    1,
    [NeighborsView, MatrixView],
    _settings,
    per_fold=True,
    alike=EMBEDDING_SECTIONS,
)
