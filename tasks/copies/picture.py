"""A picture as the comparison needs it: grey, square, with its keypoints and its fine detail."""

from cmath import rect
from dataclasses import dataclass
from math import radians

import cv2
import numpy as np

from anlle.lle_ops.blocks.rows import Array

SIDE = 96
# The most memory that one takes, with its keypoints and its detail.
PICTURE_BYTES = 128_000
_MOST_KEYPOINTS = 150
_KEYPOINT_CONTRAST = 0.015
# Detail is what lies between two blurs of these widths, in pixels.
_FINE, _COARSE = 1.3, 4.3
# Detail fainter than this many grey levels is mostly noise, and is not amplified.
_NOISE = 2.0
_LEAST_DETAIL = 0.15
# A backdrop is one grey level, give or take a few, that covers at least this share of a picture.
_BACKDROP_SHARE, _BACKDROP_LEVELS = 0.1, 2
_PLAIN_PATCH, _OUTLINE = np.ones((7, 7), np.uint8), np.ones((15, 15), np.uint8)
FEWEST_PIXELS = 100


@dataclass(frozen=True)
class Keypoints:
    """Each one's place as x + iy, its size and direction as one complex number, and its look."""

    places: Array
    frames: Array
    descriptors: Array

    def mirrored(self) -> "Keypoints":
        """Return the keypoints of the mirror image, without searching it.

        A SIFT descriptor is a 4 x 4 grid of histograms over 8 directions, laid along the
        keypoint's own direction. A mirror reverses the grid's rows and the sense of the directions.
        """
        grids = self.descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)]
        return Keypoints(SIDE - 1 - self.places.conj(), -self.frames.conj(), grids.reshape(-1, 128))


class Picture:
    """`grey` is uint8, of any shape. The keypoints are found once, when first needed."""

    def __init__(self, grey: Array) -> None:
        method = cv2.INTER_AREA if min(grey.shape) > SIDE else cv2.INTER_CUBIC
        self.grey: Array = cv2.resize(grey, (SIDE, SIDE), interpolation=method)
        self.detail = detail_of(self.grey)
        shown = self.detail[self.detail != 0]
        self.has_backdrop = len(shown) < (1 - _BACKDROP_SHARE) * SIDE**2
        self.is_featureless = bool(len(shown) < FEWEST_PIXELS or shown.std() < _LEAST_DETAIL)
        self._keypoints: Keypoints | None = None

    @property
    def keypoints(self) -> Keypoints:
        # In Python 3.11, a cached_property would let only one thread search at a time.
        if self._keypoints is None:
            self._keypoints = _keypoints_of(self.grey)
        return self._keypoints


def _keypoints_of(grey: Array) -> Keypoints:
    sift = cv2.SIFT.create(_MOST_KEYPOINTS, contrastThreshold=_KEYPOINT_CONTRAST)
    found, histograms = sift.detectAndCompute(grey, None)
    counts = np.array(histograms if found else [], np.float32).reshape(-1, 128)
    frames = [rect(each.size, radians(each.angle)) for each in found]
    return Keypoints(
        np.array([complex(*each.pt) for each in found], np.complex64),
        np.array(frames, np.complex64),
        # Roots of shares have length 1, and compare better than the counts do (RootSIFT).
        np.sqrt(counts / counts.sum(axis=1, keepdims=True).clip(min=1)),
    )


def detail_of(grey: Array) -> Array:
    """Return the edges and texture over the local contrast, which recolouring leaves alike.

    It is 0 on a plain backdrop and along the outline against it, since different things of one
    shape agree there.
    """
    subject = _subject(grey)
    values, nearby = grey * subject, _blurred(subject, _COARSE) + 1e-6
    fine = _blurred(values, _FINE) / (_blurred(subject, _FINE) + 1e-6)
    band = subject * (fine - _blurred(values, _COARSE) / nearby)
    return np.asarray(band / np.sqrt(_blurred(band * band, _COARSE) / nearby + _NOISE**2))


def _subject(grey: Array) -> Array:
    """Return 1 for each pixel that counts, and 0 for those in or beside a plain area.

    Without a backdrop every pixel counts, so that a clear sky does not cost a skyline.
    """
    brightest, darkest = cv2.dilate(grey, _PLAIN_PATCH), cv2.erode(grey, _PLAIN_PATCH)
    is_plain = brightest - darkest <= 2 * _BACKDROP_LEVELS
    level = int(np.bincount(grey[is_plain], minlength=1).argmax())
    backdrop = is_plain & (abs(grey.astype(np.int16) - level) <= _BACKDROP_LEVELS)
    if backdrop.mean() < _BACKDROP_SHARE:
        return np.ones(grey.shape, np.float32)
    return np.asarray(cv2.dilate(is_plain.astype(np.uint8), _OUTLINE) == 0, np.float32)


def _blurred(values: Array, width: float) -> Array:
    taps = 2 * round(2.5 * width) + 1
    return cv2.GaussianBlur(values, (taps, taps), width)
