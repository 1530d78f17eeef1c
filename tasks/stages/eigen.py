"""The smallest eigenvectors of M, as the solver gave them: unscaled and unaligned."""

from anlle.lle_ops.cost import Cost
from anlle.lle_ops.spectrum import find_spectrum, require_dimension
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
    spectrum, solvers = find_spectrum(cost, points, found, dimension, context.budget)

    warnings = []
    if "dimension" not in context.settings and dimension < wanted:
        warnings.append(f"{n} samples allow only {dimension} dimensions, not the usual {wanted}.")
    return Result(
        {
            "values": ("part dimension", spectrum.values),
            "vectors": ("row dimension", spectrum.vectors),
            "residuals": ("part dimension", spectrum.residuals),
            "component": ("row", spectrum.component),
            "scaling": ("part dimension other_dimension", spectrum.scaling),
            "centres": ("part dimension", spectrum.centres),
        },
        {"solver": solvers[0], "sheet": found.is_sheet},
        warnings,
    )
