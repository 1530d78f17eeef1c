"""The two halves of t-SNE's gradient, compiled. With q_ij = 1 / (1 + ‖y_i - y_j‖²):

    attraction_i = Σ_j p_ij q_ij (y_i - y_j)        repulsion_i = Σ_j q_ij² (y_i - y_j)

Repulsion follows Barnes and Hut: a far cell of a tree counts as one point at its centre. Here the
tree is walked once for each leaf instead of each point, so that the leaf's points share a list of
sources, and the sum over it runs on SIMD registers. No result depends on the number of threads.

The tree is a balanced k-d tree in an array: node i has the children 2i and 2i + 1, the root is 1,
and leaf l of L is node L + l, which holds the points `order[l n // L : (l + 1) n // L]`.
"""

import numpy as np

from anlle.lle_ops.blocks.compiled import compiled
from anlle.lle_ops.blocks.rows import Array

_LEAF_SIZE = 32
# A cell counts as one point from this many times its own diagonal away.
_FAR = np.float32(1.4)
_MASS, _X, _Y, _LEFT, _RIGHT, _BOTTOM, _TOP = range(7)


def n_leaves_for(n_points: int) -> int:
    return 1 << ((n_points - 1) // _LEAF_SIZE).bit_length()


@compiled()
def sort_into_leaves(points: Array, order: Array, n_leaves: int) -> None:
    """Rearrange `order` by halving each node along its longer side."""
    n, n_nodes = len(order), 1
    while n_nodes < n_leaves:
        for node in range(n_nodes):
            own = order[node * n // n_nodes : (node + 1) * n // n_nodes]
            x, y = points[own, 0], points[own, 1]
            side = x if x.max() - x.min() > y.max() - y.min() else y
            _select(side, own, (2 * node + 1) * n // (2 * n_nodes) - node * n // n_nodes)
        n_nodes *= 2


@compiled()
def _select(keys: Array, values: Array, count: int) -> None:
    """Move the `count` smallest keys to the front, with their values (Hoare's quickselect)."""
    low, high = 0, len(keys) - 1
    while low < high:
        pivot, i, j = keys[count], low, high
        while i <= j:
            while keys[i] < pivot:
                i += 1
            while keys[j] > pivot:
                j -= 1
            if i <= j:
                keys[i], keys[j], values[i], values[j] = keys[j], keys[i], values[j], values[i]
                i, j = i + 1, j - 1
        low, high = (i if j < count else low), (j if count < i else high)


@compiled()
def measure_cells(points: Array, order: Array, n_leaves: int) -> tuple[Array, Array]:
    """Each node's mass, centre and box, and the (2, n) coordinates in `order`."""
    n = len(order)
    cells, ordered = np.empty((2 * n_leaves, 7), np.float32), np.empty((2, n), np.float32)
    for at in range(n):
        ordered[0, at], ordered[1, at] = points[order[at], 0], points[order[at], 1]
    for leaf in range(n_leaves):
        x = ordered[0, leaf * n // n_leaves : (leaf + 1) * n // n_leaves]
        y = ordered[1, leaf * n // n_leaves : (leaf + 1) * n // n_leaves]
        cell = cells[n_leaves + leaf]
        cell[_MASS], cell[_X], cell[_Y] = len(x), x.mean(), y.mean()
        cell[_LEFT], cell[_RIGHT], cell[_BOTTOM], cell[_TOP] = x.min(), x.max(), y.min(), y.max()
    for node in range(n_leaves - 1, 0, -1):
        cell, a, b = cells[node], cells[2 * node], cells[2 * node + 1]
        cell[_MASS] = a[_MASS] + b[_MASS]
        for axis in (_X, _Y):
            cell[axis] = (a[_MASS] * a[axis] + b[_MASS] * b[axis]) / cell[_MASS]
        cell[_LEFT], cell[_BOTTOM] = min(a[_LEFT], b[_LEFT]), min(a[_BOTTOM], b[_BOTTOM])
        cell[_RIGHT], cell[_TOP] = max(a[_RIGHT], b[_RIGHT]), max(a[_TOP], b[_TOP])
    return cells, ordered


@compiled(fastmath={"reassoc", "contract"}, error_model="numpy")
def repel(cells: Array, ordered: Array, order: Array, leaves: Array, out: Array) -> None:
    """For the points of some `leaves`: out[i] = (repulsion_i, Σ_j q_ij)."""
    n, n_leaves, one = len(order), len(cells) // 2, np.float32(1)
    xs, ys, masses = np.empty(n, np.float32), np.empty(n, np.float32), np.empty(n, np.float32)
    for leaf in leaves:
        count = _list_sources(cells, ordered, n_leaves + leaf, xs, ys, masses)
        for at in range(leaf * n // n_leaves, (leaf + 1) * n // n_leaves):
            x, y = ordered[0, at], ordered[1, at]
            push_x = push_y = total = np.float32(0)
            for j in range(count):
                dx, dy = x - xs[j], y - ys[j]
                q = one / (one + dx * dx + dy * dy)
                weighted = masses[j] * q
                total += weighted
                push_x += weighted * q * dx
                push_y += weighted * q * dy
            # The point itself is among the sources, with q = 1.
            out[order[at], 0], out[order[at], 1], out[order[at], 2] = push_x, push_y, total - one


@compiled()
def _list_sources(
    cells: Array, ordered: Array, target: int, xs: Array, ys: Array, masses: Array
) -> int:
    """Write what acts on the leaf `target`, far cells and near points, and return their count."""
    n, n_leaves, box, zero = ordered.shape[1], len(cells) // 2, cells[target], np.float32(0)
    count, node = 0, 1
    while node:
        x, y = cells[node, _X], cells[node, _Y]
        dx = max(box[_LEFT] - x, x - box[_RIGHT], zero)
        dy = max(box[_BOTTOM] - y, y - box[_TOP], zero)
        width = cells[node, _RIGHT] - cells[node, _LEFT]
        height = cells[node, _TOP] - cells[node, _BOTTOM]
        # The kernel is smooth below a distance of 1, so a cell much smaller than that is far too.
        if _FAR * _FAR * (width * width + height * height) < dx * dx + dy * dy + np.float32(0.1):
            xs[count], ys[count], masses[count] = x, y, cells[node, _MASS]
            count += 1
        elif node < n_leaves:
            node *= 2
            continue
        else:
            leaf = node - n_leaves
            for at in range(leaf * n // n_leaves, (leaf + 1) * n // n_leaves):
                xs[count], ys[count], masses[count] = ordered[0, at], ordered[1, at], 1
                count += 1
        while node % 2:  # On to the next sibling, of this node or of an ancestor.
            node //= 2
        node += node > 0
    return count


@compiled(fastmath={"reassoc", "contract"}, error_model="numpy")
def attract(
    indptr: Array, indices: Array, p: Array, points: Array, rows: Array, out: Array
) -> None:
    """For some `rows` of the CSR affinities: out[i] = attraction_i."""
    one = np.float32(1)
    for i in rows:
        x, y, pull_x, pull_y = points[i, 0], points[i, 1], np.float32(0), np.float32(0)
        for edge in range(indptr[i], indptr[i + 1]):
            dx, dy = x - points[indices[edge], 0], y - points[indices[edge], 1]
            weight = p[edge] / (one + dx * dx + dy * dy)
            pull_x += weight * dx
            pull_y += weight * dy
        out[i, 0], out[i, 1] = pull_x, pull_y
