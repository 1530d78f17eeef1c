"""Each sample's strongest neighbours: the part of W that a person can take in."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from anlle.lle_ops.blocks.rows import Array, slices

_BLOCK_VALUES = 1 << 21


@dataclass(frozen=True)
class LargestWeights:
    """Each input's k neighbours with the largest |weight|, largest first.

    Both arrays are (n_inputs, k). A short row ends in -1, with weight 0.
    """

    samples: Array
    weights: Array

    @classmethod
    def of(cls, matrix: csr_array, rows: Array, most: int) -> Self:
        """`rows` is each sample's row of `matrix`. Of identical samples, the first is named."""
        counts = np.diff(matrix.indptr)
        width = int(counts.max(initial=1))
        columns = np.empty((len(counts), min(most, width)), np.int32)
        weights = np.empty(columns.shape)
        for span in slices(len(counts), _BLOCK_VALUES // width):
            filled = np.arange(width) < counts[span, None]
            entries = slice(matrix.indptr[span.start], matrix.indptr[span.stop])
            indices, values = np.full(filled.shape, -1), np.zeros(filled.shape)
            indices[filled], values[filled] = matrix.indices[entries], matrix.data[entries]
            kept = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :most]
            columns[span] = np.take_along_axis(indices, kept, axis=1)
            weights[span] = np.take_along_axis(values, kept, axis=1)
        return cls(np.append(first_samples(rows), -1)[columns[rows]], weights[rows])


def first_samples(rows: Array) -> Array:
    """For each row of a stage, the first sample that lies in it."""
    first: Array = np.unique(rows, return_index=True)[1]
    return first
