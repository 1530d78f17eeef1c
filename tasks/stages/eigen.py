"""The smallest eigenvectors of M, as the solver gave them: unscaled and unaligned."""

from anlle.lle_ops.cost import Cost
from anlle.lle_ops.graph import Graph
from anlle.lle_ops.rows import Array
from anlle.lle_ops.samples import lookup
from anlle.lle_ops.spectrum import find_spectrum, require_dimension
from anlle.store.groups import Group
from anlle.tasks.context import Context, Result
from anlle.tasks.layout import points_of, sparse_in
from anlle.tasks.stored import neighborhoods_in

DEFAULT_DIMENSION = 30


def compute(context: Context) -> Result:
    neighbors, matrix = context.input("neighbors"), context.input("matrix")
    points, n = points_of(context.store, neighbors), matrix.attrs["size"]
    wanted = max(min(DEFAULT_DIMENSION, points.shape[1]), 2)
    dimension = context.settings.get("dimension", max(min(wanted, n - 1), 2))
    require_dimension(dimension, neighbors.attrs["n_fitted"])
    cost, found = Cost(sparse_in(matrix, "A", n)), neighborhoods_in(neighbors)
    start = _earlier_vectors(context, neighbors, found.graph)
    spectrum, solvers = find_spectrum(cost, points, found, dimension, context.budget, start)

    warnings = []
    if "dimension" not in context.settings and dimension < wanted:
        warnings.append(f"{n} samples allow only {dimension} dimensions, not the usual {wanted}.")
    return Result(
        {
            "hashes": ("row byte", neighbors["hashes"]),
            "values": ("part dimension", spectrum.values),
            "vectors": ("row dimension", spectrum.vectors),
            "residuals": ("part dimension", spectrum.residuals),
            "component": ("row", spectrum.component),
            "scaling": ("part dimension other_dimension", spectrum.scaling),
            "centres": ("part dimension", spectrum.centres),
        },
        {"solver": solvers[0], "sheet": found.is_sheet},
        warnings,
        updated=start is not None,
    )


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
