import pytest

from support.album import IMAGES, Album


@pytest.fixture
def photos(tmp_path):
    """12 images of its own, and 100 on a disk that is mounted at `nas`."""
    album = Album(tmp_path / "photos")
    for i in range(112):
        album.put(f"{'own' if i < 12 else 'nas'}/{i}.png", IMAGES[i])
    return album
