"""Ridge regression on one-hot labels, and what it predicts for a row whose label is left out.

With Z the centred rows on their principal axes, s the sums of squares along those axes, and Y the
labels as one-hot rows, the fit with an intercept and the penalty λ is

    Ŷ = mean Y + Z diag(1 / (s + λ)) Zᵀ Y,    with the leverage hᵢ = 1/n + Σⱼ Zᵢⱼ² / (sⱼ + λ).

Had row i been left out, its prediction would be (ŷᵢ - hᵢ yᵢ) / (1 - hᵢ). So one pass over the rows
gives every such prediction, for every penalty. No array has a value for each row and each class.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from anlle.lle_ops.blocks.rows import Array, Rows, slices, subset
from anlle.lle_ops.blocks.runner import Budget
from anlle.lle_ops.pca import Pca

_DIMENSION = 256
# A regression learns from this many rows, or more if there are many classes.
_LEARNT_ROWS, _LEARNT_ROWS_A_CLASS = 4096, 16
# The principal axes and the penalty are found on this many rows, or fewer if the rows are long.
_SAMPLE_ROWS, _SAMPLE_VALUES = 1024, 1 << 23
# The penalties to try, as multiples of the mean of s.
_PENALTIES = np.logspace(-3, 3, 13)
_VALUES_AT_ONCE = 1 << 21
# The budget decides which algorithm finds the axes. It is fixed, so that every machine agrees.
_BUDGET = Budget(memory=32 * _SAMPLE_VALUES, workers=1)


@dataclass(frozen=True)
class Ridge:
    """The regression on `points`, whose classes are `codes`.

    `pca` turns points into Z. `scatter` is s, `class_sums` is Yᵀ Z, and `shares` is the mean of Y.
    """

    points: Rows
    codes: Array
    pca: Pca
    scatter: Array
    class_sums: Array
    shares: Array
    penalty: float

    @classmethod
    def fit(cls, points: Rows, codes: Array) -> "Ridge":
        """Fit two or more labelled rows, with the penalty of the least leave-one-out error."""
        n, n_features = points.shape
        sample = sample_of(n, min(_SAMPLE_ROWS, max(_SAMPLE_VALUES // n_features, 2)))
        sampled = points[sample]
        rough = Pca.fit(sampled, _DIMENSION, _BUDGET)
        counts, dimension = np.bincount(codes), rough.axes.shape[1]
        products, sums = np.zeros((dimension, dimension)), np.zeros((len(counts), dimension))
        for span in slices(n, _VALUES_AT_ONCE // n_features):
            reduced = rough.transform(points[span], _BUDGET)
            present, code = np.unique(codes[span], return_inverse=True)
            sums[present] += csr_array((np.ones(len(code)), (code, np.arange(len(code))))) @ reduced
            products += reduced.T @ reduced
        # The sample's mean and axes are near those of all rows. The formulas need the exact ones.
        offset = sums.sum(axis=0) / n
        scatter, turn = np.linalg.eigh(products - n * np.outer(offset, offset))
        pca = Pca(rough.mean + rough.axes @ offset, rough.axes @ turn)
        class_sums = (sums - np.outer(counts, offset)) @ turn
        ridge = cls(points, codes, pca, scatter.clip(min=0), class_sums, counts / n, penalty=0.0)
        return replace(ridge, penalty=ridge._best_penalty(ridge.reduced(sampled), codes[sample]))

    def reduced(self, points: Rows) -> Array:
        """Return the rows of Z for any points: (n, at most 256)."""
        return self.pca.transform(points, _BUDGET)

    def left_out_scores(self, rows: Array) -> Array:
        """Return (len(rows), n_classes) scores, each from a fit without that row.

        `rows` are ascending, and none is repeated.
        """
        shrunk, leverage = self._shrunk(self.reduced(subset(self.points, rows)), self.penalty)
        scores = self.shares + shrunk @ self.class_sums.T
        scores[np.arange(len(rows)), self.codes[rows]] -= leverage
        return np.asarray(scores / (1 - leverage[:, None]))

    def left_out_classes(self, rows: Array) -> Array:
        """Return the class with the highest of the `left_out_scores`, for any number of rows."""
        spans = slices(len(rows), _VALUES_AT_ONCE // max(len(self.shares), self.points.shape[1]))
        return np.concatenate([self.left_out_scores(rows[span]).argmax(axis=1) for span in spans])

    def left_out_gain(self, reduced: Array, asked: Array, learnt_as: Array) -> Array:
        """Return each row's score for the one class `asked` of it, less that class's share.

        `reduced` are rows of Z. Those that are in the fit have their class in `learnt_as` and are
        left out; the others have -1. The gain is 0 for a class that the fit does not know, or -1.
        """
        is_known = (asked >= 0) & (asked < len(self.shares))
        asked = np.where(is_known, asked, 0)
        shrunk, leverage = self._shrunk(reduced, self.penalty)
        leverage = np.where(learnt_as >= 0, leverage, 0)
        fitted = (shrunk * self.class_sums[asked]).sum(axis=1)
        gain = (fitted - leverage * ((asked == learnt_as) - self.shares[asked])) / (1 - leverage)
        return np.where(is_known, gain, 0)

    def _shrunk(self, reduced: Array, penalty: float) -> tuple[Array, Array]:
        """Return Z diag(1 / (s + λ)) for these rows of Z, and their leverages."""
        shrunk = reduced / (self.scatter + penalty)
        return shrunk, 1 / len(self.codes) + (shrunk * reduced).sum(axis=1)

    def _best_penalty(self, reduced: Array, codes: Array) -> float:
        """Return the penalty with the least Σ |y - ŷ|² / (1 - h)² over these rows of Z.

        The square is multiplied out, so that a penalty costs the same for any number of classes.
        """
        sums, shares = self.class_sums, self.shares
        gram, towards_own = sums.T @ sums, sums[codes] - shares @ sums
        from_the_mean = 1 - 2 * shares[codes] + shares @ shares

        def error(penalty: float) -> float:
            shrunk, leverage = self._shrunk(reduced, penalty)
            squares = from_the_mean + ((shrunk @ gram - 2 * towards_own) * shrunk).sum(axis=1)
            return float((squares / (1 - leverage) ** 2).sum())

        return float(min(_PENALTIES * (self.scatter.mean() or 1), key=error))


def rows_to_learn_from(codes: Array) -> Array:
    """Return enough of the rows that have these classes for a regression, ascending."""
    return sample_of(len(codes), max(_LEARNT_ROWS, _LEARNT_ROWS_A_CLASS * len(np.unique(codes))))


def sample_of(n: int, most: int) -> Array:
    """Return a random sample of up to `most` of `n` rows that are in the order of their hashes.

    In that order the first rows are random, yet nearly the same when a few samples come or go. A
    new draw would move every score, and so flag labels that nobody has touched.
    """
    return np.arange(min(n, most))
