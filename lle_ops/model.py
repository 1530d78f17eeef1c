"""The steps from neighbours to coordinates, in memory. The pipeline stores each of them instead."""

from dataclasses import dataclass
from typing import Any, Self

from scipy.sparse import csr_array

from anlle.lle_ops.blocks.rows import Array, Rows, subset
from anlle.lle_ops.blocks.runner import Runner
from anlle.lle_ops.embedding.coordinates import coordinates
from anlle.lle_ops.embedding.placement import locate, place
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
        points, rule = subset(points, found.fitted), found.rule
        reg = rule.regulariser(reg)
        weights = found.graph.matrix(solve_weights(points, found.graph, reg, runner).values)
        cost = method.cost(Local(points, found, weights, runner), dimension)
        spectrum, _ = find_spectrum(
            cost, points, found, dimension, runner.budget, linear=method.linear
        )
        fitted = coordinates(spectrum, dimension, scale=rule.scales(scale), sheet=found.is_sheet)
        return cls(points, rule, reg, weights, spectrum, fitted)

    def locate(
        self, known: Array, rows: Array, new: Rows, runner: Runner
    ) -> tuple[Array, csr_array]:
        """`placement.locate` in this embedding, and the weights of `new` on the fitted points."""
        weights = place(new, self.points, self.rule, self.reg, runner).weights
        return locate(self.spectrum, self.coordinates, known, rows, new, weights), weights
