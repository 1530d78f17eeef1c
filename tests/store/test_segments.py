import numpy as np
import pytest

from anlle.lle_ops.blocks.samples import content_hashes
from anlle.store.groups import DamagedError, as_bytes
from anlle.store.segments import Shelf
from support.data import gaussian
from support.workspace import flip_a_bit

VALUES = gaussian(900, 1000).reshape(900, 20, 50)
HASHES = content_hashes(VALUES)


@pytest.fixture
def shelf(tmp_path):
    shelf = Shelf(tmp_path)
    shelf.add(HASHES[:700], VALUES[:700])
    shelf.add(HASHES[600:], VALUES[600:])
    return shelf


def test_rows_are_gathered_by_hash_across_segments_and_chunks(shelf):
    rows, picked = shelf.rows(as_bytes(HASHES)), np.array([899, 0, 650, 0, 333])
    assert rows.shape == (900, 1000)
    np.testing.assert_array_equal(rows[:], VALUES.reshape(900, -1))
    np.testing.assert_array_equal(rows[picked], VALUES.reshape(900, -1)[picked])


def test_a_damaged_chunk_is_refused_and_repair_keeps_the_others(shelf):
    values = max(shelf.segments(), key=lambda segment: len(segment.hashes))["values"]
    flip_a_bit(values.group.path / values.chunk_name(1))
    with pytest.raises(DamagedError):
        shelf.rows(as_bytes(HASHES))[:]
    assert len(shelf.repair()) == 1
    assert 900 - values.chunk_rows <= len(shelf.hashes()) < 900
    kept = np.isin(HASHES, shelf.hashes())
    np.testing.assert_array_equal(
        shelf.rows(as_bytes(HASHES[kept]))[:], VALUES[kept].reshape(-1, 1000)
    )
