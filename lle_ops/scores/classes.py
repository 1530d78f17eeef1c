"""Labels as class codes: 0, 1, ... in the order of the sorted labels, and -1 for no label."""

import numpy as np

from anlle.lle_ops.blocks.rows import Array


def class_codes(labels: Array) -> tuple[Array, Array]:
    """The sorted classes of text `labels`, and each label's code. An empty one is no label."""
    # Not `searchsorted`, which NumPy 2.4 gets wrong for variable-width strings of over 15 bytes.
    classes, codes = np.unique(np.append(labels, ""), return_inverse=True)
    return classes[1:], codes[:-1] - 1


def labels_of(codes: Array, classes: Array) -> Array:
    """The inverse of `class_codes`."""
    labels: Array = np.append(classes, "")[codes]
    return labels


def class_of_each(codes: Array, rows: Array, n_rows: int) -> Array:
    """Each row's code, from those of the inputs that lie in `rows`. Of several, the lowest."""
    none = np.iinfo(np.int32).max
    known = np.full(n_rows, none, np.int32)
    np.minimum.at(known, rows[codes >= 0], codes[codes >= 0])
    return np.where(known == none, -1, known)
