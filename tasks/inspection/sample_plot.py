"""One sample beside its neighbours and its reconstruction."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator

from anlle.lle_ops.blocks.rows import Array, Rows, slices
from anlle.tasks.display.figures import blank, caption, draw_pictures
from anlle.tasks.inspection.explain import Explanation, Neighborhood
from anlle.tasks.results.map_plot import plane_of
from anlle.tasks.results.names import REMOVED
from anlle.tasks.stages.copies import CopiesView, stored_pictures
from anlle.tasks.stages.features import FeaturesView
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.pictures import Pictures

_GRID = (2, 6)
_BATCH_VALUES = 1 << 22


def sample_figure(sample: Explanation) -> Figure:
    run = sample.run
    copy = _best_copy(sample)
    heights = (5, 4) if copy is None else (5, 4, 3)
    figure = blank((11, sum(heights) / 1.2))
    label = run.labels[sample.index]
    title = caption(run.ids[sample.index], 60) + (f", labelled {caption(label)}" if label else "")
    figure.suptitle(title, parse_math=False)
    grid = figure.add_gridspec(len(heights), 1, height_ratios=heights)
    top, bottom = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    if pictures := Pictures.of_samples(IngestView.of(run)):
        _draw_images(top, sample, pictures)
    else:
        _draw_vectors(top.subplots(), sample)
    has_plane = run.has("map") or run.has("embedding")
    panels = bottom.subplots(1, 1 + has_plane, squeeze=False)[0]
    _draw_distances(panels[0], sample.neighborhood)
    if has_plane:
        _draw_position(panels[1], sample)
    if copy is not None:
        _draw_aligned(figure.add_subfigure(grid[2]), sample, copy)
    return figure


def _best_copy(sample: Explanation) -> int | None:
    """The row in its set of copies whose picture agrees best with the sample's, if there is one."""
    if not sample.run.key(CopiesView.stage):
        return None
    copies = CopiesView.of(sample.run)
    if copies.pairs is None or copies.agreement is None:
        return None
    pairs, agreement = copies.pairs[:], copies.agreement[:]
    sets = copies.first_copy[:][pairs]
    is_own = (pairs == sample.row).any(axis=1) & (sets[:, 0] == sets[:, 1]) & (agreement > 0)
    if not is_own.any():
        return None
    return int(pairs[is_own][agreement[is_own].argmax()].sum() - sample.row)


def _draw_aligned(panel: SubFigure, sample: Explanation, copy: int) -> None:
    """Draw the two grey pictures that were compared, and the copy laid over the sample."""
    from anlle.tasks.copies.alignment import align, laid_over

    hashes = sample.run.hashes[[sample.row, copy]]
    stored = stored_pictures(IngestView.of(sample.run), hashes)
    assert stored is not None
    own, other = stored[np.arange(2)]
    alignment = align(own, other)
    moved = laid_over(other.grey, alignment.motion)
    pictures = np.array([own.grey, other.grey, moved, own.grey // 2 + moved // 2])
    titles = ["the sample", "its copy", "its copy, aligned", "the two, blended"]
    draw_pictures(panel.subplots(1, len(titles)), pictures, titles)
    name = caption(sample.names.ids(hashes)[1], 60)
    title = f"It agrees with {name} by {alignment.agreement:.2f}, where 1 is best"
    panel.suptitle(title, size="medium", parse_math=False)


def _draw_images(panel: SubFigure, sample: Explanation, pictures: Pictures) -> None:
    run, near = sample.run, sample.neighborhood
    hashes = sample.graph.hashes[near.chosen]
    cells = panel.subplots(_GRID[0], _GRID[1] + 1)
    # A model's features cannot be drawn, so there the weights are applied to the pixels.
    in_pixels = FeaturesView.of(run).family == IngestView.of(run).family
    blend = _blend(pictures.values_of(hashes), near.weights)
    own = np.concatenate([pictures.of(sample.hashes), pictures.shown(blend)])
    titles = ["the sample", "its reconstruction" if in_pixels else "its neighbours, blended"]
    draw_pictures(cells[:, 0], own, titles)
    for axes in cells[:, 0]:
        axes.title.set_fontweight("bold")

    shown = hashes[: cells[:, 1:].size]
    names = zip(sample.names.ids(shown), sample.names.labels(shown), near.weights, strict=False)
    titles = [
        f"{caption(id_ or REMOVED)}\n{caption(label, 10)}{', ' if label else ''}w = {weight:z.2f}"
        for id_, label, weight in names
    ]
    draw_pictures(cells[:, 1:].ravel(), pictures.of(shown), titles)
    panel.suptitle(f"The nearest {len(shown)} of its {len(hashes):,} neighbours", size="medium")


def _draw_vectors(axes: Axes, sample: Explanation) -> None:
    near, points = sample.neighborhood, sample.graph.points
    hashes = sample.graph.hashes[near.chosen]
    lines = axes.plot(points[near.chosen[: np.prod(_GRID)]].T, color="0.8", linewidth=1)
    lines[0].set_label(f"the nearest {len(lines)} of its {len(near.chosen):,} neighbours")
    axes.plot(sample.vector, ".-", label="the sample")
    blend = _blend(sample.graph.points_of(hashes), near.weights)
    axes.plot(blend, "--", label="its reconstruction")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="feature", ylabel="value")
    axes.legend(loc="upper right")


def _draw_distances(axes: Axes, near: Neighborhood) -> None:
    rows = np.concatenate([near.chosen, near.passed_over[: max(len(near.chosen), 10)]])
    ranks, count = np.argsort(np.argsort(near.distances[rows], kind="stable")) + 1, len(near.chosen)
    axes.plot(ranks[:count], near.distances[rows[:count]], "o", ms=4, label="neighbours")
    axes.plot(ranks[count:], near.distances[rows[count:]], "o", ms=4, c="0.7", label="passed over")
    if near.threshold is not None:
        axes.axhline(near.threshold, color="C3", linestyle="--", label="threshold")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="rank", ylabel="distance")
    axes.legend(loc="lower right")


def _draw_position(axes: Axes, sample: Explanation) -> None:
    of_inputs, axis = plane_of(sample.run)
    points = of_inputs[np.unique(sample.run.rows, return_index=True)[1]]
    near = points[sample.neighbor_rows()]
    axes.scatter(points[:, 0], points[:, 1], 5, "0.8", linewidths=0, rasterized=True)
    axes.scatter(near[:, 0], near[:, 1], 16, "C0", linewidths=0)
    axes.plot(*points[sample.row], "*", color="C3", markersize=13)
    axes.set(xlabel=f"{axis} 1", ylabel=f"{axis} 2")
    axes.set_title("The sample and its neighbours among the rest", size="medium")


def _blend(rows: Rows, weights: Array) -> Array:
    batches = slices(len(weights), _BATCH_VALUES // rows.shape[1])
    return np.asarray(sum(weights[batch] @ rows[batch] for batch in batches))
