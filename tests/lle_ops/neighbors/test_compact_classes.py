import re
import warnings

import numpy as np
import pytest

from anlle import ANLLE
from support import data
from support.turntables import loops, silhouettes


def crowding_warnings(points, **settings):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ANLLE(**settings).fit(points)
    messages = [str(each.message) for each in caught]
    return [text for text in messages if re.search(r"\d .*crowded", text)]


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (loops, {}),
        (loops, {"noise": 0.15}),
        (loops, {"objects": 30, "views": 18, "symmetric": 6}),
        (loops, {"objects": 10, "views": 24, "symmetric": 5, "size": 0.01}),
        (silhouettes, {}),
        (silhouettes, {"objects": 20, "views": 36, "symmetric": 4, "size": 0.005}),
    ],
)
def test_views_of_nearly_symmetric_objects_are_fitted_whole(make, settings):
    assert crowding_warnings(make(**settings)) == []


@pytest.mark.parametrize("rule", ["knn", "paper"])
@pytest.mark.parametrize("make", [loops, silhouettes])
def test_published_rules_do_not_call_such_views_crowded(make, rule):
    assert crowding_warnings(make(objects=8), neighbors=rule) == []


@pytest.mark.parametrize("views", [24, 72])
@pytest.mark.parametrize("row", [0, -1], ids=["of a symmetric object", "of an ordinary one"])
def test_as_many_copies_of_one_view_as_an_object_has_views_are_set_aside(views, row):
    points = data.with_near_duplicates(loops(views=views), views, row=row)
    (warning,) = crowding_warnings(points)
    assert f"without {views} crowded" in warning


@pytest.mark.parametrize("make", [data.digits, data.swiss_roll, data.helix])
def test_frames_of_a_still_clip_are_set_aside_although_they_drift_along_a_curve(make):
    points = make(500)[0]
    drift = np.linspace(0, 0.01 * data.spacing(points), 41)[1:, None]
    (warning,) = crowding_warnings(np.vstack([points, points[0] + drift]))
    assert "without 40 crowded" in warning


def test_many_drifting_clips_are_each_fitted_once():
    drift = 1e-4 * np.arange(12)[:, None] * data.gaussian(100, 5, seed=1)[:, None]
    (warning,) = crowding_warnings((data.gaussian(100, 5)[:, None] + drift).reshape(-1, 5))
    assert "without 1,100 crowded" in warning
