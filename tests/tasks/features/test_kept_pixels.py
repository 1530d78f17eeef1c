"""`source.keep_pixels = false`, which leaves only vectors and thumbnails in the store."""

import numpy as np
import pytest
from PIL import Image

from support.models import NOISE
from support.workspace import computed, flip_a_bit

# One worker imports torch.
pytestmark = pytest.mark.xdist_group("models")


def test_without_its_pixels_a_collection_still_grows_shows_and_verifies(workspace, tiny, passed):
    (folder := workspace.folder / "photos").mkdir()
    settings = {"features__model": tiny, "embedding__dims": [2], "source__keep_pixels": False}

    def grow(stop, **more):
        for number in range(len(list(folder.iterdir())), stop):
            Image.fromarray(NOISE[number, :3, :3]).resize((200, 150)).save(folder / f"{number}.jpg")
        return workspace.run(folder, **settings | more)

    def n_pixels():
        return len(workspace.open().store.segment_set("uint8-224x224x3").hashes())

    grow(20)
    assert computed(grow(20)) == set()
    run = workspace.open(grow(24))
    assert (len(passed), n_pixels()) == (24, 0)
    shown = run.images([run.rows[run.ids.tolist().index("5.jpg")]])[0]
    assert (
        np.abs(shown - np.asarray(Image.open(folder / "5.jpg").resize((96, 96)), float)).mean() < 4
    )
    for command in (
        "verify",
        "inspect --stage ingest --plot",
        "explain 5.jpg --plot",
        "gc --keep 1",
    ):
        assert workspace.anlle(*command.split()).status == 0
    assert workspace.anlle("report", "-o", "site/").status == workspace.anlle("verify").status == 0

    kept = grow(24, source__keep_pixels=True, name="kept")
    grow(26)
    assert (len(passed), n_pixels()) == (26, 24)
    assert workspace.open(kept).images([0]).shape == (1, 224, 224, 3)

    flip_a_bit(next(workspace.store.glob("segments/model-*/*/values/c/0/0")))
    assert workspace.open(grow(26)).features().shape == (26, 16)
    assert workspace.anlle("verify").status == 0
