"""Pictures with texture, no two alike, and copies of them."""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter


def shot(seed, shape=(64, 64), grain=2.5):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=shape), grain)
    return (128 + 45 * noise / noise.std()).clip(0, 255).astype(np.uint8)


def edited(image, edit):
    return np.asarray(edit(Image.fromarray(image)).resize(image.shape[::-1]))


def noisy(image, seed, levels=2):
    noise = np.random.default_rng(seed).integers(-levels, levels + 1, image.shape)
    return (image + noise).clip(0, 255).astype(np.uint8)
