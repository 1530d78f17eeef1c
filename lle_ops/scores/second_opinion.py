"""A second opinion on each label, from a regression that sees whole classes where a vote is local.

With r the regression's scores for a sample, from a fit that has not seen its label, the odds of the
vote against that label are multiplied by exp(2 (r of the rival - r of the label)). Each r is taken
less its class's share of the labels, so a regression that has learnt nothing changes nothing.
"""

from functools import partial

import numpy as np
from scipy.special import expit, logit

from anlle.lle_ops.blocks.rows import Array, Rows, slices, subset
from anlle.lle_ops.blocks.runner import ThreadRunner, joined
from anlle.lle_ops.scores.mislabels import Verdicts
from anlle.lle_ops.scores.ridge import Ridge, rows_to_learn_from

_WEIGHT = 2
_VALUES_AT_ONCE = 1 << 21


def mislabel_scores(
    points: Rows,
    rows: Array,
    codes: Array,
    examples: Array,
    verdicts: Verdicts,
    runner: ThreadRunner,
) -> Array:
    """Return each input's score, from 0 to 1, or NaN where its class in `codes` is -1.

    `rows` has each input's row of `points`, the same one for all copies. The regression learns from
    the inputs `examples`, of which no two are copies.
    """
    examples = examples[np.argsort(rows[examples])]
    learnt = examples[rows_to_learn_from(codes[examples])]
    ridge = Ridge.fit(subset(points, rows[learnt]), codes[learnt])
    learnt_as = np.full(points.shape[0], -1)
    learnt_as[rows[learnt]] = codes[learnt]

    labelled, lead = np.flatnonzero(codes >= 0), np.zeros(len(rows))
    labelled = labelled[np.argsort(rows[labelled])]

    def lead_of_rival(inputs: Array) -> dict[str, Array]:
        distinct, row = np.unique(rows[inputs], return_inverse=True)
        reduced = ridge.reduced(subset(points, distinct))[row]
        rival, own = (
            ridge.left_out_gain(reduced, asked[inputs], learnt_as[rows[inputs]])
            for asked in (verdicts.rival, codes)
        )
        return {"lead": rival - own}

    spans = slices(len(labelled), _VALUES_AT_ONCE // max(points.shape[1], 256))
    lead[labelled] = joined(
        runner.run([partial(lead_of_rival, labelled[at]) for at in spans]), "lead"
    )
    # Far outside the samples that it learnt from, a regression's scores have no bounds.
    return np.asarray(expit(logit(verdicts.score) + _WEIGHT * lead.clip(-1, 1)))
