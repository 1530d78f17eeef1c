"""Laying one picture over another, and measuring how well they then agree.

Nothing here is random, so the same two pictures always get the same answer.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import atanh, sqrt, tanh

import cv2
import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.copies.picture import FEWEST_PIXELS, SIDE, Keypoints, Picture, detail_of

# Pictures that agree this well may be copies, and those below `UNRELATED` count as different.
COPY, UNRELATED = 0.6, 0.55
# Two shots of one plain subject can reach `COPY`. Only from here on is a copy called checked.
CHECKED = 0.75
_VISIBLE_LEVELS = 10
_MOST_MATCHES = 48
# A keypoint's best match must be this much nearer than its second best.
_MATCH_RATIO = 0.9
_FEWEST_MATCHES = 4
_TOLERANCE_PIXELS = 3.0
_MOST_AREA_CHANGE = 5.0
_MOST_STRETCH = 2.0
_LEAST_OVERLAP = 0.3
# From this agreement on, no better alignment is looked for.
_PERFECT = 0.95
# Over few pixels, unrelated detail correlates by chance. This scales what is taken off for that.
_CHANCE = 12.0
# Different things on plain backdrops, such as garments, share their shading. That costs this much.
_ON_BACKDROPS = 0.6
# A caption or a banner may cover a quarter of a copy, along any of its sides.
_WHOLE_OR_MOST = [
    np.s_[:, :],
    *(np.s_[SIDE // 4 :, :], np.s_[: -SIDE // 4, :], np.s_[:, SIDE // 4 :], np.s_[:, : -SIDE // 4]),
]
_MIRROR = np.array([[-1.0, 0, SIDE - 1], [0, 1, 0], [0, 0, 1]])


@dataclass(frozen=True)
class Alignment:
    """`motion` is a 2 x 3 affine map from places in one picture to places in the other.

    `agreement` is the correlation of their detail where they overlap.
    """

    motion: Array
    agreement: float


def agreement(one: Picture, other: Picture) -> float:
    """Return how well two pictures agree once aligned, from 0 to 1, or NaN if they cannot tell.

    They cannot if one is blank, or if they look the same and yet their detail does not agree, as
    with two plain shapes whose only detail is noise.
    """
    if one.is_featureless or other.is_featureless:
        return np.nan
    found = align(one, other).agreement
    return np.nan if found < COPY and _look_the_same(one.grey, other.grey) else found


def align(one: Picture, other: Picture) -> Alignment:
    """Return the best way to lay `other` over `one`: as it is, or as their keypoints suggest."""
    best = Alignment(np.eye(2, 3), _correlation(one.detail, other.detail))
    if best.agreement < _PERFECT:
        # Matches differ with the picture that they start from, so both directions are tried.
        back = map(cv2.invertAffineTransform, _motions(other.keypoints, one.keypoints))
        for motion in (*_motions(one.keypoints, other.keypoints), *back):
            if (found := _agreement_under(motion, one, other)) > best.agreement:
                best = Alignment(motion, found)
    if one.has_backdrop and other.has_backdrop:
        return Alignment(best.motion, max(tanh(atanh(best.agreement) - _ON_BACKDROPS), 0))
    return best


def laid_over(image: Array, motion: Array, border: int = cv2.BORDER_CONSTANT) -> Array:
    """Return the other picture of an alignment as it looks in the frame of the first."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, motion, (SIDE, SIDE), flags=flags, borderMode=border)


def _look_the_same(one: Array, other: Array) -> bool:
    """Whether no patch of two grey pictures differs visibly, once they are equally bright."""
    difference = one - other * (one.mean() / other.mean())
    return bool(abs(cv2.blur(difference, (7, 7))).max() < _VISIBLE_LEVELS)


