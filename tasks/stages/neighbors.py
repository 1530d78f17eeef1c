"""The graph that is fitted: each row's neighbours, its threshold and its component."""

from dataclasses import asdict

import numpy as np

from anlle.lle_ops.diagnostics import graph_warnings
from anlle.lle_ops.neighborhoods import find_neighborhoods, make_rule
from anlle.lle_ops.samples import lookup
from anlle.store.groups import as_bytes
from anlle.tasks.context import Context, Result
from anlle.tasks.layout import Role, mention, points_of
from anlle.tasks.stored import candidates_in


def compute(context: Context) -> Result:
    distances, settings = context.input("distances"), context.settings
    hashes = distances.hashes
    role = context.input("split")["role"][context.fold]
    fitted = np.flatnonzero(role[lookup(context.input("ingest").hashes, hashes)] == Role.FITTED)
    rule = make_rule(settings["neighbors.rule"], k=settings.get("neighbors.k"))
    points = points_of(context.store, distances)
    found = find_neighborhoods(points, candidates_in(distances), rule, context.runner, fitted)
    return Result(
        {
            "hashes": ("row byte", as_bytes(hashes[found.core])),
            "indptr": ("row_boundary", found.graph.indptr),
            "indices": ("edge", found.graph.indices),
            "threshold": ("row", found.threshold),
            "nearest": ("row", found.nearest),
            "reach": ("row", found.reach),
            "component": ("row", found.components.component),
            "closed": ("row", found.components.closed),
        },
        {
            "family": distances.attrs["family"],
            "rule": asdict(found.rule),
            "intrinsic_dimension": found.dimension,
            "n_fitted": len(fitted),
            "edges": found.graph.indices.shape[0],
        },
        graph_warnings(found, fitted, lambda row: mention(hashes[row])),
    )
