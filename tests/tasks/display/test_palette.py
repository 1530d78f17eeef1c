"""The marks of the maps stay apart, also for a colour-blind reader."""

import numpy as np
import pytest
from matplotlib.colors import to_rgba_array
from scipy.spatial.distance import pdist

from anlle.tasks.display.palette import BLANK, COLOURS, RAMP, colour_of, shape_of

# On linear RGB, as Machado, Oliveira and Fernandes (2009) model each at full severity.
VISIONS = {
    "normal": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def in_cielab(colours, vision):
    rgb = to_rgba_array(colours)[:, :3]
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    xyz = (linear @ np.transpose(VISIONS[vision])).clip(0, 1) @ TO_XYZ.T / TO_XYZ.sum(axis=1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116).T
    return np.column_stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("vision", VISIONS)
def test_colours_stay_apart_and_the_ramp_darkens(vision):
    # About 2 is the least difference that can be seen at all.
    assert pdist(in_cielab([*COLOURS, BLANK, "white"], vision)).min() > 20
    assert (np.diff(in_cielab(RAMP, vision)[:, 0]) < 0).all()


def test_sixty_labels_have_marks_of_their_own():
    assert len({(colour_of(slot), shape_of(slot)) for slot in range(60)}) == 60
