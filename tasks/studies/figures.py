"""What the studies' figures share. They never touch pyplot, and so need no display."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure


def panels(
    n_rows: int, n_columns: int, inches: tuple[float, float], **options: Any
) -> tuple[Figure, list[list[Axes]]]:
    figure = Figure(figsize=inches, dpi=130, layout="constrained")
    grid = figure.subplots(n_rows, n_columns, squeeze=False, **options)
    for axes in grid.flat:
        axes.grid(color="0.9")
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid.tolist()


def legend_beside(axes: Axes) -> None:
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
