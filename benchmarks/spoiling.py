"""Ways to spoil a photograph, each at a random strength."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageFilter
from scipy.ndimage import convolve

Random = np.random.Generator


def defocused(image: Image.Image, random: Random) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(random.uniform(1.5, 5)))


def enlarged(image: Image.Image, random: Random) -> Image.Image:
    return _shrunk(image, random.uniform(4, 8)).resize(image.size, Image.Resampling.BICUBIC)


def shaken(image: Image.Image, random: Random) -> Image.Image:
    """The image smeared along a line of 9 to 21 pixels, at any angle."""
    radius, angle = int(random.integers(4, 11)), random.uniform(0, np.pi)
    steps, line = np.linspace(-radius, radius, 200), np.zeros((2 * radius + 1,) * 2)
    y, x = (np.rint(radius + steps * each).astype(int) for each in (np.sin(angle), np.cos(angle)))
    np.add.at(line, (y, x), 1 / len(steps))
    return _from_levels(convolve(np.asarray(image, float), line[..., None]))


def darkened(image: Image.Image, random: Random) -> Image.Image:
    return _from_levels(np.asarray(image) * random.uniform(0.06, 0.17))


def brightened(image: Image.Image, random: Random) -> Image.Image:
    """The image overexposed, and veiled by stray light."""
    return _from_levels(np.asarray(image) * random.uniform(0.7, 1.5) + random.uniform(170, 210))


def blanked(image: Image.Image, random: Random) -> Image.Image:
    """One colour, with a little noise."""
    return _from_levels(random.normal(random.uniform(0, 255, 3), 1, np.shape(image)))


def tiny(image: Image.Image, random: Random) -> Image.Image:
    return _shrunk(image, random.uniform(4, 16))


def _shrunk(image: Image.Image, factor: float) -> Image.Image:
    size = round(image.width / factor), round(image.height / factor)
    return image.resize(size, Image.Resampling.LANCZOS)


def _from_levels(levels: np.ndarray) -> Image.Image:
    return Image.fromarray(np.rint(levels).clip(0, 255).astype(np.uint8))


# For each way: the `quality` that it should be given, and how it is done.
SPOILERS: dict[str, tuple[str, Callable[[Image.Image, Random], Image.Image]]] = {
    "defocus": ("blurred", defocused),
    "enlargement": ("blurred", enlarged),
    "motion": ("blurred", shaken),
    "dark": ("dark", darkened),
    "bright": ("bright", brightened),
    "blank": ("blank", blanked),
    "tiny": ("tiny", tiny),
}
