"""Spoilt pictures: those with a measure that is low in itself, and low for their collection."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.scores.sets import FEWEST_JUDGED

# The columns that `photometry.measured` gives.
MEASURES = ("sharpness", "light", "shade", "contrast")


class Fault(NamedTuple):
    """It takes a `measure` below `limit`, and below this `share` of the lower quartile of all."""

    measure: str
    limit: float
    share: float


# A picture is given the first fault that it has, since a tiny or dark one looks blurred as well.
FAULTS = {
    "tiny": Fault("side", 224, 0.35),
    "blank": Fault("contrast", 10, 0.2),
    "dark": Fault("light", 45, 0.3),
    "bright": Fault("shade", 80, 0.4),
    "blurred": Fault("sharpness", 0.17, 0.6),
}


@dataclass(frozen=True)
class Spoilt:
    """For each input, the name of its fault or "", with the measure and the limit that it is below.

    Both numbers are NaN for an input without a fault.
    """

    faults: Array
    measures: Array
    limits: Array

    @classmethod
    def among(cls, measures: Array | None, sizes: Array | None, sets: Array) -> Self:
        """Judge inputs by their (n, 4) `MEASURES` and (n, 2) sizes, where they have them.

        `sets` numbers each input's set of copies, which counts once in what is usual.
        """
        by_name = {} if measures is None else dict(zip(MEASURES, measures.T, strict=True))
        if sizes is not None:
            by_name["side"] = np.sqrt(sizes.prod(axis=1, dtype=float))
        n, distinct = len(sets), np.unique(sets, return_index=True)[1]
        found = cls(np.full(n, "", np.dtypes.StringDType()), np.full(n, np.nan), np.full(n, np.nan))
        for name, fault in FAULTS.items():
            values = by_name.get(fault.measure, np.full(n, np.nan))
            usual = values[distinct][~np.isnan(values[distinct])]
            if len(usual) >= FEWEST_JUDGED:
                limit = min(fault.limit, fault.share * np.quantile(usual, 0.25, method="higher"))
                has_it = (values < limit) & ~found.flags
                found.faults[has_it], found.limits[has_it] = name, limit
                found.measures[has_it] = values[has_it]
        return found

    @property
    def flags(self) -> Array:
        return np.asarray(~np.isnan(self.limits))
