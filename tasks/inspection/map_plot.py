"""The map, coloured by label or, without labels, by reconstruction error."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.scores.classes import class_codes
from anlle.tasks.display.figures import blank, caption
from anlle.tasks.results.run import Run
from anlle.tasks.stages.map import MapView
from anlle.tasks.stages.project import PLANE, ProjectView

_LEGEND_CLASSES = 20
_UNLABELLED = (0.75, 0.75, 0.75, 1.0)


def map_figure(run: Run) -> Figure:
    figure = blank((7, 5.5))
    axes = figure.subplots()
    if run.record.state == "finished" or run.key(MapView.stage):
        draw_samples(axes, run, run.map(), "map")
    else:
        draw_samples(axes, run, run.embedding(PLANE), "dimension")
    axes.set_title(f"{caption(run.record.name, 50)}: {len(run.ids):,} samples", parse_math=False)
    return figure


def draw_samples(axes: Axes, run: Run, points: Array, axis: str) -> None:
    """`points` has a row for each of the run's ids, and `axis` is what a column is called."""
    classes, codes = class_codes(run.labels)
    # In hash order, so that no class is drawn over all the others.
    order = np.argsort(run.rows)
    x, y = points[order].T
    size = float(np.clip(12_000 / len(points), 1, 24))
    axes.set(xlabel=f"{axis} 1", ylabel=f"{axis} 2")
    axes.set_aspect("equal", adjustable="datalim")
    if not len(classes):
        error = ProjectView.of(run).error[run.rows[order]]
        dots = axes.scatter(x, y, size, error, linewidths=0, rasterized=True)
        axes.figure.colorbar(dots, ax=axes, label="reconstruction error")
        return
    palette = colormaps["tab10" if len(classes) <= 10 else "tab20"]
    colours = np.vstack([palette(np.arange(len(classes)) % palette.N), _UNLABELLED])
    axes.scatter(x, y, size, colours[codes[order]], linewidths=0, rasterized=True)
    if len(classes) <= _LEGEND_CLASSES:
        keys = [axes.scatter([], [], 30, color=colour) for colour in colours[:-1]]
        legend = axes.legend(
            keys, ["label"] * len(keys), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
        )
        # Set afterwards: a legend may drop a label that starts with an underscore.
        for text, label in zip(legend.get_texts(), classes.tolist(), strict=True):
            text.set(text=caption(label), parse_math=False, fontsize="small")
