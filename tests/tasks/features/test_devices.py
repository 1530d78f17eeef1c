"""`features.device` and `features.precision`."""

import numpy as np
import pytest

from anlle.lle_ops.errors import AnlleError, InputError
from support.models import NOISE, vectors
from support.workspace import computed

# One worker imports torch.
pytestmark = pytest.mark.xdist_group("models")


def test_bfloat16_gives_other_but_nearly_equal_vectors_and_a_device_changes_no_key(
    workspace, tiny, monkeypatch
):
    from anlle.tasks.features import devices

    settings = {"features__model": tiny, "embedding__dims": [2]}
    exact = workspace.open(workspace.run(NOISE, **settings)).features()
    assert computed(workspace.run(NOISE, features__device="cpu", **settings)) == set()
    monkeypatch.setattr(devices, "_product_seconds", lambda dtype: 3 / dtype.itemsize)
    record = workspace.run(NOISE, features__precision="bfloat16", **settings)
    rough = (run := workspace.open(record)).features()
    cosine = (exact * rough).sum(axis=1) / np.prod(np.linalg.norm([exact, rough], axis=2), axis=0)
    assert (rough != exact).any()
    assert cosine.min() > 0.999
    assert any("takes 2.0 times as long" in warning for warning in record.warnings)
    assert run.embed(NOISE[:3]).distances[:, 0].max() < 0.02 * np.linalg.norm(rough[0])


def test_an_absent_device_is_named(workspace, tiny, monkeypatch):
    from anlle.tasks.features import devices

    monkeypatch.setitem(devices._IS_PRESENT, "cuda", lambda: False)
    with pytest.raises(InputError, match=r"is 'cuda', but torch .* finds no such device"):
        workspace.run(NOISE, features__model=tiny, features__device="cuda")


def test_a_full_device_gets_smaller_batches_and_finished_vectors_are_kept(
    workspace, tiny, monkeypatch
):
    import torch

    from anlle.tasks.features.vision import Encoder

    forward, room, done = Encoder._forward, [40], []

    def cramped(self, samples):
        if len(samples) > 1 or len(done) >= room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        done.append(None)
        return forward(self, samples)

    expected = vectors(NOISE, tiny)
    monkeypatch.setattr(Encoder, "_forward", cramped)
    settings = {"features__model": tiny, "embedding__dims": [2], "compute__workers": 1}
    with pytest.raises(AnlleError, match="too little free memory for one image"):
        workspace.run(NOISE, **settings)
    room[0] = np.inf
    found = workspace.open(workspace.run(NOISE, **settings)).features()
    assert len(done) == 40 + len(NOISE) - 32
    np.testing.assert_allclose(found, expected, atol=1e-5)
