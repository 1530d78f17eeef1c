"""Whether the features tell the classes apart, without which no label can be judged.

Wrong labels and blind features both make the neighbours' vote disagree with the labels. But under
wrong labels, a regression that knows nothing of the graph still names the same classes as the vote.
So the classes count as told apart if the vote agrees with the labels, or with such a regression.
Each agreement is measured from chance, so always naming the largest class earns nothing.
"""

from collections.abc import Iterator

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, subset
from anlle.lle_ops.scores.ridge import Ridge, rows_to_learn_from, sample_of

# The agreement that is enough: 0.74 for ten classes of equal size, and 0.9 for two.
_NEEDED, _NEEDED_FOR_CHANCE, _MOST_NEEDED = 0.7, 0.4, 0.9
# The most rows that the curved regression learns from, and that either one is asked about.
_CURVED_ROWS, _ASKED_ROWS = 4096, 2048
# The curved regression has a bell around each landmark, which reaches about this many others.
_LANDMARKS, _LANDMARKS_REACHED = 256, 8
# The labels are credited with this many unlucky votes, so that one lucky vote proves nothing.
_UNLUCKY_VOTES = 1


def tells_classes_apart(points: Rows, labels: Array, votes: Array) -> bool:
    """Whether `points` separate the classes, given each row's label and the class voted for it.

    No row may be a copy of another. `votes` is -1 where no labelled sample is near enough to vote.
    """
    # The fewer the classes, the more often two opinions that are both wrong name the same one.
    needed = min(_NEEDED + _NEEDED_FOR_CHANCE * _chance(labels, labels), _MOST_NEEDED)
    # The curved regression looks at a sample's surroundings, as the vote does, and errs with it.
    bars = (needed, needed, _MOST_NEEDED)
    reached = zip(agreements(points, labels, votes), bars, strict=True)
    return any(agreement >= bar for agreement, bar in reached)


def agreements(points: Rows, labels: Array, votes: Array) -> Iterator[float]:
    """Yield the vote's agreement with the labels, a linear regression and a curved one.

    0 is chance and 1 is perfect. Each is computed only when asked for, the cheapest first.
    """
    yield _markedness(votes[votes >= 0], labels[votes >= 0])

    rows = rows_to_learn_from(labels)
    linear = Ridge.fit(subset(points, rows), labels[rows])
    yield _agreement_with(linear, votes[rows])

    # No plane separates two rings, but a plane does separate their nearness to landmarks.
    rows = rows[sample_of(len(rows), _CURVED_ROWS)]
    curved = Ridge.fit(_nearness_to_landmarks(linear.reduced(subset(points, rows))), labels[rows])
    yield _agreement_with(curved, votes[rows])


def _agreement_with(ridge: Ridge, votes: Array) -> float:
    """Return Cohen's kappa between the votes on the regression's rows and its own predictions."""
    voted = np.flatnonzero(votes >= 0)
    if not len(asked := voted[sample_of(len(voted), _ASKED_ROWS)]):
        return 0.0
    predicted = ridge.left_out_classes(asked)
    chance = _chance(votes[asked], predicted)
    return float((np.mean(votes[asked] == predicted) - chance) / (1 - chance or 1))


def _markedness(votes: Array, labels: Array) -> float:
    """Return how much more often than by chance a sample has the label that is voted for it.

    Kappa would not do here: a few wrong labels from a large class outnumber a small class's own,
    and bring kappa down however well the features see that class.
    """
    beyond_chance = np.mean(votes == labels) - _chance(votes, labels)
    return float(beyond_chance / (1 - _chance(votes, votes) + 2 * _UNLUCKY_VOTES / len(votes)))


def _chance(first: Array, second: Array) -> float:
    """Return how often two lists of classes would agree if one were shuffled."""
    n_classes = max(first.max(), second.max()) + 1
    pairs = np.bincount(first, minlength=n_classes) @ np.bincount(second, minlength=n_classes)
    return float(pairs / (len(first) * len(second)))


def _nearness_to_landmarks(points: Array) -> Array:
    """Return exp(-(distance / width)²) from each of the centred `points` to a sample of them."""
    landmarks, norms = sample_of(len(points), _LANDMARKS), (points**2).sum(axis=1)
    squares = (norms[:, None] + norms[landmarks] - 2 * points @ points[landmarks].T).clip(min=0)
    rank = min(_LANDMARKS_REACHED, len(landmarks) - 1)
    squared_width = np.median(np.partition(squares, rank, axis=1)[:, rank])
    return np.asarray(np.exp(-squares / (squared_width or 1)))
