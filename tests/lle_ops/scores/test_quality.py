"""The measures of an embedding that need no labels."""

import numpy as np
import pytest
from sklearn.manifold import trustworthiness

from anlle import ANLLE
from anlle.lle_ops.blocks.runner import Budget
from anlle.lle_ops.scores.quality import NeighborRanks
from support import data

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_quality_agrees_with_scikit_learn():
    points = data.gaussian(200, 6)
    found = NeighborRanks.of(points, Budget()).measure(flat := points[:, :2])
    assert found == pytest.approx(
        {
            "trustworthiness": trustworthiness(points, flat, n_neighbors=12),
            "continuity": trustworthiness(flat, points, n_neighbors=12),
            "neighbor_recall": data.neighbors_kept(points, flat, 12),
        }
    )
    model = ANLLE(method="ltsa").fit(data.swiss_roll()[0])
    assert model.quality()["trustworthiness"] > 0.99
    assert model.intrinsic_dimension_ == pytest.approx(2, abs=0.3)


def test_a_wasted_coordinate_is_warned_of(recwarn):
    strip = np.random.default_rng(0).random((600, 2)) * [12, 1]
    with pytest.warns(UserWarning, match="Coordinate 2 is merely a function"):
        ANLLE(method="laplacian").fit(strip)
    clique = data.with_near_duplicates(data.with_outlier(data.digits(300)[0], 2), count=2, row=300)
    with pytest.warns(UserWarning, match="spike on 5 samples"):
        ANLLE(5, neighbors="knn", n_neighbors=12).fit(clique)
    recwarn.clear()
    ANLLE(method="ltsa").fit(strip)
    assert not recwarn.list
