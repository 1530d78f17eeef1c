"""Locally linear embedding: keep each sample where its weights put it."""

from scipy.sparse import csr_array, eye_array

from anlle.lle_ops.cost import Cost


class Lle:
    def cost(self, weights: csr_array) -> Cost:
        return Cost(eye_array(weights.shape[0], format="csr") - weights)
