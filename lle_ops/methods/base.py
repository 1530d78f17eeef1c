"""What an embedding method is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from scipy.sparse import csr_array

from anlle.lle_ops.blocks.rows import Rows
from anlle.lle_ops.blocks.runner import Runner
from anlle.lle_ops.eigen.cost import Cost
from anlle.lle_ops.neighbors.selection import Neighborhoods


@dataclass(frozen=True)
class Local:
    """What is known of the fitted `points` once each has its neighbours and weights."""

    points: Rows
    found: Neighborhoods
    weights: csr_array
    runner: Runner


class Method(ABC):
    """A way to turn neighbourhoods into an (n, n) cost matrix M, for n graph rows."""

    # The embedding of a linear method is a linear function of the features.
    linear: ClassVar[bool] = False

    @abstractmethod
    def cost(self, local: Local, dimension: int) -> Cost:
        """The form whose smallest eigenvectors are the embedding."""
