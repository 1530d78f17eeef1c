"""Each test places its pictures in a space of features, as a model would."""

import pickle

import numpy as np
import pytest

from anlle.lle_ops.blocks.runner import Budget, ThreadRunner
from anlle.lle_ops.neighbors.search_plan import search
from anlle.lle_ops.scores.duplicates import first_copies
from anlle.tasks.copies import picture
from anlle.tasks.copies.greys import StoredPictures
from anlle.tasks.copies.grouping import groups_of_copies
from anlle.tasks.copies.verdicts import Verdicts
from support.shots import edited, noisy, shot

N_OTHERS = 40
RANDOM = np.random.default_rng(0)
OTHERS, STEPS = RANDOM.normal(size=(N_OTHERS, 64)), RANDOM.normal(size=(400, 64))


def verdicts_on(images, runner=None):
    stored = StoredPictures(np.reshape(images, (len(images), -1)), images[0].shape)
    return Verdicts(stored, runner or ThreadRunner())


def grouped(images, points, has_model=True):
    """The sets among these and some unrelated pictures, and the checked rows."""
    images = [*images, *(shot(1000 + seed) for seed in range(N_OTHERS))]
    points = np.vstack([points, OTHERS])
    candidates = search(points, 32, ThreadRunner(), approximate=False)
    by_distance = first_copies(points, candidates)
    groups = groups_of_copies(
        by_distance, points, candidates, verdicts_on(images), has_model=has_model
    )
    sets = [np.flatnonzero(groups.numbers == each).tolist() for each in np.unique(groups.numbers)]
    return [rows for rows in sets if len(rows) > 1], np.flatnonzero(groups.is_checked).tolist()


def test_copies_without_a_gap_in_the_features_are_found_only_with_a_model():
    images = [shot(0), shot(0)[::-1], np.rot90(shot(0)), shot(0).T, shot(1)]
    points = STEPS[-1] + 0.7 * STEPS[:5]
    assert grouped(images, points) == ([[0, 1, 2, 3]], [0, 1, 2, 3])
    assert grouped(images, points, has_model=False) == ([], [])


@pytest.mark.parametrize("has_model", [True, False])
def test_the_pictures_overrule_near_features(has_model):
    images, points = [shot(0), noisy(shot(0), 0), shot(1), shot(2)], STEPS[[-1, -1, -2, -2]]
    assert grouped(images, points + 0.01 * STEPS[:4], has_model) == ([[0, 1]], [0, 1])


def test_blank_placeholders_are_one_unchecked_set():
    images = [noisy(np.full((64, 64), 200), seed, 1) for seed in range(10)]
    assert grouped(images, STEPS[-1] + 0.01 * STEPS[:10]) == ([list(range(10))], [])


def test_drifting_frames_do_not_chain_into_a_set():
    scene = shot(0, (64, 200))
    frames = [scene[:, start : start + 64] for start in range(0, 120, 4)]
    assert grouped(frames, STEPS[-1] + 0.2 * STEPS[:30].cumsum(axis=0)) == ([], [])


@pytest.mark.parametrize("shared", [0.63, 0.72])
def test_among_shots_of_one_scene_only_a_real_copy_is_one(shared):
    images = [
        (shared * shot(0) + (1 - shared) * shot(seed)).astype(np.uint8) for seed in range(1, 13)
    ]
    points = STEPS[-1] + 0.7 * STEPS[:12]
    copy = points[0] + 0.6 * STEPS[12]
    assert grouped([*images, images[0][::-1]], [*points, copy]) == ([[0, 12]], [0, 12])


def test_many_turned_copies_of_one_picture_are_one_set():
    images = [edited(shot(0), lambda image, by=by: image.rotate(by, 3)) for by in range(0, 360, 30)]
    assert grouped(images, STEPS[-1] + 0.7 * STEPS[:12])[0] == [list(range(12))]


def test_the_comparisons_grow_in_proportion_to_the_copies_of_a_placeholder():
    images = [noisy(shot(0), seed) for seed in range(300)]
    points = np.vstack([0.001 * STEPS[:300], RANDOM.normal(size=(150, 64))])
    verdicts = verdicts_on(images + [shot(seed) for seed in range(1, 151)])
    candidates = search(points, 32, ThreadRunner(), approximate=False)
    by_distance = first_copies(points, candidates)
    groups = groups_of_copies(by_distance, points, candidates, verdicts, has_model=True)
    assert np.bincount(groups.numbers).max() == 300
    assert len(verdicts.asked) < 5 * len(points)


def test_each_picture_is_searched_once_and_verdicts_do_not_depend_on_the_jobs(monkeypatch):
    images = [shot(seed // 2)[:: 1 if seed % 2 else -1] for seed in range(8)]
    pairs, searched, find = np.transpose(np.triu_indices(8, 1)), [], picture._keypoints_of
    monkeypatch.setattr(picture, "_keypoints_of", lambda grey: searched.append(1) or find(grey))
    found = verdicts_on(images, ThreadRunner(Budget(workers=1, block_rows=3))).of(pairs)
    assert len(searched) == len(images)

    class Elsewhere(ThreadRunner):
        def run(self, jobs):
            return super().run([pickle.loads(pickle.dumps(job)) for job in jobs])

    again = verdicts_on(images, Elsewhere(Budget(memory=2_000_000, workers=2)))
    np.testing.assert_array_equal(again.of(pairs[::-1, ::-1])[::-1], found)
