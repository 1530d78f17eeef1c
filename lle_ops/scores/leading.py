"""The leading class of each row of sparse votes."""

import numpy as np
from scipy.sparse import csr_array

from anlle.lle_ops.blocks.rows import Array


def leading_classes(votes: csr_array) -> tuple[Array, Array]:
    """Return each row's first column with its largest value, or -1 if that is 0, and the value.

    SciPy's own `argmax` loops over the rows in Python.
    """
    largest = votes.max(axis=1).toarray()
    entries, first = votes.tocoo(), np.full(len(largest), votes.shape[1])
    is_largest = entries.data == largest[entries.row]
    np.minimum.at(first, entries.row[is_largest], entries.col[is_largest])
    return np.where(largest > 0, first, -1), largest
