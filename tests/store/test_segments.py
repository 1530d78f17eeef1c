import numpy as np
import pytest

from anlle.lle_ops.blocks.samples import content_hashes
from anlle.store.groups import DamagedError, as_bytes
from anlle.store.segments import SegmentSet
from support.data import gaussian
from support.workspace import flip_a_bit

VALUES = gaussian(900, 1000).reshape(900, 20, 50)
HASHES = content_hashes(VALUES)


@pytest.fixture
def segment_set(tmp_path):
    segment_set = SegmentSet(tmp_path)
    segment_set.add(HASHES[:700], VALUES[:700])
    segment_set.add(HASHES[600:], VALUES[600:])
    return segment_set


def test_rows_are_gathered_by_hash_across_segments_and_chunks(segment_set):
    rows, picked = segment_set.rows(as_bytes(HASHES)), np.array([899, 0, 650, 0, 333])
    assert rows.shape == (900, 1000)
    np.testing.assert_array_equal(rows[:], VALUES.reshape(900, -1))
    np.testing.assert_array_equal(rows[picked], VALUES.reshape(900, -1)[picked])


def test_a_damaged_chunk_is_refused_and_repair_keeps_the_others(segment_set):
    values = max(segment_set.segments(), key=lambda segment: len(segment.hashes))["values"]
    flip_a_bit(values.group.path / values.chunk_name(1))
    with pytest.raises(DamagedError):
        segment_set.rows(as_bytes(HASHES))[:]
    assert len(segment_set.repair()) == 1
    assert 900 - values.chunk_rows <= len(segment_set.hashes()) < 900
    kept = np.isin(HASHES, segment_set.hashes())
    np.testing.assert_array_equal(
        segment_set.rows(as_bytes(HASHES[kept]))[:], VALUES[kept].reshape(-1, 1000)
    )
