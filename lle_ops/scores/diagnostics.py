"""What a user should be told about a neighbour graph and its coordinates."""

from collections.abc import Callable
from itertools import compress

import numpy as np
from scipy.spatial import KDTree

from anlle.lle_ops.blocks.rows import Array, members
from anlle.lle_ops.neighbors.compact_classes import count_peers
from anlle.lle_ops.neighbors.selection import Neighborhoods, outliers
from anlle.lle_ops.rules.adaptive import FLOOR
from anlle.lle_ops.search.intrinsic_dimension import SHEET_DIMENSION
from anlle.lle_ops.spectrum import Spectrum
from anlle.lle_ops.wording import counted

_EXAMPLES = 3
# An eigenvector with this share of its squared length on so few samples describes only those.
_SPIKE_SAMPLES, _SPIKE_SHARE = 5, 0.8
# A coordinate adds nothing if, on this many rows, the earlier ones explain all but this share.
_FUNCTION_SAMPLE, _UNEXPLAINED = 2_000, 0.03


def graph_warnings(found: Neighborhoods, given: Array, name: Callable[[int], str]) -> list[str]:
    """Return warnings about the neighbour graph, such as samples that were set aside.

    `given` lists the points that the rule was given, and `name` says what one is called.
    """

    def examples(points: Array) -> str:
        more = ", ..." if len(points) > _EXAMPLES else ""
        return ", ".join(name(int(point)) for point in points[:_EXAMPLES]) + more

    def groups(rows: list[Array]) -> str:
        shown = [
            f"{len(group)} distinct samples, such as {name(int(found.fitted[group[0]]))}"
            for group in rows[:5]
        ]
        return "; ".join(shown) + ("; ..." if len(rows) > 5 else "")

    warnings = []
    if len(away := found.turned_away):
        warnings.append(
            f"The embedding was fitted without "
            f"{counted(len(away), f'{found.rule.turns_away} sample')} "
            f"({examples(away)}). Each still has coordinates, from its fitted neighbours."
        )
    if len(aside := np.setdiff1d(given, np.concatenate([found.fitted, away]), assume_unique=True)):
        warnings.append(
            f"The embedding was fitted without {counted(len(aside), 'crowded sample')} "
            f"({examples(aside)}), because a tight group can take up a coordinate. Each still has "
            "coordinates, beside the one of its group that was fitted. This is not a count of "
            "duplicates."
        )
    if not found.rule.repairs and len(close := found.fitted[_crowded(found)]):
        warnings.append(
            f"{counted(len(close), 'crowded sample')} ({examples(close)}) may take up "
            "coordinates, by lying very close to others. The 'adaptive' rule fits only one sample "
            "of a tight group, unless the group proves to be a compact class."
        )
    if len(far := found.fitted[outliers(found.nearest)]):
        warnings.append(
            f"{counted(len(far), 'outlier lies', 'outliers lie')} far from all other samples "
            f"({examples(far)})."
        )

    components, closed = members(found.components.component), members(found.components.closed)
    if len(components) > 1:
        warnings.append(
            f"The neighbour graph has {len(components)} components ({groups(components)}). Each "
            "is embedded for itself and laid out beside the others: distances between components "
            "mean nothing."
        )
    if len(closed) > len(components) and not found.supervision:
        warnings.append(
            f"The neighbour graph has {len(closed)} closed components, which choose neighbours "
            f"only among themselves ({groups(closed)}). Telling them apart takes up to "
            f"{counted(len(closed) - len(components), 'coordinate')}; "
            "more neighbours would link them."
        )
    return warnings


def coordinate_warnings(
    spectrum: Spectrum, found: Neighborhoods, name: Callable[[int], str]
) -> list[str]:
    return _missing_axes(spectrum) + _wasted_vectors(spectrum.vectors, found, name)


def _missing_axes(spectrum: Spectrum) -> list[str]:
    if spectrum.projection is None or (used := spectrum.projection.any(axis=0)).all():
        return []
    return [
        f"The samples span only {counted(used.sum(), 'dimension')}, and a linear map can give no "
        f"more: the last {counted((~used).sum(), 'coordinate is', 'coordinates are')} zero."
    ]


def _wasted_vectors(vectors: Array, found: Neighborhoods, name: Callable[[int], str]) -> list[str]:
    """Return warnings about eigenvectors that add nothing, such as a spike on few samples.

    Supervised runs and small components are not judged, as their eigenvectors are local by design.
    """
    rows = np.flatnonzero(found.components.component == 0)
    if len(rows) < 20 * _SPIKE_SAMPLES or found.supervision:
        return []
    energy, warnings = vectors[rows] ** 2, []
    peaks = np.partition(energy, -_SPIKE_SAMPLES, axis=0)[-_SPIKE_SAMPLES:].sum(axis=0)
    if len(spikes := np.flatnonzero(peaks > _SPIKE_SHARE * energy.sum(axis=0))):
        culprit = name(int(found.fitted[rows[energy[:, spikes[0]].argmax()]]))
        warnings.append(
            f"{counted(len(spikes), 'coordinate is', 'coordinates are')} a spike on "
            f"{_SPIKE_SAMPLES} samples or fewer, such "
            f"as number {spikes[0] + 1} on {culprit}. Look for near-duplicates or outliers there, "
            "or use more neighbours."
        )
    closed = found.components.closed[rows]
    if len(np.unique(closed[closed >= 0])) > 1:
        return warnings  # Indicators come first, and have a warning of their own.
    # Past the intrinsic dimension every coordinate is a function of the others.
    sample = vectors[rows[:_FUNCTION_SAMPLE]]
    for column in range(1, min(round(found.dimension), SHEET_DIMENSION, vectors.shape[1])):
        near = KDTree(sample[:, :column]).query(sample[:, :column], 6)[1][:, 1:]
        values = sample[:, column]
        if np.var(values - values[near].mean(axis=1)) < _UNEXPLAINED * np.var(values):
            warnings.append(
                f"Coordinate {column + 1} is merely a function of the earlier ones, so a direction "
                "of the data is missing. Try more dimensions, or the 'ltsa' method."
            )
    return warnings


def _crowded(found: Neighborhoods) -> Array:
    """Return which rows of an unrepaired graph are too near to another for that to be chance.

    Only one evenly sampled set in a hundred would hold such a pair. A component of about the size
    of another may be a compact class, so it is judged by its own spacing.
    """
    ratio = min(0.1, (0.01 / len(found.nearest)) ** (1 / max(found.dimension, 1)))
    usual = np.full(len(found.nearest), np.median(found.nearest))
    components = members(found.components.component)
    sizes = np.array([len(rows) for rows in components])
    is_class = (sizes > FLOOR) & (count_peers(sizes, sizes) > 1)
    for rows in compress(components, is_class):
        usual[rows] = min(np.median(found.nearest[rows]), usual[rows[0]])
    near: Array = found.nearest < ratio * usual
    return near