def _motions(one: Keypoints, other: Keypoints) -> Iterator[Array]:
    if min(len(one.places), len(other.places)) >= _FEWEST_MATCHES:
        if (motion := _fitted_motion(one, other)) is not None:
            yield motion
        if (motion := _fitted_motion(one.mirrored(), other)) is not None:
            yield motion @ _MIRROR


def _fitted_motion(one: Keypoints, other: Keypoints) -> Array | None:
    """Return the affine map that most matching keypoints follow, if a plausible one exists.

    Each match implies a shift, a turn and a scale. The match that most others roughly agree with
    picks the first set, and least squares then drops those that do not fit.
    """
    own, theirs = _matches(one.descriptors, other.descriptors)
    if len(own) < _FEWEST_MATCHES:
        return None
    start, end = one.places[own], other.places[theirs]
    turn = other.frames[theirs] / one.frames[own]
    expected = turn[:, None] * (start - start[:, None])
    agrees = abs(end - end[:, None] - expected) < _TOLERANCE_PIXELS + 0.25 * abs(expected)
    agrees &= abs(turn / turn[:, None] - 1) < 0.5
    kept = agrees[agrees.sum(axis=1).argmax()]
    places = np.column_stack([start.real, start.imag, np.ones(len(start))])
    for tolerance in _TOLERANCE_PIXELS * np.array([2, 1, 0.7]):
        # SIFT gives a place several keypoints if it has several directions.
        if len(set(end[kept].tolist())) < _FEWEST_MATCHES:
            return None
        fit = np.linalg.lstsq(places[kept], end[kept].astype(complex))[0]
        kept = abs(places @ fit - end) < tolerance
    motion = np.array([fit.real, fit.imag])
    longer, shorter = np.linalg.svd(motion[:, :2], compute_uv=False)
    is_plausible = 1 / _MOST_AREA_CHANGE < longer * shorter < _MOST_AREA_CHANGE
    return motion if is_plausible and longer < _MOST_STRETCH * shorter else None


def _matches(one: Array, other: Array) -> tuple[Array, Array]:
    """Return the rows of the descriptors that match most clearly, in each of the two."""
    cosines, rows = one @ other.T, np.arange(len(one))
    nearest = cosines.argmax(axis=1)
    best = cosines[rows, nearest]
    cosines[rows, nearest] = -1
    squared_ratio = (1 - best) / (1 - cosines.max(axis=1)).clip(min=1e-6)
    clearest = np.argsort(squared_ratio, kind="stable")[:_MOST_MATCHES]
    clearest = clearest[squared_ratio[clearest] < _MATCH_RATIO**2]
    return clearest, nearest[clearest]


def _agreement_under(motion: Array, one: Picture, other: Picture) -> float:
    # The picture that shows more has the coarser pixels, so the other is shrunk into its frame.
    if abs(np.linalg.det(motion[:, :2])) < 1:
        one, other, motion = other, one, cv2.invertAffineTransform(motion)
    overlap = laid_over(np.full((SIDE, SIDE), 255, np.uint8), motion) == 255
    if overlap.mean() * abs(np.linalg.det(motion[:, :2])) < _LEAST_OVERLAP:
        return 0.0
    moved = detail_of(laid_over(other.grey, motion, cv2.BORDER_REPLICATE))
    return _correlation(one.detail, moved * overlap)


def _correlation(one: Array, other: Array) -> float:
    """Return the correlation where both have detail, less what chance gives on so small an area."""
    in_both = (one != 0) & (other != 0)
    terms = np.stack([one * other, one * one, other * other, in_both]) * in_both
    best = 0.0
    for rows, columns in _WHOLE_OR_MOST:
        product, own, theirs, n_pixels = terms[:, rows, columns].sum(axis=(1, 2)).tolist()
        if n_pixels >= FEWEST_PIXELS and product > 0:
            cosine = min(product / sqrt(own * theirs), 1 - 1e-6)
            best = max(best, tanh(atanh(cosine) - _CHANCE * (1 / sqrt(n_pixels) - 1 / SIDE)))
    return best
