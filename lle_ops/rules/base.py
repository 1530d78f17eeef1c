"""What a neighbour rule is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.lle_ops.blocks.runner import Runner
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.search.candidates import Candidates

# Distances this close count as equal, so that rounding cannot decide a tie.
TIE = 1e-10
# A share of all pairs among this many samples already takes about 13 GB.
ALL_PAIRS_LIMIT = 20_000

# From true distances to those that count. It keeps their order, and shortens none.
Stretch = Callable[[Array], Array]


@dataclass(frozen=True)
class Choice:
    """A rule's verdict on a block of rows.

    `keep` (n_rows, width) masks the candidates, and `threshold` (n_rows,) is the distance at which
    each row stopped.
    """

    keep: Array
    threshold: Array


@dataclass(frozen=True)
class Admission:
    """Which samples a rule fits, and the `reliability` of each, if it went by that."""

    is_fitted: Array
    reliability: Array | None = None


@dataclass(frozen=True)
class Rule(ABC):
    """A way to choose each sample's neighbours among its candidates.

    A fit asks it, in this order: `admit`, `tuned`, `surveyed`, `choose_for` and, with labels,
    `across_classes`. A new sample is placed by `choose_for` alone.

    Its fields are plain numbers, so a tuned rule can be stored and built again. `reg` is the
    regulariser that suits its neighbourhoods. Only `traits` is an array: what `surveyed` has learnt
    of each graph row.
    """

    reg: float = 1e-3
    traits: Array | None = field(default=None, compare=False, repr=False, kw_only=True)

    # Rules that repair set crowded samples aside, and restore the data's scale by default.
    repairs: ClassVar[bool] = False
    keeps_the_nearest: ClassVar[bool] = True
    # What a sample is that `admit` turns away, and how many more candidates make up for those.
    spare: ClassVar[int] = 0
    turns_away: ClassVar[str] = ""

    def regulariser(self, wanted: float | None) -> float:
        return wanted or self.reg

    def scales(self, wanted: bool | None) -> bool:
        """Whether the coordinates get the data's scale back."""
        return self.repairs if wanted is None else wanted

    @property
    @abstractmethod
    def width(self) -> int | None:
        """How many nearest candidates the rule looks at; None for all samples."""

    @abstractmethod
    def tuned(self, n_samples: int, dimension: Callable[[], float]) -> Self:
        """The rule with its automatic choices made, or an error if it cannot serve this data."""

    @abstractmethod
    def choose(self, candidates: Candidates, points: Rows) -> Choice:
        """The neighbours of a block of rows, at least one each."""

    def choose_for(
        self, queries: Rows, candidates: Candidates, points: Rows, memory: int
    ) -> Choice:
        """`choose`, for a rule that must see the rows' own features."""
        return self.choose(candidates, points)

    def admit(
        self, points: Rows, nearest: Callable[[int], Candidates], classes: Array, runner: Runner
    ) -> Admission:
        """The samples to fit; the rest are placed. `nearest(k)` lists each one's k nearest."""
        return Admission(np.ones(points.shape[0], dtype=bool))

    def surveyed(self, candidates: Candidates, points: Rows, runner: Runner) -> Self:
        """The rule with its `traits` of these graph rows."""
        return self

    def across_classes(self, points: Rows, runner: Runner) -> Stretch | None:
        """How much farther a sample of another class counts, if the rule has a say in that."""
        return None


def above_mean_similarity(distances: Array) -> Choice:
    """Keep what is strictly more similar than the row's mean, with similarity = 1 / distance.

    An infinite distance, a row's own, is not counted. Where all tie, all are kept.
    """
    counted = np.isfinite(distances)
    # A metric can make distinct samples coincide; they are then merely very similar.
    farthest = np.max(distances, axis=1, where=counted, initial=1e-150, keepdims=True)
    similarity = 1 / np.maximum(distances, 1e-15 * farthest)
    mean = similarity.sum(axis=1) / counted.sum(axis=1)
    keep = similarity > mean[:, None] * (1 + TIE)
    tied = ~keep.any(axis=1)
    keep[tied] = counted[tied]
    return Choice(keep, 1 / mean)


def require_all_pairs_affordable(rule: str, n_samples: int) -> None:
    if n_samples > ALL_PAIRS_LIMIT:
        pairs = n_samples**2
        raise InputError(
            f"The {rule!r} rule keeps a share of all pairs: for {n_samples:,} samples, 40% of them "
            f"are {0.4 * pairs:,.0f} edges and about {32 * pairs / 1e9:,.0f} GB of memory. It "
            f"takes at most {ALL_PAIRS_LIMIT:,} samples; use the 'adaptive' rule, which is bounded."
        )
