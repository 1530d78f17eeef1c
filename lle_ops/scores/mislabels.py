"""Wrong labels: how far the samples around an input side with another label than its own.

With W the convex weights, S is W + Wᵀ with rows that sum to 1, and Y the labels as one-hot rows:

    support = (1 - h) S Y + h (S² - diag S²) Y,    score = rival / (rival + own),

where `own` is the support for the input's label and `rival` that of the strongest other. Labels
that lose such a vote have little say in the next. Copies count as one sample, so that none vouches
for another.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array, diags_array

from anlle.lle_ops.blocks.rows import Array, slices
from anlle.lle_ops.blocks.runner import Runner, joined
from anlle.lle_ops.neighbors.convex_graph import ConvexGraph
from anlle.lle_ops.scores.leading import leading_classes

# h: the say of the neighbours' neighbours, which tell overlapping classes from wrong labels.
_SECOND_HOP = 0.3
_ROUNDS = 3
# Every label is granted this much support, so that a few faint votes convict nobody.
_BENEFIT_OF_DOUBT = 0.01
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Verdicts:
    """For each input: the support for its own label, its `rival` class, and that one's support.

    They are NaN and -1 without a label.
    """

    own_support: Array
    rival: Array
    rival_support: Array

    @classmethod
    def withheld(cls, n_inputs: int) -> "Verdicts":
        """Verdicts that say nothing of any input."""
        own, against = np.full((2, n_inputs), np.nan)
        return cls(own, np.full(n_inputs, -1, np.int32), against)

    @property
    def score(self) -> Array:
        """0 to 1, higher is more suspect; one half where the votes are even or there are none."""
        both = self.own_support + self.rival_support + 2 * _BENEFIT_OF_DOUBT
        return np.asarray((self.rival_support + _BENEFIT_OF_DOUBT) / both)

    def winners(self, codes: Array) -> Array:
        """For inputs with these labels, the class with most support, or -1 where nobody votes."""
        return np.where(self.own_support > self.rival_support, codes, self.rival)


def judge_labels(
    graph: ConvexGraph, first_copy: Array, rows: Array, codes: Array, runner: Runner
) -> Verdicts:
    """The verdicts on inputs that lie in `rows` of the graph and have the class `codes`, or -1.

    `first_copy` names a row for each row of the graph, the same one for all copies.
    """
    n, labelled = len(first_copy), np.flatnonzero(codes >= 0)
    verdicts = Verdicts.withheld(len(rows))
    own, against = verdicts.own_support, verdicts.rival_support
    if not len(labelled):
        return verdicts
    say, node, given = _say(graph, first_copy), first_copy[rows[labelled]], codes[labelled]
    n_labels, trust = np.bincount(node, minlength=n), np.ones(len(node))
    echo, votes = _SECOND_HOP * say.multiply(say.T).sum(axis=1), n_labels > 0
    turnout = say @ ((1 - _SECOND_HOP) * votes + _SECOND_HOP * (say @ votes)) - echo * votes
    for _ in range(_ROUNDS):
        ballots = csr_array((trust / n_labels[node], (node, given)), (n, given.max() + 1))
        passed_on = (1 - _SECOND_HOP) * ballots + _SECOND_HOP * (say @ ballots)
        count = partial(_count, say, ballots, passed_on, echo, turnout)
        parts = slices(len(node), _ROWS_AT_ONCE)
        counted = runner.run([partial(count, node[part], given[part]) for part in parts])
        own[labelled], against[labelled] = joined(counted, "own"), joined(counted, "against")
        verdicts.rival[labelled] = joined(counted, "rival")
        trust = np.minimum(2 * (1 - verdicts.score[labelled]), 1)
    return verdicts


def _say(graph: ConvexGraph, first_copy: Array) -> csr_array:
    """Return S, the share that each neighbour has in each row's vote.

    A group of copies votes as one: its weights are gathered in its first row and column.
    """
    weights, n = graph.matrix(graph.weights).tocoo(), len(first_copy)
    row, column = first_copy[weights.row], first_copy[weights.col]
    apart = row != column
    merged = _as_shares(csr_array((weights.data[apart], (row[apart], column[apart])), (n, n)))
    return _as_shares(merged + merged.T)


def _as_shares(matrix: csr_array) -> csr_array:
    return csr_array(diags_array(1 / matrix.sum(axis=1).clip(min=1e-30)) @ matrix)


def _count(
    say: csr_array,
    ballots: csr_array,
    passed_on: csr_array,
    echo: Array,
    turnout: Array,
    nodes: Array,
    codes: Array,
) -> dict[str, Array]:
    """Count the votes on some labels: the support for each, its rival, and that one's support.

    A row's supports sum to its `turnout`, the labelled share of its vote, however far the voters
    are trusted.
    """
    given = np.arange(len(nodes)), codes
    counted = (say[nodes] @ passed_on - diags_array(echo[nodes]) @ ballots[nodes]).maximum(0)
    support = csr_array(diags_array(turnout[nodes].clip(min=0)) @ _as_shares(counted))
    own = support[given]
    rival, against = leading_classes(support - csr_array((own, given), support.shape))
    return {"own": own, "rival": rival, "against": against}
