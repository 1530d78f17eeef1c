"""Stored stages as the values that `lle_ops` works with."""

from dataclasses import fields

import numpy as np

from anlle.lle_ops.eigen.cost import Assembled, Cost
from anlle.lle_ops.neighbors.graph import Components, Graph
from anlle.lle_ops.neighbors.selection import Neighborhoods, make_rule
from anlle.lle_ops.rules.base import Rule
from anlle.lle_ops.search.candidates import Candidates
from anlle.lle_ops.spectrum import Spectrum
from anlle.store.groups import Group
from anlle.tasks.stages.conventions import sparse_in


def candidates_in(distances: Group) -> Candidates:
    indices = distances["indices"][:] if "indices" in distances else None
    return Candidates(distances["distances"][:], indices)


def graph_in(neighbors: Group) -> Graph:
    return Graph(neighbors["indptr"], neighbors["indices"])


def rule_in(neighbors: Group) -> Rule:
    return make_rule(neighbors.attrs["settings"]["neighbors.rule"], **neighbors.attrs["rule"])


def neighborhoods_in(neighbors: Group) -> Neighborhoods:
    return Neighborhoods(
        rule=rule_in(neighbors),
        fitted=np.arange(len(neighbors["hashes"])),
        graph=graph_in(neighbors),
        threshold=neighbors["threshold"][:],
        nearest=neighbors["nearest"][:],
        reach=neighbors["reach"][:],
        components=Components(neighbors["component"][:], neighbors["closed"][:]),
        dimension=neighbors.attrs["intrinsic_dimension"],
        supervision=neighbors.attrs["supervision"],
    )


def cost_in(matrix: Group, suffix: str = "") -> Cost:
    if "mass" in matrix:
        return Assembled(sparse_in(matrix, f"M{suffix}", matrix.attrs["size"]), matrix["mass"][:])
    return Cost(sparse_in(matrix, "A", matrix.attrs["size"]))


def spectrum_in(eigen: Group, dimension: int | None = None) -> Spectrum:
    """The spectrum that serves this dimension: its own, if it has one, or else the largest."""
    suffix = f"_{dimension}" if f"vectors_{dimension}" in eigen else ""
    names = [field.name for field in fields(Spectrum) if field.name + suffix in eigen]
    return Spectrum(**{name: eigen[name + suffix][:] for name in names})
