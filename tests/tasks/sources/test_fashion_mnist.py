import gzip
import hashlib
from dataclasses import replace

import numpy as np
import pytest

from anlle.configs.loading import load_config
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.arrays.idx import read_idx
from anlle.tasks.sources.datasets import named


def idx(values, code=0x08):
    return (
        bytes([0, 0, code, values.ndim])
        + np.array(values.shape, ">u4").tobytes()
        + values.tobytes()
    )


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(("code", "dtype"), [(0x08, "u1"), (0x0B, ">i2"), (0x0E, ">f8")])
def test_idx_is_read_in_native_byte_order(tmp_path, pack, code, dtype):
    values = np.arange(24).reshape(2, 3, 4).astype(dtype)
    (path := tmp_path / "file").write_bytes(pack(idx(values, code)))
    np.testing.assert_array_equal(read_idx(path), values)
    assert read_idx(path).dtype.isnative


WHOLE = idx(np.arange(9, dtype="u1"))


@pytest.mark.parametrize(
    "content",
    [b"", b"hello", WHOLE[:6], WHOLE[:-1], WHOLE + b"x", gzip.compress(WHOLE, mtime=0)[:-9]],
)
def test_broken_idx_is_refused(tmp_path, content):
    (path := tmp_path / "broken").write_bytes(content)
    with pytest.raises(InputError, match="broken"):
        read_idx(path)


def test_the_data_folder_precedes_the_system_and_only_content_is_checked(tmp_path, monkeypatch):
    checksum = hashlib.sha256(WHOLE).hexdigest()
    file = replace(named.FASHION_MNIST[0], sha256=checksum, urls=(), installed=tmp_path)
    own = tmp_path / "data" / "fashion-mnist" / file.name
    own.parent.mkdir(parents=True)
    monkeypatch.setenv("ANLLE_DATA_DIR", str(tmp_path / "data"))
    (tmp_path / file.name).write_bytes(gzip.compress(WHOLE, 9))
    assert file.fetch() == tmp_path / file.name
    own.write_bytes(gzip.compress(WHOLE, 0))
    assert file.fetch() == own
    for wrong in (gzip.compress(WHOLE[:-1]), b"not gzip"):
        own.write_bytes(wrong)
        with pytest.raises(InputError, match="wrong checksum"):
            file.fetch()


def test_the_preset_is_the_published_split():
    folder = named.FASHION_MNIST[0].installed
    if not folder.is_dir():
        pytest.skip("needs Debian's dataset-fashion-mnist")
    config = load_config("fashion-mnist", {"source.path": str(folder)})
    table = named.fashion_mnist(config.source)
    assert table.samples.shape == (70_000, 28, 28)
    assert np.bincount(table.labels[:60_000]).tolist() == [config.split.train] * 10
    assert np.bincount(table.labels[60_000:]).tolist() == [config.split.test] * 10
