"""What a user should be told about a neighbour graph."""

from collections.abc import Callable

import numpy as np

from anlle.lle_ops.graph import members
from anlle.lle_ops.neighborhoods import Neighborhoods, outliers
from anlle.lle_ops.rows import Array

_EXAMPLES = 3


def graph_warnings(found: Neighborhoods, fitted: Array, name: Callable[[int], str]) -> list[str]:
    """`fitted` lists the points that the rule was given, and `name` says what one is called."""

    def examples(points: Array) -> str:
        more = ", ..." if len(points) > _EXAMPLES else ""
        return ", ".join(name(int(point)) for point in points[:_EXAMPLES]) + more

    def groups(rows: list[Array]) -> str:
        shown = [
            f"{len(group)} samples with {name(int(found.core[group[0]]))}" for group in rows[:5]
        ]
        return "; ".join(shown) + ("; ..." if len(rows) > 5 else "")

    warnings = []
    if len(aside := np.setdiff1d(fitted, found.core, assume_unique=True)):
        warnings.append(
            f"{len(aside)} near-duplicate sample(s) were set aside ({examples(aside)}): one of "
            "each group is fitted, and the others are placed beside it."
        )
    if not found.rule.repairs and len(twins := found.core[_near_duplicates(found)]):
        warnings.append(
            f"{len(twins)} sample(s) are near-duplicates of others ({examples(twins)}) and may "
            "take up coordinates. The 'adaptive' rule sets them aside."
        )
    if len(far := found.core[outliers(found.nearest)]):
        warnings.append(f"{len(far)} outlier(s) lie far from all other samples ({examples(far)}).")

    components, closed = members(found.components.component), members(found.components.closed)
    if len(components) > 1:
        warnings.append(
            f"The neighbour graph has {len(components)} components ({groups(components)}). Each "
            "is embedded for itself and laid out beside the others: distances between components "
            "mean nothing."
        )
    if len(closed) > len(components):
        warnings.append(
            f"The neighbour graph has {len(closed)} closed components, which choose neighbours "
            f"only among themselves ({groups(closed)}). Up to {len(closed) - len(components)} "
            "coordinate(s) merely tell them apart; more neighbours would link them."
        )
    return warnings


def _near_duplicates(found: Neighborhoods) -> Array:
    """Samples nearer to another than even sampling would leave any, bar one set in a hundred."""
    ratio = min(0.1, (0.01 / len(found.nearest)) ** (1 / max(found.dimension, 1)))
    near: Array = found.nearest < ratio * np.median(found.nearest)
    return near
