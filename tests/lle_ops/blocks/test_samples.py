import numpy as np
import pytest
from numpy.testing import assert_array_equal

from anlle.lle_ops.blocks.samples import HASH, content_hashes, distinct, lookup
from support import data


@pytest.mark.parametrize("dtype", [np.int64, np.float16, np.float32, ">f8"])
def test_a_sample_has_one_identity_in_every_dtype_and_layout(dtype):
    samples = data.full_range_bytes(20, 6)
    other = np.asfortranarray(samples.astype(dtype))
    assert_array_equal(content_hashes(other), content_hashes(samples))


def test_the_sign_of_zero_does_not_make_a_new_sample():
    assert len(set(content_hashes(np.array([[0.0, 1], [-0.0, 1]])))) == 1


def test_distinct_hashes_come_sorted_with_their_first_rows():
    # Mostly zero bytes, which NumPy's strings drop at the end, and many equal first halves.
    raw = 255 * (np.random.default_rng(0).random((300, 16)) < 0.1).astype(np.uint8)
    hashes = raw.view(HASH).ravel()
    _, first, sample = np.unique(raw, axis=0, return_index=True, return_inverse=True)
    assert_array_equal(distinct(hashes)[0], first)
    assert_array_equal(distinct(hashes)[1], sample)
    assert_array_equal(lookup(hashes[first[:50]], hashes), np.where(sample < 50, sample, -1))


def test_hashes_that_share_their_first_half_or_end_in_zeros_are_told_apart():
    halves = [b"", b"\x01", b"\x00\x01", b"\xff" * 8]
    every = np.sort(np.array([a.ljust(8, b"\0") + b for a in halves for b in halves], HASH))
    assert lookup(every[::2], every).tolist() == [-1 if i % 2 else i // 2 for i in range(16)]
    assert lookup(every, every[:0]).tolist() == []
