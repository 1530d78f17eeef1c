"""The map's gradient against the sum over all pairs, and the map by what a user sees."""

from itertools import count, pairwise

import numpy as np
import pytest
from scipy.spatial import KDTree

from anlle.lle_ops.blocks.runner import ThreadRunner
from anlle.lle_ops.embedding.alignment import movement
from anlle.lle_ops.map import descent, levels
from anlle.lle_ops.map.layout import affinities, continued_map, fresh_map
from anlle.lle_ops.neighbors.convex import convex_graph, convex_graph_for
from anlle.lle_ops.search.candidates import find
from support.data import digits, gaussian

POINTS, LABELS = digits(900)


def graph_of(points):
    return convex_graph(
        points, find(points, min(32, len(points) - 1), ThreadRunner()), ThreadRunner()
    )


def fresh(points, workers=1):
    return fresh_map(points, graph_of(points), descent.Descent(workers))


def continued(earlier, then, now):
    """`then` and `now` are ascending rows of the digits."""
    before = np.where(np.isin(now, then), np.searchsorted(then, now), -1)
    later = continued_map(POINTS[now], graph_of(POINTS[now]), earlier, before, descent.Descent())
    kept = before >= 0
    return later, np.median(movement(earlier.coordinates[before[kept]], later.coordinates[kept]))


def agreement(coordinates, labels, k=1):
    return labels[KDTree(coordinates).query(coordinates, k + 1)[1][:, 1:]] == labels[:, None]


@pytest.mark.parametrize("n", [3, 33, 900])
@pytest.mark.parametrize("spread", [1e-4, 1, 30])
def test_the_gradient_is_that_of_all_pairs(n, spread):
    p, y = affinities(graph_of(POINTS[:n])), (spread * gaussian(n, 2)).astype(np.float32)
    offsets = y[:, None].astype(float) - y
    q = 1 / (1 + np.square(offsets).sum(axis=2)) - np.eye(n)
    pull = np.einsum("ij,ijk->ik", p.toarray() * q, offsets)
    push = np.einsum("ij,ijk->ik", q**2, offsets) / q.sum()
    error = descent.Gradient(p, 2, map)(y, 3) - (3 * pull - push)
    assert np.linalg.norm(error) < 0.03 * np.linalg.norm(push)


def test_classes_come_apart_whatever_the_number_of_threads(monkeypatch):
    monkeypatch.setattr(descent, "_POINTS_PER_THREAD", 100)
    alone = fresh(POINTS).coordinates
    assert agreement(alone, LABELS).mean() > 0.97
    np.testing.assert_array_equal(fresh(POINTS, workers=3).coordinates, alone)


@pytest.mark.parametrize(("then", "now"), [(891, 900), (900, 891)])
def test_one_percent_more_or_fewer_hardly_moves_it(then, now):
    assert continued(fresh(POINTS[:then]), np.arange(then), np.arange(now))[1] < 0.02


def test_doubling_in_ten_steps_is_nearly_as_good_as_a_fresh_map():
    sizes = np.geomspace(450, 900, 11).round().astype(int)
    grown = fresh(POINTS[:450])
    for then, now in pairwise(sizes):
        grown, _ = continued(grown, np.arange(then), np.arange(now))
    ours, afresh = (agreement(each.coordinates, LABELS).mean() for each in (grown, fresh(POINTS)))
    assert ours > afresh - 0.015


@pytest.mark.parametrize(("label", "count"), [(8, 90), (3, 90), (2, 20), (0, 20)])
def test_a_new_class_gets_a_region_and_the_rest_holds_still(label, count):
    then = np.flatnonzero(label != LABELS)
    now = np.union1d(then, np.flatnonzero(label == LABELS)[:count])
    later, moved = continued(fresh(POINTS[then]), then, now)
    assert agreement(later.coordinates, LABELS[now], 10)[LABELS[now] == label].mean() > 0.8
    assert moved < 0.08


def test_a_collection_that_is_mostly_new_keeps_only_the_pose():
    later, moved = continued(fresh(POINTS[:300]), np.arange(300), np.arange(900))
    assert agreement(later.coordinates, LABELS).mean() > 0.97
    assert moved < 0.8


def test_new_samples_land_among_their_class():
    known = fresh(POINTS[:700])
    placed = known.place(convex_graph_for(POINTS[700:], POINTS[:700], ThreadRunner())[0])
    assert (LABELS[KDTree(known.coordinates).query(placed)[1]] == LABELS[700:]).mean() > 0.95


