"""What all figures share. Without pyplot, they need no display and no global state."""

import warnings
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from anlle.lle_ops.blocks.rows import Array
from anlle.store.files import replacing
from anlle.tasks.display.text import printable, shortened


def blank(inches: tuple[float, float]) -> Figure:
    return Figure(figsize=inches, dpi=120, layout="constrained")


def panels(
    n_rows: int, n_columns: int, inches: tuple[float, float], **options: Any
) -> tuple[Figure, list[list[Axes]]]:
    figure = blank(inches)
    grid = figure.subplots(n_rows, n_columns, squeeze=False, **options)
    for axes in grid.flat:
        axes.grid(color="0.9")
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid.tolist()


def legend_beside(axes: Axes) -> None:
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)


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
    return shortened(printable(text).replace("\n", " "), width)


def rendered(figure: Figure, kind: str = "png") -> bytes:
    with warnings.catch_warnings():
        # A letter that the font lacks is drawn as a box, which says as much.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(file := BytesIO(), format=kind)
    return file.getvalue()


def save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_bytes(rendered(figure, path.suffix[1:].lower()))
