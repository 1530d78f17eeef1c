"""The steps from neighbours to coordinates, in memory. The pipeline stores each of them instead."""

from dataclasses import dataclass
from typing import Any, Self

from scipy.sparse import csr_array

from anlle.lle_ops.blocks.rows import Array, Rows, subset
from anlle.lle_ops.blocks.runner import Runner
from anlle.lle_ops.embedding.coordinates import coordinates
from anlle.lle_ops.embedding.placement import extend, place
from anlle.lle_ops.methods.base import Local, Method
from anlle.lle_ops.neighbors.selection import Neighborhoods
from anlle.lle_ops.neighbors.weights import solve_weights
from anlle.lle_ops.rules.base import Rule
from anlle.lle_ops.spectrum import Spectrum, find_spectrum


@dataclass(frozen=True)
class Model:
    """`weights` and `coordinates` are those of the fitted `points`."""

    points: Rows
    rule: Rule
    reg: float
    weights: csr_array
    spectrum: Spectrum
    coordinates: Array

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The first release pickled `points` as `core`.
        vars(self).update({"points" if name == "core" else name: state[name] for name in state})

    @classmethod
    def fit(
        cls,
        points: Rows,
        found: Neighborhoods,
        method: Method,
        dimension: int,
        runner: Runner,
        *,
        reg: float | None = None,
        scale: bool | None = None,
    ) -> Self:
        fitted_points, rule, reg = subset(points, found.fitted), found.rule, reg or found.rule.reg
        weights = found.graph.matrix(solve_weights(fitted_points, found.graph, reg, runner).values)
        cost = method.cost(Local(fitted_points, found, weights, runner), dimension)
        spectrum, _ = find_spectrum(
            cost, fitted_points, found, dimension, runner.budget, linear=method.linear
        )
        scale = rule.repairs if scale is None else scale
        fitted = coordinates(spectrum, dimension, scale=scale, sheet=found.is_sheet)
        return cls(fitted_points, rule, reg, weights, spectrum, fitted)

    def place(self, queries: Rows, runner: Runner) -> tuple[Array, csr_array]:
        """The queries' coordinates, and their weights on the fitted_points."""
        weights = place(queries, self.points, self.rule, self.reg, runner).weights
        return extend(self.spectrum, self.coordinates, queries, weights), weights
