"""What to label next: the samples that best stand for those of which least is known.

Random vectors that are smoothed over the graph become alike wherever a label would spread, so their
cosine s_ij says how well sample j stands for sample i. Each choice adds as much as it can to

    Σ_i doubt_i · max of s_ij over the labelled and the chosen j.

Choosing greedily makes every beginning of the list a good choice of that length.
"""

import numpy as np
from scipy.sparse import diags_array

from anlle.lle_ops.blocks.rows import Array, slices
from anlle.lle_ops.neighbors.convex_graph import ConvexGraph

MOST_RANKED = 500
# Rows are in hash order, so the first unlabelled ones are a random sample of them.
_MOST_CONSIDERED = 3_000
_VECTORS, _SMOOTHING_STEPS, _WEIGHT_POWER = 64, 20, 3
# Even a sure suggestion is worth a little.
_LEAST_DOUBT = 0.01
_ROWS_AT_ONCE = 2_048


def worth_labelling(graph: ConvexGraph, is_labelled: Array, confidence: Array) -> Array:
    """Unlabelled rows, the most useful first. `confidence` is NaN where nothing is suggested."""
    if not len(open_rows := np.flatnonzero(~is_labelled)[:_MOST_CONSIDERED]):
        return open_rows
    vectors = _smoothed(graph)
    own, labelled = vectors[open_rows], vectors[is_labelled]
    covered = np.zeros(len(own), np.float32)
    for part in slices(len(labelled), _ROWS_AT_ONCE):
        covered = np.maximum(covered, (own @ labelled[part].T).max(axis=1))
    doubt = np.maximum(1 - np.nan_to_num(confidence[open_rows]), _LEAST_DOUBT)
    return np.asarray(open_rows[_greedily(own @ own.T, covered, doubt)])


def _smoothed(graph: ConvexGraph) -> Array:
    """(n, _VECTORS) rows of length 1, after steps of F ← (F + SF) / 2."""
    weights = graph.matrix(graph.weights**_WEIGHT_POWER)
    both_ways = weights + weights.T
    unit = diags_array(both_ways.sum(axis=1) ** -0.5)
    normalised = unit @ both_ways @ unit
    vectors = np.random.default_rng(0).standard_normal((weights.shape[0], _VECTORS), np.float32)
    for _ in range(_SMOOTHING_STEPS):
        vectors = (vectors + normalised @ vectors) / 2
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _greedily(similarity: Array, covered: Array, doubt: Array) -> list[int]:
    def gains(rows: Array) -> Array:
        return np.asarray(doubt[rows] @ (similarity[rows] - covered[rows, None]).clip(min=0))

    chosen, gain = [], gains(np.arange(len(covered)))
    for _ in range(min(MOST_RANKED, len(covered))):
        chosen.append(best := int(gain.argmax()))
        served = np.flatnonzero(similarity[best] > covered)
        gain -= gains(served)
        covered[served] = similarity[best, served]
        gain += gains(served)
        gain[best] = -np.inf
    return chosen
