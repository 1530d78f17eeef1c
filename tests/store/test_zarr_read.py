"""However Zarr asks for a chunk, it is read through the check."""

import asyncio

import pytest
from zarr.abc.store import OffsetByteRequest, RangeByteRequest, SuffixByteRequest
from zarr.core.buffer import default_buffer_prototype

from anlle.store.zarr_read import _CheckedStore


def test_parts_are_cut_from_the_checked_chunk():
    store = _CheckedStore({"c/0": b"abcdef"}.__getitem__)
    requests = [None, RangeByteRequest(1, 3), OffsetByteRequest(4), SuffixByteRequest(1)]
    reading = store.get_partial_values(default_buffer_prototype(), [("c/0", r) for r in requests])
    assert [part.to_bytes() for part in asyncio.run(reading)] == [b"abcdef", b"bc", b"ef", b"f"]


def test_there_is_no_other_way_to_a_chunk():
    store = _CheckedStore({}.__getitem__)
    assert not hasattr(store, "get_sync")
    with pytest.raises(NotImplementedError):
        store.exists("c/0")
