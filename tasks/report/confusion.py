"""Which labels are taken for which, as the page's matrix and its list of the worst pairs."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Self

from anlle.lle_ops.blocks.rows import Array

_MOST_LABELS = 60
_MOST_PAIRS = 12


@dataclass(frozen=True)
class Pair:
    """`count` of the `total` scored inputs with this label were taken for `predicted`."""

    label: str
    predicted: str
    count: int
    total: int


@dataclass(frozen=True)
class Confusion:
    """The matrix has `labels`: the most confused of `n_labels`. `worst` is of them all."""

    labels: list[str]
    n_labels: int
    counts: dict[tuple[str, str], int]
    worst: list[Pair]
    n_pairs: int

    @classmethod
    def of(cls, truth: Array, predicted: Array) -> Self:
        scored = (truth != "") & (predicted != "")
        counts = Counter(zip(truth[scored].tolist(), predicted[scored].tolist(), strict=True))
        totals = Counter(truth[scored].tolist())
        wrong = [Pair(a, b, count, totals[a]) for (a, b), count in counts.most_common() if a != b]
        involved = Counter(dict.fromkeys(totals, 0))
        for pair in wrong:
            involved.update({pair.label: pair.count, pair.predicted: pair.count})
        labels = sorted((label for label, _ in involved.most_common(_MOST_LABELS)), key=_naturally)
        return cls(labels, len(involved), counts, wrong[:_MOST_PAIRS], len(wrong))


def _naturally(label: str) -> str:
    """Puts s2 before s10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), label)
