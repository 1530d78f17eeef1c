"""What counts as more than chance among a night's arrivals."""

import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from anlle.lle_ops.scores.surprises import has_dropped, own_groups, unfamiliar
from anlle.lle_ops.search.candidates import Candidates
from support.data import digits, gaussian

IMAGES, LABELS = digits(1500)
KNOWN, SEVENS = IMAGES[LABELS != 7], IMAGES[LABELS == 7]


def groups(known, arrivals, labels=None):
    points = np.vstack([known, arrivals])
    rows = np.arange(len(known), len(points))
    search = NearestNeighbors(n_neighbors=min(32, len(points) - 1)).fit(points)
    codes = np.full(len(points), -1)
    codes[: len(known)] = -1 if labels is None else labels
    return own_groups(Candidates(*search.kneighbors()), rows, codes)


@pytest.mark.parametrize("size", [1, 20, 150])
@pytest.mark.parametrize("others", [0, 40])
def test_a_new_class_is_one_group_unless_it_is_tiny(size, others):
    found = groups(KNOWN[:800], np.vstack([SEVENS[:size], KNOWN[800 : 800 + others]]))
    assert len(found) == (size > 1)
    for group in found:
        assert (group < size).sum() >= 0.9 * max(size, len(group))


@pytest.mark.parametrize(("known", "added"), [(3, 10), (10, 20), (800, 20), (600, 700), (50, 900)])
def test_more_of_the_same_is_no_group(known, added):
    assert groups(KNOWN[:known], KNOWN[known : known + added]) == []


def test_a_small_collection_that_grows_tenfold_brings_no_group():
    for seed in range(60):
        order = np.random.default_rng(seed).permutation(len(LABELS))
        assert groups(IMAGES[order[:30]], IMAGES[order[30:330]], LABELS[order[:30]]) == []


def test_a_burst_of_a_known_class_is_no_group_but_a_new_class_still_is():
    order = np.random.default_rng(0).permutation(len(LABELS))
    known, later = order[:300], order[300:]
    bursts = [IMAGES[later[LABELS[later] == d][at:][:25]] for d in range(10) for at in (0, 25, 50)]
    assert any(groups(IMAGES[known], burst) for burst in bursts)
    assert not any(groups(IMAGES[known], burst, LABELS[known]) for burst in bursts)
    known = known[LABELS[known] != 7]
    assert len(groups(IMAGES[known], SEVENS[:25], LABELS[known])) == 1


def test_a_new_class_is_found_where_few_samples_have_a_label():
    known, labels = KNOWN[:800], LABELS[LABELS != 7]
    few = np.where(np.arange(800) % 10, -1, labels[:800])
    (group,) = groups(known, np.vstack([SEVENS[:20], KNOWN[800:840]]), few)
    assert (group < 20).sum() >= 0.9 * len(group)


def far(distances, known):
    return unfamiliar(distances, np.full(len(distances), -1), known, np.full(len(known), -1))


def test_far_arrivals_must_be_too_many_or_too_far():
    known = np.exp(0.3 * gaussian(1000, 1)[:, 0])
    usual = known[:100]
    assert not far(np.append(usual, known.max()), known).any()
    assert far(np.append(usual, [known.max()] * 20), known)[100:].all()
    assert np.flatnonzero(far(np.append(usual, 3 * known.max()), known)).tolist() == [100]


def test_a_night_of_a_sparse_class_is_familiar_unless_it_lies_at_a_dense_one():
    codes = np.arange(1040) % 10
    spacing = np.exp(0.2 * gaussian(1040, 1)[:, 0]) * np.where(codes == 0, 2, 1)
    known, night = spacing[:640], spacing[640:][codes[640:] == 0]
    assert not unfamiliar(night, np.full(40, 0), known, codes[:640]).any()
    assert unfamiliar(night, np.full(40, 1), known, codes[:640]).sum() > 10


@pytest.mark.parametrize(
    ("before", "now", "n", "expected"),
    [
        (0.97, 0.90, 100, False),
        (0.97, 0.90, 1_000, True),
        (0.97, 0.965, 1_000_000, False),
        (0.90, 0.97, 1_000, False),
        (1.0, 1.0, 10, False),
    ],
)
def test_a_drop_in_accuracy_must_be_certain_and_matter(before, now, n, expected):
    assert has_dropped(before, n, now, n) is expected