@pytest.mark.parametrize(
    "points", [POINTS[:3], np.arange(40.0)[:, None], np.eye(40)], ids=["three", "line", "all tied"]
)
def test_degenerate_data_gets_distinct_finite_places(points):
    coordinates = fresh(points).coordinates
    assert np.isfinite(coordinates).all()
    assert len(np.unique(coordinates, axis=0)) == len(points)


def test_steps_that_share_their_repulsion_keep_the_classes_as_well(monkeypatch):
    exact = fresh(POINTS).coordinates
    monkeypatch.setattr(descent, "_MANY_POINTS", 0)
    rough = fresh(POINTS).coordinates
    assert not np.array_equal(rough, exact)
    assert agreement(rough, LABELS, 5).mean() > agreement(exact, LABELS, 5).mean() - 0.01


@pytest.fixture
def in_levels(monkeypatch):
    monkeypatch.setattr(levels, "COARSE_ROWS", 300)
    monkeypatch.setattr(descent, "_MANY_POINTS", 400)
    monkeypatch.setattr(descent, "_POINTS_PER_THREAD", 100)


def test_a_map_in_levels_keeps_the_classes_on_any_number_of_threads(in_levels):
    assert len(levels.coarsened(affinities(graph_of(POINTS)))[0]) == 2
    alone = fresh(POINTS).coordinates
    assert agreement(alone, LABELS).mean() > 0.97
    np.testing.assert_array_equal(fresh(POINTS, workers=3).coordinates, alone)


def islands(count, size):
    return (1e3 * gaussian(count, 20)).repeat(size, axis=0) + gaussian(count * size, 20)


def hubs(count, size):
    """Each hub is the nearest of all its spokes."""
    return (1e3 * gaussian(count, size)).repeat(size, axis=0) + np.tile(
        np.diag(np.arange(size) > 0), (count, 1)
    )


def copies(count, size):
    return gaussian(count, 20).repeat(size, axis=0) + 1e-9 * gaussian(count * size, 20)


@pytest.mark.parametrize(
    ("make", "count", "size"),
    [(islands, 400, 4), (islands, 40, 40), (hubs, 4, 300), (copies, 2, 1000)],
)
def test_hard_graphs_coarsen_to_a_map_that_keeps_their_parts(in_levels, make, count, size):
    coordinates = fresh(make(count, size)).coordinates
    # Spokes that have the very same neighbours may end on one spot.
    assert len(np.unique(coordinates, axis=0)) > count * size / 2
    assert agreement(coordinates, np.arange(count).repeat(size)).mean() > 0.97


@pytest.mark.parametrize("killed_at", [100, 390, 500])
def test_a_killed_layout_goes_on_from_its_checkpoint(in_levels, monkeypatch, killed_at):
    class Kept(dict):
        save, load = dict.__setitem__, dict.get

    def kill(*_):
        if next(steps) == killed_at:
            raise KeyboardInterrupt

    monkeypatch.setattr(descent, "_CHECKPOINT_SECONDS", 0)
    steps, kept, graph = count(), Kept(), graph_of(POINTS)
    with pytest.raises(KeyboardInterrupt):
        fresh_map(POINTS, graph, descent.Descent(1, kill, kept))
    resumed = fresh_map(POINTS, graph, descent.Descent(1, kill, kept))
    np.testing.assert_array_equal(resumed.coordinates, fresh(POINTS).coordinates)
    assert next(steps) <= 125 + 250 + 40 + 100 + 8


def test_a_few_arrivals_move_only_their_neighbours():
    earlier = fresh(POINTS[:899])
    later, _ = continued(earlier, np.arange(899), np.arange(900))
    moved = np.flatnonzero((later.coordinates[:899] != earlier.coordinates).any(axis=1))
    assert set(moved) == set(affinities(graph_of(POINTS))[[899]].indices)
    assert agreement(later.coordinates, LABELS, 3)[899].all()


@pytest.mark.slow
def test_growing_one_by_one_is_nearly_as_good_as_a_fresh_map():
    grown = fresh(POINTS[:600])
    for n in range(600, 900):
        grown, _ = continued(grown, np.arange(n), np.arange(n + 1))
    ours, afresh = (agreement(m.coordinates, LABELS, 5).mean() for m in (grown, fresh(POINTS)))
    assert ours > afresh - 0.015
