"""Images of more than 8 bits: scaling them to 8, and noticing when that loses most of them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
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


def in_range(images: Array, range_: Range | None) -> Array:
    """An array's images scaled to 8 bits by `source.range`, as image files are."""
    # Values that are not finite stay, so that `content_hashes` refuses them and names their row.
    if range_ is None or images.dtype == np.uint8 or not np.isfinite(images).all():
        return images
    return to_levels(images, NO_SPAN, range_)


def spans_of(images: Array) -> list[Span]:
    """The span of each image in an array of 16 bits, not counting its opacity."""
    colours = (images[..., :3] if images.ndim == 4 else images).reshape(len(images), -1)
    ends = zip(colours.min(axis=1).tolist(), colours.max(axis=1).tolist(), strict=True)
    return [Span(low, high, 65535) for low, high in ends]


def range_warnings(spans: Sequence[tuple[float, float, float]], range_: Range | None) -> list[str]:
    """Raise an error if deep images lose most of their levels, which leaves them nearly blank.

    It is only a warning if the user chose the range, or if few of the images are deep. The range is
    never guessed: the guess would change as the collection grows, and every sample with it.
    """
    deep = [Span(*span) for span in spans if span != NO_SPAN]
    if not deep or not (advice := _lost_levels(deep, range_)):
        return []
    if range_ is None and len(deep) > _ODD_SHARE * len(spans):
        raise InputError(advice)
    return [advice]


def _lost_levels(deep: list[Span], range_: Range | None) -> str:
    """Advice if the images of the commonest depth use little of their range, and otherwise ""."""
    [(full, _)] = Counter(span.full for span in deep).most_common(1)
    black, white = range_ or (0, full)
    lows, highs, _ = np.array([span for span in deep if span.full == full], float).T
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
