"""Exact search that skips most pairs, by bounding their distances from below.

It makes shortlists from the points' sketches, where `exact` makes them from the whole matrix
product, and has them measured and checked in the same way. The result is therefore the same.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, slices
from anlle.lle_ops.blocks.runner import Block, Runner, joined
from anlle.lle_ops.search import exact
from anlle.lle_ops.search.leaves import LEAF_ROWS, search_leaves
from anlle.lle_ops.search.sketch import Sketcher
from anlle.lle_ops.search.sketch_choice import choose
from anlle.lle_ops.search.tiles import Shortlist


def search(
    queries: Rows, points: Rows, k: int, runner: Runner, own: Array | None
) -> dict[str, Array] | None:
    """What `exact.search_block` would give, or None if the matrix product promises to be faster."""
    if (choice := choose(queries, points, k, runner)) is None:
        return None
    if choice == "tree":
        found = exact.search_by_tree(queries, points, k, runner, own)
        return {name: joined(found, name) for name in ("indices", "distances")}
    sketcher, (n, n_features), order = choice.sketcher, points.shape, choice.points.order
    spans = _whole_leaves(runner, n, (points.dtype.itemsize + 2) * n_features)
    blocks = runner.run([partial(_sketch, sketcher, points, order[span]) for span in spans])
    centres = np.array([choice.points.leading[order[span]].mean(axis=0) for span in spans])

    error = max(float(block["error"][:].max()) for block in blocks)
    box_axes, memory = centres.shape[1], runner.budget.job_memory
    job = partial(_search_rows, queries, points, sketcher, k, choice.width, box_axes, error, memory)
    jobs, leading, order = [], choice.queries.leading, choice.queries.order
    for span in _whole_leaves(runner, len(order), exact.row_bytes(points, choice.width)):
        apart = np.linalg.norm(centres - leading[rows := order[span]].mean(axis=0), axis=1)
        near_first = [blocks[number] for number in np.argsort(apart)]
        jobs.append(partial(job, near_first, rows, None if own is None else own[rows]))
    found, back = runner.run(jobs), np.argsort(order)
    return {name: joined(found, name)[back] for name in ("indices", "distances")}


def _whole_leaves(runner: Runner, n_rows: int, row_bytes: int) -> list[slice]:
    size = runner.budget.spans(n_rows, row_bytes, most=16_384)[0].stop
    return list(slices(n_rows, size // LEAF_ROWS * LEAF_ROWS or size))


def _sketch(sketcher: Sketcher, points: Rows, rows: Array) -> dict[str, Array]:
    return sketcher(points[rows]) | {"numbers": rows.astype(np.int32)}


def _search_rows(
    queries: Rows,
    points: Rows,
    sketcher: Sketcher,
    k: int,
    width: int,
    box_axes: int,
    error: float,
    memory: int,
    blocks: Sequence[Block],
    rows: Array,
    own: Array | None,
) -> dict[str, Array]:
    """Find the `k` nearest points of the queries `rows`, by way of the sketches.

    `blocks` hold the points' sketches, nearest first. `error` is the largest rounding error among
    their codes.
    """
    sketched = sketcher(block := queries[rows])
    squared, listed = np.full((len(rows), width), np.inf), np.full((len(rows), width), -1, np.int32)
    for each in blocks:
        held = each["codes"][:], each["short"][:], each["numbers"][:]
        search_leaves((sketched["codes"], sketched["short"]), held, (squared, listed), box_axes)
    # A point that is not listed has a code at least as far as the root's.
    root = np.sqrt(squared[:, 0].clip(min=0))
    levels = root * (1 - 1e-9) - (sketched["error"] + error) * (1 + 1e-9) - 1e-9
    beyond = np.square(levels.clip(min=0) * sketcher.step)
    nearest_first = Shortlist(squared, listed).nearest_first()
    return exact.settle_listed(block, points, k, own, (nearest_first, beyond), memory)
