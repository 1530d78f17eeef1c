"""The map, and what all figures share. Without pyplot, they need no display and no global state."""

import warnings
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import IO

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from anlle.lle_ops.rows import Array
from anlle.store.files import replacing
from anlle.tasks.layout import MAP_DIMENSION, class_codes
from anlle.tasks.run import Run
from anlle.tasks.summary import printable

_LEGEND_CLASSES = 20
_UNLABELLED = (0.75, 0.75, 0.75, 1.0)


def map_png(run: Run) -> bytes:
    """The 2-D map, coloured by label or, without labels, by reconstruction error."""
    _write(map_figure(run), file := BytesIO(), "png")
    return file.getvalue()


def map_figure(run: Run) -> Figure:
    figure = Figure(figsize=(7, 5.5), layout="constrained")
    axes = figure.subplots()
    draw_map(axes, run, run.embedding(MAP_DIMENSION))
    axes.set_title(f"{caption(run.record.name, 50)}: {len(run.ids):,} samples", parse_math=False)
    return figure


def draw_map(axes: Axes, run: Run, points: Array) -> None:
    """`points` has a row for each of the run's ids."""
    classes, codes = class_codes(run.labels)
    # In hash order, so that no class is drawn over all the others.
    order = np.argsort(run.rows)
    x, y = points[order].T
    size = float(np.clip(12_000 / len(points), 1, 24))
    axes.set(xlabel="dimension 1", ylabel="dimension 2")
    axes.set_aspect("equal", adjustable="datalim")
    if not len(classes):
        error = run.stage("project")["error"][run.rows[order]]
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


def draw_pictures(cells: Iterable[Axes], pictures: Array, titles: Iterable[str]) -> None:
    """Cells that are left over stay blank."""
    cells = list(cells)
    for axes in cells:
        axes.set_axis_off()
    for axes, picture, title in zip(cells, pictures, titles, strict=False):
        axes.imshow(picture, cmap="gray", vmin=0, vmax=255, interpolation="nearest")
        axes.set_title(title, fontsize="small", parse_math=False)


def caption(text: object, width: int = 20) -> str:
    """Users' text on one short line, with its end kept. Draw it with `parse_math=False`."""
    line = printable(text).replace("\n", " ")
    return line if len(line) <= width else f"…{line[1 - width :]}"


def save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        _write(figure, draft, path.suffix[1:].lower())


def _write(figure: Figure, file: Path | IO[bytes], kind: str) -> None:
    with warnings.catch_warnings():
        # A letter that the font lacks is drawn as a box, which says as much.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(file, format=kind, dpi=110)
