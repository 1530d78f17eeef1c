"""What counts as more than chance among a night's arrivals."""

import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from anlle.lle_ops.neighbors.convex_graph import ConvexGraph
from anlle.lle_ops.scores.surprises import has_dropped, own_groups, unfamiliar
from support.data import digits, gaussian

IMAGES, LABELS = digits(1500)
KNOWN, SEVENS = IMAGES[LABELS != 7], IMAGES[LABELS == 7]


def groups(known, arrivals, labels=None):
    points = np.vstack([known, arrivals])
    rows = np.arange(len(known), len(points))
    search = NearestNeighbors(n_neighbors=min(32, len(points) - 1)).fit(points)
    columns = search.kneighbors(return_distance=False)[rows]
    graph = ConvexGraph(columns, np.ones(columns.shape))
    codes = np.full(len(points), -1)
    codes[: len(known)] = -1 if labels is None else labels
    return own_groups(graph, rows, len(points), codes)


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


def test_a_burst_of_a_known_class_is_no_group_but_a_new_class_still_is():
    order = np.random.default_rng(0).permutation(len(LABELS))
    known, later = order[:300], order[300:]
    bursts = [IMAGES[later[LABELS[later] == d][at:][:25]] for d in range(10) for at in (0, 25, 50)]
    assert any(groups(IMAGES[known], burst) for burst in bursts)
    assert not any(groups(IMAGES[known], burst, LABELS[known]) for burst in bursts)
    known = known[LABELS[known] != 7]
    assert len(groups(IMAGES[known], SEVENS[:25], LABELS[known])) == 1


def test_far_arrivals_must_be_too_many_or_too_far():
    known = np.exp(0.3 * gaussian(1000, 1)[:, 0])
    usual = known[:100]
    assert not unfamiliar(np.append(usual, known.max()), known).any()
    assert unfamiliar(np.append(usual, [known.max()] * 20), known)[100:].all()
    assert np.flatnonzero(unfamiliar(np.append(usual, 3 * known.max()), known)).tolist() == [100]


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
