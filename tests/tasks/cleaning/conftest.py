import numpy as np
import pytest

from support.album import IN_TURN, Album


@pytest.fixture
def faulty(workspace):
    """A finished run on digits in train and test, with one fault of each of four kinds."""
    album = Album(workspace.folder / "album")
    for n in range(300):
        album.put(f"{'test' if n % 7 == 0 else 'train'}/{n % 10}/{n}.png", IN_TURN[n])
    album.put("train/5/wrong.png", IN_TURN[300])
    album.put("train/1/twin.png", IN_TURN[1])
    album.put("train/0/leak.png", IN_TURN[0])
    album.put("train/3/noise.png", np.random.default_rng(0).integers(256, size=(8, 8), dtype="u1"))
    workspace.run(album.path, stages__targets="findings")
    return album
