import numpy as np
import pytest
from numpy.testing import assert_allclose

from anlle.lle_ops.blocks.rows import gather_spans
from anlle.lle_ops.blocks.runner import Budget, ThreadRunner
from anlle.lle_ops.search import ivf
from support import data, reference


@pytest.mark.slow
@pytest.mark.parametrize("memory", [10**8, 10**4], ids=["roomy", "cramped"])
@pytest.mark.parametrize("probes", [1, 3])
def test_a_shortlist_holds_the_nearest_points_of_the_probed_cells(probes, memory, monkeypatch):
    monkeypatch.setattr(ivf, "_MEMBERS_AT_ONCE", 20)
    points, rows = data.gaussian(700, 12), np.arange(0, 700, 2)
    index = ivf.Index.build(points, 12, ThreadRunner(Budget(workers=2, block_rows=150)))
    listed = index.shortlist(points, rows, probes, 40, memory)

    is_probed = (index.nearest_cells(points, rows, probes)[:, :, None] == index.cells()).any(axis=1)
    distances = np.where(is_probed, reference.distances(points[rows], points), np.inf)
    found = np.where(listed < 0, np.inf, np.take_along_axis(distances, listed, axis=1))
    assert_allclose(found, np.sort(distances, axis=1)[:, :40], atol=0.01)  # Codes are half floats.
    assert (listed < 0).any() == (probes == 1)


def test_cells_have_their_centres_at_the_means_of_their_points():
    points = (data.gaussian(200, 5) + 30 * (np.arange(200) % 2)[:, None]).astype(np.float32)
    centres = ivf._k_means(points, 2, np.random.default_rng(0))
    means = [points[0::2].mean(axis=0), points[1::2].mean(axis=0)]
    assert_allclose(centres[np.argsort(centres[:, 0])], means, atol=1e-4)


def test_more_cells_than_distinct_points_leave_no_centre_undefined():
    points = np.tile(np.eye(3, dtype=np.float32), (40, 1))
    centres = ivf._k_means(points, 12, np.random.default_rng(0))
    assert_allclose(np.unique(centres, axis=0), np.eye(3)[::-1])


def test_lists_that_share_their_points_are_gathered_at_once():
    points, memory = data.OnDisk(data.gaussian(1000, 10)), 2 * 100 * 80
    apart = np.arange(1000).reshape(250, 4)
    assert list(gather_spans(points, apart % 100, memory)) == [slice(0, 250)]
    assert max(apart[span].size for span in gather_spans(points, apart, memory)) <= 100
