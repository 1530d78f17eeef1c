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


LACK_OF_MEMORY = [
    ("mps", "MPS backend out of memory (MPS allocated: 8.00 GB, max allowed: 9.07 GB)."),
    ("cuda", "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ("cuda", "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
]


def failing_network(message):
    import torch

    class Network(torch.nn.Module):
        def to(self, device):
            raise RuntimeError(message)

    return Network()


@pytest.mark.parametrize(("name", "message"), LACK_OF_MEMORY)
def test_each_back_ends_lack_of_memory_is_recognised(transformers, name, message):
    from anlle.tasks.features.devices import Device

    def forward(batch):
        if len(batch) > 3:
            raise RuntimeError(message)
        return batch

    device = Device(name, "float32")
    np.testing.assert_array_equal(np.concatenate(device.in_batches(forward, NOISE, 2)), NOISE)
    with pytest.raises(AnlleError, match=f"{name} has too little free memory for the model"):
        device.taking(failing_network(message))


def test_a_lack_of_main_memory_is_not_answered_with_the_cpu(transformers):
    import torch

    from anlle.tasks.features.devices import Device

    with pytest.raises(AnlleError, match=r"memory for one image\. Free some, or choose a smaller"):
        Device("cpu", "float32").in_batches(lambda batch: torch.empty(2**60), NOISE[:2], 1)


def test_another_failure_is_not_taken_for_a_lack_of_memory(transformers):
    from anlle.tasks.features.devices import Device

    device, network = Device("cuda", "float32"), failing_network("CUBLAS_STATUS_NOT_SUPPORTED")
    with pytest.raises(RuntimeError, match="NOT_SUPPORTED"):
        device.taking(network)
    with pytest.raises(RuntimeError, match="NOT_SUPPORTED"):
        device.in_batches(network.to, NOISE, 1)


@pytest.mark.parametrize("of_the_host", ["ieee", "tf32"])
def test_convolutions_are_exact_and_the_hosts_setting_comes_back(transformers, of_the_host):
    from torch.backends import cudnn

    from anlle.tasks.features.devices import Device

    cudnn.conv.fp32_precision = of_the_host
    try:
        with Device("cuda", "float32").computing():
            assert cudnn.conv.fp32_precision == "ieee"
        assert cudnn.conv.fp32_precision == of_the_host
    finally:
        cudnn.conv.fp32_precision = "tf32"
