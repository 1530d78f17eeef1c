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
    """A fitted embedding, with all that it takes to place new samples in it.

    `points` (n, n_features), `weights` (n, n) and `coordinates` (n, d) have a row for each of the n
    graph rows. `rule` and `reg` are as tuned for these points.
    """

    points: Rows
    rule: Rule
    reg: float
    weights: csr_array
    spectrum: Spectrum
    coordinates: Array

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Older pickles hold `points` under the name `core`.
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
        """Embed the samples `found.fitted` of `points` (n_samples, n_features).

        The steps are Roweis and Saul's (2000). The weights W minimise Σ ‖x_i - Σ w_ij x_j‖² over
        the graph in `found`. `method` makes a cost matrix M, for LLE (I - W)ᵀ(I - W). The
        coordinates are the `dimension` eigenvectors of M with the smallest eigenvalues, leaving out
        the constant one. Where `reg` or `scale` is None, the rule decides.
        """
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
        """Coordinates (len(rows), d) for a mix of known and new samples, and the new ones' weights.

        Sample i gets `known[rows[i]]`. Where `rows[i]` is -1 it is the next point of `new` (n_new,
        n_features), and is placed. The weights are (n_new, n_graph_rows).
        """
        weights = place(new, self.points, self.rule, self.reg, runner).weights
        return locate(self.spectrum, self.coordinates, known, rows, new, weights), weights
