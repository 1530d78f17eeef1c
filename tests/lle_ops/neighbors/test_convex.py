"""Convex weights, against non-negative least squares one sample at a time."""

import numpy as np
import pytest
from scipy.optimize import nnls

from anlle.lle_ops.blocks.rows import Subset
from anlle.lle_ops.blocks.runner import Budget, ThreadRunner
from anlle.lle_ops.neighbors.convex import convex_graph, convex_graph_for, still_valid
from anlle.lle_ops.search.candidates import find
from support.data import digits, gaussian

RUNNER = ThreadRunner()


def graph_of(points, runner=RUNNER, known=None):
    return convex_graph(points, find(points, 32, runner), runner, known)


def reference(query, neighbors):
    """A heavy last row holds the sum at 1."""
    offsets = (neighbors - query) / np.linalg.norm(neighbors - query, axis=1).max()
    rows = [offsets.T, np.diag(np.linalg.norm(offsets, axis=1)), np.full((1, len(offsets)), 1e4)]
    matrix = np.vstack(rows)
    return nnls(matrix, np.append(np.zeros(len(matrix) - 1), 1e4))[0]


@pytest.mark.parametrize(
    "points", [digits(150)[0], gaussian(100, 2), gaussian(60, 2500)], ids=["digits", "2-D", "long"]
)
def test_the_weights_are_those_of_the_formula(points):
    graph = graph_of(points)
    expected = [reference(x, points[near]) for x, near in zip(points, graph.columns, strict=True)]
    np.testing.assert_allclose(graph.weights, expected, atol=1e-4)
    new, _ = convex_graph_for(points[:5] + 0.3, points, RUNNER)
    expected = [reference(points[i] + 0.3, points[new.columns[i]]) for i in range(5)]
    np.testing.assert_allclose(new.weights, expected, atol=1e-4)


def test_blocks_dtype_and_storage_change_no_bit():
    points = digits(300)[0]
    small = ThreadRunner(Budget(memory=200_000, workers=2, block_rows=7))
    lazy = Subset(points.astype(np.uint8), np.arange(300))
    np.testing.assert_array_equal(graph_of(lazy, small).weights, graph_of(points).weights)


@pytest.mark.parametrize(("scale", "offset"), [(1e-120, 0), (1e120, 0), (1, 1e9)])
def test_the_unit_and_the_origin_do_not_matter(scale, offset):
    points = gaussian(80, 12)
    moved = graph_of(scale * points + offset)
    np.testing.assert_allclose(moved.weights, graph_of(points).weights, atol=1e-4)


def test_an_update_solves_only_the_rows_whose_candidates_changed_and_equals_a_fresh_solve():
    points = digits(600)[0]
    kept = np.delete(np.arange(600), [3, 250, 251])
    before = np.where(np.isin(np.arange(600), kept), np.searchsorted(kept, np.arange(600)), -1)
    fresh = graph_of(points)
    known = still_valid(graph_of(points[kept]), before, fresh.columns)
    touched = (before < 0) | (before[fresh.columns] < 0).any(axis=1)
    np.testing.assert_array_equal(np.isnan(known[:, 0]), touched)
    np.testing.assert_array_equal(graph_of(points, known=known).weights, fresh.weights)
