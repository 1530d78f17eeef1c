"""What an embedding method is."""

from typing import Protocol

from scipy.sparse import csr_array

from anlle.lle_ops.cost import Cost


class Method(Protocol):
    def cost(self, weights: csr_array) -> Cost:
        """The form whose smallest eigenvectors are the embedding."""
        ...
