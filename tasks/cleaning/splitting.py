"""A new split into parts, which keeps copies and groups whole and holds still as inputs arrive."""

import re
from collections.abc import Mapping

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.scores.classes import class_codes
from anlle.lle_ops.scores.dealing import dealt
from anlle.tasks.results.review import Review
from anlle.tasks.sources.base import TEXT
from anlle.tasks.stages.copies import CopiesView

_SHARE = re.compile(r"\s*([^\W_][\w-]*)\s*[=:]\s*(\d*\.?\d+)\s*(%?)\s*")


def parse_shares(text: str) -> dict[str, float]:
    """Return the shares of a text such as `train=0.8,test=0.2`, which may also be percentages."""
    found = [_SHARE.fullmatch(each) for each in text.split(",")]
    shares = {each[1]: float(each[2]) for each in found if each}
    if len({name.casefold() for name in shares}) < max(len(found), 2) or not all(shares.values()):
        raise InputError(
            "--split takes two or more parts with their shares, such as "
            f"train=0.8,val=0.1,test=0.1, not {text!r}."
        )
    total = sum(shares.values())
    if not any(abs(total / whole - 1) < 0.011 for whole in (1, 100)):
        raise InputError(f"The shares of --split add up to {total:g}. Make that 1, or 100.")
    return {name: share / total for name, share in sorted(shares.items())}


def split_anew(
    review: Review, shares: Mapping[str, float], earlier: Mapping[str, str], *, keeps_copies: bool
) -> Array:
    """Return each input's part. One whose content has an `earlier` part stays in it.

    The rest are dealt out in the order of the runs that brought them. So a first split of a grown
    collection repeats what a split before it grew would have done, and only then goes on.
    """
    run, table, names = review.run, review.cases.table, list(shares)
    sets = CopiesView.of(run).first_copy[:][run.rows]
    groups = _linked(sets, class_codes(table["group"])[1])
    classes = class_codes(review.standing.labels)[1] + 1
    number_of = {name: number for number, name in enumerate(names)}
    before = np.array([number_of.get(earlier.get(each, ""), -1) for each in table["hash"].tolist()])
    votes = np.zeros((groups.max() + 1, len(names)))
    np.add.at(votes, (groups[before >= 0], before[before >= 0]), 1)
    part_of_group = np.where(votes.any(axis=1), votes.argmax(axis=1), -1)

    night = np.unique(table["arrival"], return_inverse=True)[1]
    # Rows are in the order of content hashes: a random one, which does not depend on any name.
    counted = np.lexsort((run.rows, night))
    counted = counted[review.standing.is_kept[counted]]
    if not keeps_copies:
        counted = counted[np.sort(np.unique(sets[counted], return_index=True)[1])]
    is_open = part_of_group[groups[counted]] < 0
    for last in np.unique(night[counted[is_open]]):
        there = counted[(night[counted] <= last) | ~is_open]
        own, first, inverse = np.unique(groups[there], return_index=True, return_inverse=True)
        order = np.argsort(first)
        fixed, in_order = part_of_group[own[order]], np.argsort(order)[inverse]
        wanted = np.array(list(shares.values()))
        part_of_group[groups[there]] = dealt(in_order, classes[there], wanted, fixed)
    return np.array(names, TEXT)[part_of_group[groups]]


def _linked(sets: Array, groups: Array) -> Array:
    """Number the inputs so that those of one set of copies, or of one group, share a number."""
    grouped, n_sets = np.flatnonzero(groups >= 0), sets.max() + 1
    size = n_sets + groups.max() + 1
    links = csr_array(
        (np.ones(len(grouped)), (sets[grouped], n_sets + groups[grouped])), (size, size)
    )
    return np.asarray(connected_components(links, directed=False)[1][sets])
