"""The vote behind one input's suggested label."""

from typing import Any

import numpy as np
from scipy.sparse import eye_array

from anlle.lle_ops.scores.classes import labels_of
from anlle.lle_ops.scores.suggestions import second_hand_vote, vote_weights
from anlle.tasks.results.names import Names
from anlle.tasks.results.run import Run
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.convex import ConvexView
from anlle.tasks.stages.measures import largest
from anlle.tasks.stages.split import SplitView
from anlle.tasks.stages.suggest import SuggestView


def explain_suggestion(run: Run, index: int, names: Names) -> dict[str, Any] | None:
    """For this position in `run.ids`; None in a run without labels.

    A voter's `label` is the one that it votes for: empty if it is held out or unlabelled.
    """
    suggest, convex = SuggestView.of(run), ConvexView.of(run)
    if not len(classes := suggest.classes[:]):
        return None
    input_, row, hashes = int(run.entries[index]), int(run.rows[index]), convex.hashes
    fold = int(SplitView.of(run).testing_folds(CatalogView.of(run))[input_])
    weights = vote_weights(convex.graph())
    say, own = weights[[row]], np.array([convex.sets.rows[convex.sets.of_row[row]]])
    if suggest.second_hop and (hop := suggest.second_hop[fold - 1]):
        say = (1 - hop) * say + hop * second_hand_vote(
            weights, own, eye_array(len(hashes), format="csr")
        )
    order = largest(say.data, say.nnz)
    voters, code = say.indices[order], int(suggest.suggested[input_])
    votes = labels_of(suggest.vote[fold - 1][voters], classes)
    copies = np.flatnonzero(convex.sets.of_row == convex.sets.of_row[row])
    return {
        "label": classes[code] if code >= 0 else "",
        "confidence": float(suggest.confidence[input_]) if code >= 0 else None,
        "voters": names.rows(hashes[voters], label=votes, weight=say.data[order]),
        "has_sets": bool((np.bincount(convex.sets.of_row)[convex.sets.of_row[voters]] > 1).any()),
        "left_out": names.rows(hashes[copies[copies != row]]),
    }
