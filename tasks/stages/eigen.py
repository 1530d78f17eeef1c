"""The smallest eigenvectors of M, as the solver gave them: unscaled and unaligned."""

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.neighbors.graph import Graph
from anlle.lle_ops.registry import METHODS
from anlle.lle_ops.scores.diagnostics import coordinate_warnings
from anlle.lle_ops.spectrum import find_spectrum, require_dimension
from anlle.store.groups import Group
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.conventions import DEFAULT_DIMENSION, mention, points_of, suffixes
from anlle.tasks.stages.stored import cost_in, neighborhoods_in

_AXES = {
    "values": "part dimension",
    "vectors": "row dimension",
    "residuals": "part dimension",
    "component": "row",
    "scaling": "part dimension other_dimension",
    "centres": "part dimension",
    "origin": "feature",
    "projection": "feature dimension",
}


def compute(context: Context) -> Result:
    neighbors, matrix = context.input("neighbors"), context.input("matrix")
    points, n = points_of(context.store, neighbors), matrix.attrs["size"]
    wanted = max(min(DEFAULT_DIMENSION, points.shape[1]), 2)
    dimension = context.settings.get("dimension", max(min(wanted, n - 1), 2))
    require_dimension(dimension, neighbors.attrs["n_fitted"])
    found, settings = neighborhoods_in(neighbors), matrix.attrs["settings"]
    linear = METHODS.load(settings["embedding.method"]).linear
    start = None if linear else _earlier_vectors(context, neighbors, found.graph)
    result = Result({"hashes": ("row byte", neighbors["hashes"])}, updated=start is not None)
    for d, suffix in suffixes(settings.get("dimensions", [dimension])).items():
        cost, guess = cost_in(matrix, suffix), None if suffix else start
        spectrum, solvers = find_spectrum(
            cost, points, found, d, context.budget, guess, linear=linear
        )
        for name, axes in _AXES.items():
            if (values := getattr(spectrum, name)) is not None:
                own_axes = axes.replace("dimension", f"dimension{suffix}")
                result.arrays[name + suffix] = (own_axes, values)

    result.attrs.update(solver=solvers[0], sheet=found.is_sheet)
    if "dimension" not in context.settings and dimension < wanted:
        result.warnings.append(
            f"{n} samples allow only {dimension} dimensions, not the usual {wanted}."
        )
    hashes = neighbors.hashes
    result.warnings.extend(coordinate_warnings(spectrum, found, lambda row: mention(hashes[row])))
    return result


def _earlier_vectors(context: Context, neighbors: Group, graph: Graph) -> Array | None:
    """Where to start if samples came or went: a new row takes the mean of its old neighbours."""
    if context.earlier is None:
        return None
    before = lookup(earlier := context.earlier.hashes, neighbors.hashes)
    old = before >= 0
    if old.mean() < 0.5 or (old.all() and len(earlier) == len(old)):
        return None
    start: Array = context.earlier["vectors"][:][before] * old[:, None]
    edges = graph.pattern()[~old]
    start[~old] = (edges @ start) / (edges @ old.astype(float)).clip(min=1)[:, None]
    return start
