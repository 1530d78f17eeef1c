"""A folder of digit images, in sub-folders by label, that a test lets grow and change."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from support.data import digits

_VALUES, LABELS = digits(1700)
IMAGES = (15 * _VALUES).astype(np.uint8).reshape(-1, 8, 8)
# Image n of these shows the digit n % 10.
IN_TURN = np.stack([IMAGES[digit == LABELS][:60] for digit in range(10)], axis=1).reshape(-1, 8, 8)


@dataclass(frozen=True)
class Album:
    path: Path

    def put(self, name, image):
        (file := self.path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(file)
        return name

    def add(self, numbers):
        return [self.put(f"{LABELS[i]}/{i}.png", IMAGES[i]) for i in numbers]

    def move(self, name, to):
        (self.path / to).parent.mkdir(exist_ok=True)
        (self.path / name).rename(self.path / to)

    def remove(self, name):
        (self.path / name).unlink()

    @property
    def names(self):
        return sorted(file.relative_to(self.path).as_posix() for file in self.path.rglob("*.png"))
