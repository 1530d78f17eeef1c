"""Images of more than 8 bits: scaling them to 8, and noticing when that loses most of them."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.sources.base import UnreadableError

Range = tuple[float, float]

# Images that use less of their depth keep at most 64 of the 256 levels.
_DIM_SHARE = 1 / 4
# The share of images that may be brighter or darker than the rest without hiding that it is dim.
_ODD_SHARE = 0.1


class Span(NamedTuple):
    """A deep image's lowest and highest value, and the highest that its depth stands for."""

    low: float
    high: float
    full: float


NO_SPAN = Span(0, 0, 0)


def to_levels(values: Array, span: Span, range_: Range | None) -> Array:
    """uint8, clipped to `range_` if there is one, and otherwise scaled by the depth."""
    if np.isnan(span.low):
        raise UnreadableError("some of its values are not numbers (NaN)")
    if range_ is None:
        levels = np.multiply(values, 255 / span.full, dtype=np.float32)
    else:
        black, white = range_
        levels = np.subtract(values, black, dtype=np.float64)
        levels *= 255 / (white - black)
        np.clip(levels, 0, 255, out=levels)
    np.rint(levels, out=levels)
    if not 0 <= levels.min() <= levels.max() <= 255:
        raise UnreadableError(
            f"it has values outside 0 to {span.full:g}, from {span.low:g} to {span.high:g}; "
            "set source.range to the values of black and white"
        )
    return levels.astype(np.uint8)


def lost_levels(spans: Iterable[Span], range_: Range | None) -> str:
    """Advice if the images of the commonest depth use little of their range, and otherwise ""."""
    deep = [span for span in spans if span.full]
    if not deep:
        return ""
    [(full, _)] = Counter(span.full for span in deep).most_common(1)
    black, white = range_ or (0, full)
    lows, highs, _ = np.array([span for span in deep if span.full == full]).T
    floor = max(np.quantile(lows, _ODD_SHARE, method="lower"), black)
    ceiling = min(np.quantile(highs, 1 - _ODD_SHARE, method="higher"), white)
    room = _DIM_SHARE * (white - black)
    if ceiling - floor >= room:
        return ""
    usual = (highs.clip(max=white) - floor < room) & (ceiling - lows.clip(min=black) < room)
    low, high = lows[usual].min(initial=np.inf), highs[usual].max(initial=-np.inf)
    if low >= high:
        return ""
    return (
        f"Images of more than 8 bits have values from {low:g} to {high:g}, but are scaled as if "
        f"they ran from {black:g} to {white:g}, which loses most of their levels. "
        f"To keep them, set source.range to [{low:g}, {high:g}]."
    )
