"""Stored stages as the values that `lle_ops` works with."""

from dataclasses import fields

import numpy as np

from anlle.lle_ops.graph import Components, Graph
from anlle.lle_ops.neighborhoods import Neighborhoods, make_rule
from anlle.lle_ops.rules.base import Rule
from anlle.lle_ops.search.candidates import Candidates
from anlle.lle_ops.spectrum import Spectrum
from anlle.store.groups import Group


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
        core=np.arange(len(neighbors["hashes"])),
        graph=graph_in(neighbors),
        threshold=neighbors["threshold"][:],
        nearest=neighbors["nearest"][:],
        reach=neighbors["reach"][:],
        components=Components(neighbors["component"][:], neighbors["closed"][:]),
        dimension=neighbors.attrs["intrinsic_dimension"],
    )


def spectrum_in(eigen: Group) -> Spectrum:
    return Spectrum(**{field.name: eigen[field.name][:] for field in fields(Spectrum)})
