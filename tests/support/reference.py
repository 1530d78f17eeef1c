"""Slow, plain versions of the mathematics, which the fast ones are tested against."""

import numpy as np
from scipy.linalg import null_space


def distances(queries, points, own=None):
    """Every distance, from float64 differences; infinite from a query to its `own` row."""
    points = np.asarray(points, dtype=np.float64)
    result = np.array([np.sqrt(((points - query) ** 2).sum(axis=1)) for query in queries])
    for row, column in enumerate([] if own is None else own):
        if column >= 0:
            result[row, column] = np.inf
    return result


def distances_within(points):
    return distances(points, points, own=range(len(points)))


def nearest(all_distances, k):
    """Each row's k nearest and their distances. Of equally near points, the first wins."""
    indices = np.argsort(all_distances, axis=1, kind="stable")[:, :k]
    return indices, np.take_along_axis(all_distances, indices, axis=1)


def knn_rule(row, k):
    return sorted(np.argsort(row, kind="stable")[:k])


def paper_rule(row):
    others = [j for j, distance in enumerate(row) if distance < np.inf]
    mean = sum(1 / row[j] for j in others) / len(others)
    return [j for j in others if 1 / row[j] > mean] or others


def adaptive_rule(row, pool):
    candidates = np.argsort(row, kind="stable")[:pool]
    return sorted({*candidates[paper_rule(row[candidates])], *candidates[:8]})


def weights(queries, points, neighbors, reg):
    """The dense (n_queries, n_points) weights, given a list of neighbours for each query."""
    result = np.zeros((len(queries), len(points)))
    for i, chosen in enumerate(neighbors):
        offsets = points[chosen].astype(np.float64) - queries[i]
        gram = offsets @ offsets.T
        damping = reg * (np.trace(gram) or 1)
        w = np.linalg.solve(gram + damping * np.eye(len(chosen)), np.ones(len(chosen)))
        result[i, chosen] = w / w.sum()
    return result


def cost_matrix(w):
    factor = np.eye(len(w)) - w
    return factor.T @ factor


def eigenpairs(w, count):
    """M's smallest eigenpairs orthogonal to the constant vector, from an SVD of I - W."""
    basis = null_space(np.ones((1, len(w))))
    _, singular, right = np.linalg.svd((np.eye(len(w)) - w) @ basis, full_matrices=False)
    return singular[::-1][:count] ** 2, basis @ right[::-1][:count].T


def components(neighbors):
    """The connected components and the closed groups, each as a set of frozensets."""

    def reached(start, edges):
        seen, waiting = {start}, [start]
        while waiting:
            new = set(edges[waiting.pop()]) - seen
            seen |= new
            waiting += new
        return frozenset(seen)

    rows = range(len(neighbors))
    undirected = [[j for j in rows if j in neighbors[i] or i in neighbors[j]] for i in rows]
    reach = [reached(i, neighbors) for i in rows]
    closed = {reach[i] for i in rows if all(i in reach[j] for j in reach[i])}
    return {reached(i, undirected) for i in rows}, closed


def pca_axes(points, dimension):
    centred = points - points.mean(axis=0, dtype=np.float64)
    return np.linalg.svd(centred, full_matrices=False)[2][:dimension].T


def accuracy(train, train_labels, test, test_labels):
    """The percentage of `test` whose nearest row of `train` has the right label."""
    return 100 * np.mean(train_labels[distances(test, train).argmin(axis=1)] == test_labels)
