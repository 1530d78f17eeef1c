import numpy as np
import pytest
from PIL import ImageOps

from anlle.tasks.copies.alignment import CHECKED, COPY, UNRELATED, agreement, align, laid_over
from anlle.tasks.copies.greys import picture_of
from support.shots import edited, noisy, shot
from support.turntables import silhouettes

EDITS = {
    "cropped": lambda image: image.crop((8, 14, 50, 56)),
    "turned": lambda image: image.rotate(15, 3),
    "on its side": lambda image: image.rotate(90),
    "mirrored": ImageOps.mirror,
    "mirrored and turned": lambda image: ImageOps.mirror(image).rotate(40, 3),
    "darker": lambda image: image.point(lambda level: level // 3),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edited_picture_agrees_with_its_original_and_no_other(edit):
    copy = picture_of(edited(shot(0), edit))
    assert agreement(picture_of(shot(0)), copy) > CHECKED
    assert agreement(copy, picture_of(shot(0))) > CHECKED
    assert max(agreement(picture_of(shot(seed)), copy) for seed in range(1, 9)) < UNRELATED


def test_the_motion_lays_the_copy_over_the_original():
    one, other = picture_of(shot(0)), picture_of(np.rot90(shot(0))[::-1])
    moved = laid_over(other.grey, align(one, other).motion)
    assert np.abs(moved.astype(int) - one.grey)[4:-4, 4:-4].mean() < 5


def test_blank_pictures_get_no_verdict():
    blank = np.full((64, 64), 90, np.uint8)
    assert np.isnan(agreement(picture_of(noisy(blank, 0, 1)), picture_of(noisy(blank, 1, 1))))
    assert np.isnan(agreement(picture_of(blank[:1, :1]), picture_of(np.zeros((20, 20)))))
    assert np.isnan(agreement(picture_of(blank), picture_of(shot(0))))


def test_a_noisy_copy_of_a_plain_shape_is_not_ruled_out():
    for shape in silhouettes()[::50].reshape(-1, 24, 24):
        assert not agreement(picture_of(shape), picture_of(noisy(shape, 0))) < COPY
