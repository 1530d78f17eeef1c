"""What a figure shows, apart from its frames and text, which an empty figure has too."""

import numpy as np
from matplotlib.collections import PathCollection


def n_marks(axes):
    """The points, bars and pictures that are drawn in a panel."""
    lines = [line.get_xydata() for line in axes.lines]
    boxes = [patch.get_path().get_extents(patch.get_patch_transform()) for patch in axes.patches]
    return (
        sum(np.isfinite(points).all(axis=1).sum() for points in (*lines, dots(axes)))
        + sum(box.width * box.height > 0 for box in boxes)
        + sum(np.ptp(image.get_array()) > 0 for image in axes.images)
    )


def dots(axes):
    """(n, 2): the points of a panel's scatter plots."""
    plots = [each.get_offsets() for each in axes.collections if isinstance(each, PathCollection)]
    return np.concatenate([np.empty((0, 2)), *plots])


def assert_draws_data(figure):
    """Something is drawn, and no panel that has a frame is empty. A colour bar is no panel."""
    panels = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
    assert sum(map(n_marks, panels)) > 0
    assert [axes for axes in panels if axes.axison and not n_marks(axes)] == []
