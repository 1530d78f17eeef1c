"""The cost: LLE's sparse factor A, or another method's M.

No solver needs LLE's M = AᵀA, which is many times larger, so it is assembled for whoever asks.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from anlle.lle_ops.registry import METHODS
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.fields import (
    Attribute,
    Maybe,
    PerDimension,
    Sparse,
    StoredSparse,
    Values,
)
from anlle.tasks.stages.measures import histogram
from anlle.tasks.stages.neighbors import NeighborsView, plane_dims
from anlle.tasks.stages.recipe import Settings
from anlle.tasks.stages.stage import EMBEDDING_SECTIONS, Facts, Stage
from anlle.tasks.stages.view import Inspected, Statistics, View
from anlle.tasks.stages.weights import WeightsView

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from anlle.lle_ops.eigen.cost import Cost

_SPY_CELLS = 300


class MatrixView(View):
    """A stored `Cost`: either `A`, or `M` with its `mass`. An older result may have both."""

    A = Maybe(Sparse("row"))
    M = PerDimension(Maybe(Sparse("row")))
    mass = Maybe(Values("row"))
    size = Attribute[int]()

    def stored(self) -> dict[str, StoredSparse]:
        """The matrices that are there, by name."""
        smaller = self.settings.get("dimensions", [])[:-1]
        named = {"A": self.A, **{f"M_{d}": self.M(d) for d in smaller}, "M": self.M(None)}
        return {name: matrix for name, matrix in named.items() if matrix}

    def cost(self, dimension: int | None) -> "Cost":
        from anlle.lle_ops.eigen.cost import Assembled, Cost

        if self.mass is not None and (matrix := self.M(dimension)):
            return Assembled(matrix.load(), self.mass[:])
        assert self.A is not None
        return Cost(self.A.load())

    def statistics(self, run: Inspected) -> Statistics:
        size = self.size
        counts = {name: np.diff(matrix.indptr[:]) for name, matrix in self.stored().items()}
        return {
            "size": size,
            "stored": [
                {
                    "matrix": name,
                    "entries": int(each.sum()),
                    "density": int(each.sum()) / (len(each) * size),
                    "median_row": int(np.median(each)),
                    "longest_row": int(each.max()),
                }
                for name, each in counts.items()
            ],
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        (name, stored), size = self.stored().popitem(), self.size
        matrix, (left, right) = stored.load(), figure.subplots(1, 2)
        counts, side = np.diff(matrix.indptr), min(size, _SPY_CELLS)
        cell = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=False)) * side // size
        density = np.bincount(
            np.repeat(cell * side, counts) + cell[matrix.indices], minlength=side**2
        )
        left.imshow(density.reshape(side, side) ** 0.5, cmap="Blues", extent=(0, size, size, 0))
        left.set_title(f"Entries of {name}, with neighbours ordered together")
        histogram(right, counts, f"entries in a row of {name}", "rows")


def separate_dimensions(settings: dict[str, Any], only: int) -> dict[int | None, int]:
    """The dimensions that get an eigenproblem each, by their keys in a `PerDimension`.

    A tangent method has several, of which the largest is stored without a suffix.
    """
    *smaller, largest = settings.get("dimensions", [only])
    return {**{d: d for d in smaller}, None: largest}


def compute(context: Context) -> Result:
    from anlle.lle_ops.eigen.cost import Assembled
    from anlle.lle_ops.methods.base import Local

    neighbors, weights = context.input(NeighborsView), context.input(WeightsView).W.load()
    local = Local(neighbors.points, neighbors.neighborhoods(), weights, context.runner)
    method, matrices = METHODS.load(context.settings["embedding.method"])(), {}
    for key, dimension in separate_dimensions(context.settings, 0).items():
        cost = method.cost(local, dimension)
        if isinstance(cost, Assembled):
            matrices[key] = cost.matrix()
    return Result(
        {
            MatrixView.A: None if isinstance(cost, Assembled) else cost.entries,
            MatrixView.M: matrices,
            MatrixView.mass: cost.mass if isinstance(cost, Assembled) else None,
            MatrixView.size: cost.size,
        }
    )


def _settings(facts: Facts) -> Settings:
    dims = plane_dims(facts.config)
    return facts.read("embedding.method") | ({"dimensions": dims} if dims else {})


STAGE = Stage(
    MatrixView,
    compute,
    1,
    [NeighborsView, WeightsView],
    _settings,
    per_fold=True,
    alike=EMBEDDING_SECTIONS,
)
