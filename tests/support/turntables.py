"""Objects seen from all sides, of which the first few look much the same from every side."""

import numpy as np


def loops(objects=12, views=72, symmetric=3, size=0.08, noise=0.01, apart=0.6, seed=0):
    """A closed curve for each object, in 48 features. `size` scales those of the symmetric ones."""
    rng = np.random.default_rng(seed)
    orders = np.arange(1, 4)
    phases = np.exp(2j * np.pi * np.outer(np.arange(views) / views, orders)) / orders
    shapes = rng.normal(size=(objects, 3, 48)) + 1j * rng.normal(size=(objects, 3, 48))
    shapes[:symmetric] *= size
    points = (phases @ shapes).real + rng.normal(0, apart, (objects, 1, 48))
    return rng.normal(points, noise).reshape(-1, 48)


def silhouettes(objects=12, views=72, symmetric=3, size=0.03, noise=1.0, seed=0):
    """24 x 24 images of shaded shapes that turn. `size` is how far the first are from round."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[-1:1:24j, -1:1:24j].reshape(2, -1)
    angle = np.arctan2(y, x) - np.linspace(0, 2 * np.pi, views, endpoint=False)[:, None]
    images = []
    for number in range(objects):
        lobes = sum(rng.uniform(0.3, 1) * np.cos(k * angle + rng.uniform(0, 7)) for k in (1, 2, 3))
        outline = rng.uniform(0.4, 0.7) * (1 + 0.2 * (size if number < symmetric else 1) * lobes)
        inside = 1 / (1 + np.exp(25 * (np.hypot(x, y) - outline)))
        images.append(rng.uniform(100, 240) * inside)
    return rng.normal(np.vstack(images), noise).clip(0, 255).round().astype(np.uint8)
