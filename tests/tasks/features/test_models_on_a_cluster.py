"""A cluster's workers decode the images and run the model."""

from functools import partial

import numpy as np
import pytest
from PIL import Image

from support.models import NOISE

# One worker imports torch.
pytestmark = pytest.mark.xdist_group("models")


def test_a_clusters_workers_decode_and_encode_and_each_loads_the_model_once(
    workspace, tiny, passed, start_cluster
):
    (folder := workspace.folder / "photos").mkdir()
    for number, image in enumerate(np.concatenate([NOISE, 255 - NOISE])):
        Image.fromarray(image).resize((160, 140)).save(folder / f"{number}.png")
    (folder / "cut.png").write_bytes((folder / "0.png").read_bytes()[:200])
    cluster, settings = start_cluster(2), {"features__model": str(tiny), "source__size": 32}
    record = workspace.run(folder, compute__scheduler=cluster.address, **settings)
    assert (passed, [each.id for each in record.skipped]) == ([], ["cut.png"])
    assert cluster.tasks_done()["ingest"] >= 2
    assert cluster.tasks_done()["features"] >= 4
    with cluster.client() as client:
        asked = "__import__('sys').modules['anlle.tasks.features.vision'].load_encoder.cache_info()"
        assert list(client.run(partial(eval, f"{asked}.misses", {})).values()) == [1, 1]
    local = workspace.elsewhere()
    expected = local.open(local.run(folder, **settings)).features()
    np.testing.assert_allclose(workspace.open(record).features(), expected, atol=1e-5)
