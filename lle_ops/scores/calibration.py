"""From the shares of a vote to probabilities: softmax(sharpness · shares), over all classes."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array

from anlle.lle_ops.blocks.rows import Array

# Without evidence, a unanimous vote is right e^this times as often as it is wrong.
_USUAL_ODDS = 3.0
# Rows are in hash order, so the first are a random sample.
_MOST_ROWS = 10_000


def confidence(shares: csr_array, sharpness: float) -> Array:
    """The probability of each row's leading class; 0 where there was no vote."""
    leading, counts = shares.max(axis=1).toarray(), np.diff(shares.indptr)
    odds = shares.copy()
    odds.data = np.exp(sharpness * (shares.data - np.repeat(leading, counts)))
    # A lone class still has a rival: any class that nobody has named.
    unvoted = (max(shares.shape[1], 2) - counts) * np.exp(-sharpness * leading)
    return np.where(leading > 0, 1 / (odds.sum(axis=1) + unvoted), 0)


def fit_sharpness(shares: csr_array, is_right: Array) -> float:
    """The sharpness at which `confidence` best predicts which votes were right.

    This is Guo et al.'s temperature scaling, with a prior so that a handful of votes will do.
    """
    usual = _USUAL_ODDS + float(np.log(max(shares.shape[1] - 1, 1)))
    if not len(is_right):
        return usual
    shares, is_right = shares[:_MOST_ROWS], is_right[:_MOST_ROWS]

    def surprise(log_ratio: float) -> float:
        sure = confidence(shares, usual * np.exp(log_ratio))
        likelihood = np.where(is_right, sure, 1 - sure).clip(min=1e-12)
        return float(2 * log_ratio**2 - np.log(likelihood).sum())

    return usual * float(np.exp(minimize_scalar(surprise, bounds=(-4, 2)).x))
