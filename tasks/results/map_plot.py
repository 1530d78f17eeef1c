"""The map, coloured by a column of the table of inputs."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.path import Path

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import unknown
from anlle.lle_ops.scores.classes import class_codes
from anlle.tasks.display.figures import blank, caption
from anlle.tasks.display.palette import BLANK, SHAPES, Shape, colour_of, shape_of
from anlle.tasks.results.columns import columns
from anlle.tasks.results.label_slots import label_slots
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.results.table import Table
from anlle.tasks.stages.align import AlignView
from anlle.tasks.stages.map import MapView
from anlle.tasks.stages.project import PLANE

_LEGEND_CLASSES = 20


def map_figure(run: StoredRun) -> Figure:
    figure = blank((7, 5.5))
    axes = figure.subplots()
    draw_samples(axes, run, *plane_of(run))
    axes.set_title(f"{caption(run.record.name, 50)}: {len(run.ids):,} samples", parse_math=False)
    return figure


def plane_of(run: StoredRun) -> tuple[Array, str]:
    """Each input's place on the map, or else in the 2-D embedding, and what an axis is called."""
    if run.key(AlignView.stage) and not run.key(MapView.stage):
        return run.embedding(PLANE), "dimension"
    return MapView.of(run).coordinates[run.rows], "map"


def draw_samples(
    axes: Axes, run: StoredRun, points: Array, axis: str, color: str | None = None
) -> None:
    """Draw `points`, which have a row for each of the run's ids. `axis` is what a column is called.

    Without a `color`, they are coloured by label or, if there is none, by reconstruction error.
    """
    if color is None:
        is_unlabelled = (run.labels == "").all() and run.has("embedding")
        color = "error" if is_unlabelled else "label"
    declared = {**columns(), **(table := Table(run)).user_columns}
    drawable = {name: each for name, each in declared.items() if each.type != "matrix"}
    if color not in drawable:
        raise unknown("column", color, drawable)
    column, values = drawable[color], table[color]
    # In hash order, so that no class is drawn over all the others.
    order = np.argsort(run.rows)
    x, y = points[order].T
    size = float(np.clip(12_000 / len(points), 1, 24))
    axes.set(xlabel=f"{axis} 1", ylabel=f"{axis} 2")
    axes.set_aspect("equal", adjustable="datalim")
    if column.type not in ("text", "flag"):
        shades = np.where(column.is_blank(values), np.nan, values)[order]
        scale = colormaps["viridis"].with_extremes(bad=BLANK)
        dots = axes.scatter(
            x, y, size, shades, cmap=scale, plotnonfinite=True, linewidths=0, rasterized=True
        )
        axes.figure.colorbar(dots, ax=axes).set_label(caption(column.title, 50), parse_math=False)
        return
    classes, codes = class_codes(
        np.where(values, column.title, "") if column.type == "flag" else values
    )
    slots = list(range(len(classes)))
    if column.colouring == "label":
        slots = list(map(label_slots(run).__getitem__, classes.tolist()))
    # The last entry is for the code -1, of samples without a label.
    colours = np.array([*map(colour_of, slots), BLANK])
    shapes = np.array([*(SHAPES.index(shape_of(slot)) for slot in slots), 0])
    for shape in np.unique(shapes):
        own = shapes[codes[order]] == shape
        fill, marker = colours[codes[order][own]].tolist(), _marker(SHAPES[shape])
        axes.scatter(x[own], y[own], size, fill, marker=marker, linewidths=0, rasterized=True)
    if 0 < len(classes) <= _LEGEND_CLASSES:
        keys = [
            axes.scatter([], [], 30, colour_of(slot), marker=_marker(shape_of(slot)))
            for slot in slots
        ]
        legend = axes.legend(
            keys, ["label"] * len(keys), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
        )
        # Set afterwards: a legend may drop a label that starts with an underscore.
        for text, label in zip(legend.get_texts(), classes.tolist(), strict=True):
            text.set(text=caption(label), parse_math=False, fontsize="small")


def _marker(shape: Shape) -> Path:
    return Path([*shape, shape[0]], closed=True)
