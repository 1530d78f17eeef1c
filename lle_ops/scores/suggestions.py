"""A label for every sample, from the labels of the others.

A sample's neighbours vote with the squares of their convex weights. A labelled neighbour votes for
its label, and an unlabelled one for what propagation has brought it. So where labels are dense this
is a plain vote, and it passes smoothly into propagation as they thin out.

Where many labels lose their vote, a handful of neighbours is easily wrong together. The neighbours
then pass a share h of their say on to their own neighbours. That mends most of the damage that
wrong labels do to a vote, but it blurs the borders between classes, so clean labels are spared it.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack
from scipy.special import softmax

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.neighbors.convex_graph import ConvexGraph
from anlle.lle_ops.scores.calibration import confidence, fit_sharpness
from anlle.lle_ops.scores.classes import class_of_each
from anlle.lle_ops.scores.leading import leading_classes
from anlle.lle_ops.scores.propagation import Propagation

# Powers of the weights favour the near neighbours; the more so for a label that goes many hops.
_VOTE_POWER, _PROPAGATION_POWER = 2, 3
# Propagation would carry a sample's label to its neighbours and back. So the labelled samples are
# judged in this many groups, each with its own labels left out of the propagation.
_GROUPS = 5
# h is this many times the share of all samples whose label loses, in tenths, up to a limit.
_SECOND_HOP_SLOPE, _MOST_SECOND_HOP = 2, 0.7
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Votes:
    """`shares` (n, n_classes) is each class's share of a sample's vote."""

    shares: csr_array
    sharpness: float
    second_hop: float = 0.0

    @property
    def suggested(self) -> Array:
        """The leading class, or -1 where no label reaches."""
        return leading_classes(self.shares)[0]

    @property
    def confidence(self) -> Array:
        """How likely `suggested` is to be right."""
        return confidence(self.shares, self.sharpness)

    @property
    def probabilities(self) -> Array:
        """(n, n_classes), dense."""
        return np.asarray(softmax(self.sharpness * self.shares.toarray(), axis=1))


@dataclass(frozen=True)
class Electorate:
    """What each sample votes for: its row of `beliefs` (n, n_classes)."""

    beliefs: csr_array
    sharpness: float

    def vote_on(self, new: ConvexGraph) -> Votes:
        """Return the votes on new samples, given their weights on the known ones."""
        return Votes(vote_weights(new, self.beliefs.shape[0]) @ self.beliefs, self.sharpness)


def suggest(
    graph: ConvexGraph, codes: Array, n_classes: int, workers: int = 1
) -> tuple[Votes, Electorate]:
    """The votes on all samples, given each one's class in training or -1."""
    weights = vote_weights(graph)
    propagation = Propagation(graph.matrix(graph.weights.astype(float) ** _PROPAGATION_POWER))
    beliefs = propagation.beliefs(codes, n_classes)
    labelled = codes >= 0
    # Rows are in hash order, so these groups are random.
    group = np.where(labelled & ~labelled.all(), np.arange(len(codes)) % _GROUPS, -1)

    def fair_beliefs(number: int) -> csr_array:
        if number < 0:
            return beliefs
        others = propagation.beliefs(np.where(group == number, -1, codes), n_classes)
        return csr_array(beliefs.multiply(labelled[:, None]) + others.multiply(~labelled[:, None]))

    numbers, in_order = np.unique(group), np.argsort(np.argsort(group, kind="stable"))
    with ThreadPoolExecutor(workers) as pool:
        fair = list(pool.map(fair_beliefs, numbers))
    groups = [(np.flatnonzero(group == n), each) for n, each in zip(numbers, fair, strict=True)]
    shares = vstack([weights[rows] @ each for rows, each in groups], format="csr")[in_order]

    # The only sample of its class cannot be got right, which says nothing of the other votes.
    has_peers = np.bincount(codes[labelled], minlength=n_classes)[codes] > 1
    judged = np.flatnonzero(labelled & has_peers & (shares.sum(axis=1) > 0))

    def is_upheld(shares: csr_array) -> Array:
        return np.asarray(Votes(shares[judged], 1).suggested == codes[judged])

    lost = np.count_nonzero(~is_upheld(shares)) / len(codes)
    if hop := min(round(_SECOND_HOP_SLOPE * lost, 1), _MOST_SECOND_HOP):
        far = [second_hand_vote(weights, rows, each) for rows, each in groups]
        shares = (1 - hop) * shares + hop * vstack(far, format="csr")[in_order]
        beliefs = (1 - hop) * beliefs + hop * (weights @ beliefs)
    sharpness = fit_sharpness(shares[judged], is_upheld(shares))
    return Votes(shares, sharpness, hop), Electorate(beliefs, sharpness)


def suggest_by_set(
    graph: ConvexGraph, codes: Array, n_classes: int, set_of: Array, workers: int = 1
) -> tuple[Votes, Electorate]:
    """As `suggest`, for a `graph` of sets of copies. `set_of` is each sample's set.

    Copies do not vote for one another, with one exception. A set that holds all of a class may be
    no copies at all, but a small and tight class, and nothing else could suggest its label.
    """
    of_sets = class_of_each(codes, set_of, len(graph.columns))
    votes, electorate = suggest(graph, of_sets, n_classes, workers)
    own = of_sets[set_of]
    is_whole_class = (own >= 0) & (np.bincount(of_sets + 1)[own + 1] == 1)
    has_witness = np.bincount(set_of, codes == own)[set_of] > (codes == own)
    rows = np.flatnonzero(settled := is_whole_class & has_witness)
    certain = csr_array((np.ones(len(rows)), (rows, own[rows])), (len(codes), n_classes))
    shares = csr_array(diags_array(1.0 - settled) @ votes.shares[set_of] + certain)
    return replace(votes, shares=shares), replace(electorate, beliefs=electorate.beliefs[set_of])


def vote_weights(graph: ConvexGraph, n_columns: int | None = None) -> csr_array:
    """The say that each neighbour has in each row's vote."""
    return graph.matrix(graph.weights.astype(float) ** _VOTE_POWER, n_columns)


def second_hand_vote(weights: csr_array, rows: Array, beliefs: csr_array) -> csr_array:
    """The vote of the neighbours' neighbours on these `rows`, if each votes for its `beliefs`.

    The say that would come back to a sample itself stays with the neighbour that passed it on.
    """
    own = weights[rows]
    returned = own.multiply(weights.T.tocsr()[rows])
    echo = diags_array(returned.sum(axis=1)) @ beliefs[rows]
    vote = csr_array(own @ (weights @ beliefs) - echo + returned @ beliefs)
    return csr_array(vote.multiply(vote > _ROUNDING))
