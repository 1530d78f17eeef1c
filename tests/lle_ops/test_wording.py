"""Counts in messages."""

import numpy as np

from anlle.lle_ops.wording import counted


def test_the_words_agree_with_the_count():
    assert [counted(n, "file") for n in (0, 1, 2000)] == ["0 files", "1 file", "2,000 files"]
    assert counted(np.int64(1), "row was", "rows were") == "1 row was"
    assert counted(np.int64(2), "row was", "rows were") == "2 rows were"
