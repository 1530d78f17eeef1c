"""The graph that is fitted: each row's neighbours, its threshold and its component."""

from dataclasses import asdict

import numpy as np

from anlle.lle_ops.auto_supervision import choose_strength
from anlle.lle_ops.blocks.rows import Array, subset
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.neighbors.selection import find_neighborhoods, make_rule
from anlle.lle_ops.neighbors.supervision import Supervision
from anlle.lle_ops.scores.classes import class_codes, class_of_each
from anlle.lle_ops.scores.diagnostics import graph_warnings
from anlle.store.groups import as_bytes
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.conventions import Role, entry_roles, mention, points_of
from anlle.tasks.stages.stored import candidates_in


def compute(context: Context) -> Result:
    distances, settings = context.input("distances"), context.settings
    hashes = distances.hashes
    role = context.input("split")["role"][context.fold]
    fitted = np.flatnonzero(role[lookup(context.input("ingest").hashes, hashes)] == Role.FITTED)
    own = {key.removeprefix("neighbors."): value for key, value in settings.items()}
    rule = make_rule(own["rule"], **own)
    points = points_of(context.store, distances)
    supervision = None
    if strength := own.get("supervision"):
        classes = _training_classes(context, hashes)
        if strength == "auto":
            strength = choose_strength(
                subset(points, fitted), classes[fitted], rule, context.budget
            )
        supervision = Supervision(classes, strength)
    known = candidates_in(distances)
    found = find_neighborhoods(points, known, rule, context.runner, fitted, supervision)
    return Result(
        {
            "hashes": ("row byte", as_bytes(hashes[found.fitted])),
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
            "supervision": found.supervision,
            "n_fitted": len(fitted),
            "edges": found.graph.indices.shape[0],
        },
        graph_warnings(found, fitted, lambda row: mention(hashes[row])),
    )


def _training_classes(context: Context, hashes: Array) -> Array:
    """The class of each of `hashes`, from the inputs that this fold trains on and no others."""
    catalog = context.input("catalog")
    training = entry_roles(context.input("split"), catalog)[context.fold] == Role.FITTED
    classes, codes = class_codes(catalog["labels"][:][training])
    if not len(classes):
        raise InputError("neighbors.supervision needs labels, and no training sample has one.")
    return class_of_each(codes, lookup(hashes, catalog.hashes[training]), len(hashes))
