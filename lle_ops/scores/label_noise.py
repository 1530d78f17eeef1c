"""Which votes on labels can be believed, and how clear a vote must be to flag a label.

A label loses its vote because it is wrong, or because its sample lies between classes. Where the
neighbours are of one mind, only the first cause is left. So the share e of lost votes among the
clearer half of all votes measures how noisy the labels are. The noisier they are, the more likely
a narrow loss is an error too, and so the score that flags a label falls as e grows.
"""

import numpy as np
from scipy.sparse import csr_array

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.scores.mislabels import Verdicts
from anlle.lle_ops.scores.sets import FEWEST_JUDGED

# The score that flags a label where none is wrong, how fast it falls with e, and how far.
_HIGHEST_THRESHOLD, _THRESHOLD_SLOPE, _LOWEST_THRESHOLD = 0.93, 1.8, 0.55
# A rival needs this much of the vote, in which unlabelled neighbours abstain.
QUORUM = 0.15
# A small class is judged if this many of its samples win their vote.
_FEWEST_UPHELD = 3
# Fewer copies than this under other labels than the commonest are slips, and no placeholder.
_FEWEST_DISSENTING = 3


def clear_error_rate(verdicts: Verdicts, inputs: Array, is_confirmed: Array) -> float:
    """Return e, from the votes on these `inputs`. A confirmed label is no error."""
    clarity = np.maximum(verdicts.own_support, verdicts.rival_support)[inputs]
    clearer = inputs[clarity >= np.median(clarity)]
    return float(np.mean((verdicts.score[clearer] > 0.5) & ~is_confirmed[clearer]))


def flag_threshold(error_rate: float) -> float:
    """Return the score from which a label is flagged, given the `clear_error_rate`."""
    return max(_HIGHEST_THRESHOLD - _THRESHOLD_SLOPE * error_rate, _LOWEST_THRESHOLD)


def too_small_classes(codes: Array, is_upheld: Array) -> Array:
    """Return the classes that have too few samples to hold their own against their neighbours.

    `codes` has the class of each distinct labelled sample, and `is_upheld` says if it won its vote.
    A rare class beside a common one is outvoted as a whole, though its labels are right.
    """
    sizes, upheld = np.bincount(codes), np.bincount(codes, weights=is_upheld)
    return np.flatnonzero((sizes > 0) & (sizes < FEWEST_JUDGED) & (upheld < _FEWEST_UPHELD))


def is_placeholder(sets: Array, codes: Array) -> Array:
    """For inputs in these `sets` of copies, whether their set is filed under any label at all.

    Such a picture stands in for missing ones, so no label would be right for it. Its labels are at
    least half as mixed as those of the whole collection. `codes` is -1 for no label.
    """
    if not (labelled := codes >= 0).any():
        return np.zeros(len(sets), bool)
    given = np.ones(labelled.sum()), (sets[labelled], codes[labelled])
    counts = csr_array(given, (sets.max() + 1, codes.max() + 1))
    sizes = counts.sum(axis=1)
    dissenting = sizes - counts.max(axis=1).toarray()
    mixed_overall = 1 - counts.sum(axis=0).max() / sizes.sum()
    return np.asarray(dissenting >= np.maximum(_FEWEST_DISSENTING, sizes * mixed_overall / 2))[sets]
