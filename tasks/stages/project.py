"""Coordinates of every sample: the fitted ones, and the others by way of their neighbours."""

from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.embedding.coordinates import coordinates
from anlle.lle_ops.embedding.placement import locate, place
from anlle.store.groups import as_bytes
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.conventions import MAP_DIMENSION, Role, points_of, sparse_arrays
from anlle.tasks.stages.stored import rule_in, spectrum_in


def compute(context: Context) -> Result:
    neighbors, weights, eigen = map(context.input, ("neighbors", "weights", "eigen"))
    role = context.input("split")["role"][context.fold]
    hashes, role = context.input("ingest").hashes[role != Role.UNUSED], role[role != Role.UNUSED]
    graph_row = lookup(neighbors.hashes, hashes)
    outside = graph_row < 0
    since_the_fit = lookup(context.input("distances").hashes, hashes) < 0
    role[since_the_fit & (role == Role.FITTED)] = Role.PLACED
    role[outside & (role == Role.FITTED)] = Role.SET_ASIDE

    family, rule = neighbors.attrs["family"], rule_in(neighbors)
    queries = context.store.segment_set(family).rows(as_bytes(hashes[outside]))
    core = points_of(context.store, neighbors)
    placed = place(queries, core, rule, weights.attrs["reg"], context.runner)
    error = weights["error"][:][graph_row]
    error[outside] = placed.error

    dims = context.settings.get("embedding.dims", [eigen["vectors"].shape[1]])
    scale = rule.scales(context.settings.get("embedding.scale"))
    arrays = {
        "hashes": ("sample byte", as_bytes(hashes)),
        "role": ("sample", role),
        "graph_row": ("sample", graph_row),
        "error": ("sample", error),
        "placed_threshold": ("placed", placed.threshold),
        **sparse_arrays("placed", placed.weights, "placed"),
    }
    for d in sorted({*dims, MAP_DIMENSION}):
        spectrum = spectrum_in(eigen, d)
        fitted = coordinates(spectrum, d, scale=scale, sheet=eigen.attrs["sheet"])
        every = locate(spectrum, fitted, fitted, graph_row, queries, placed.weights)
        arrays[f"coordinates_{d}"] = (f"sample dimension_{d}", every)
    return Result(
        arrays,
        {
            "family": family,
            "dims": dims,
            "scale": scale,
            "supervised": bool(neighbors.attrs["supervision"]),
        },
    )
