"""The model of a year, in its short form."""

import pytest

from benchmarks.year import CHANGES, MISHAPS, Year

pytestmark = pytest.mark.slow


def test_every_kind_of_day_keeps_the_promises(tmp_path):
    year = Year(tmp_path, seed=0)
    for at, change in enumerate([*CHANGES, "remount"]):
        year.step(change, MISHAPS[at // 2] if at % 2 == 0 and at < 2 * len(MISHAPS) else None)
    for _ in range(4):
        year.step()
    assert all(year.seen[each] for each in ("loss alert", "new_class alert", "held run opened"))


def test_the_model_notices_a_lost_decision(tmp_path):
    year = Year(tmp_path, seed=0)
    year.model.excluded.add(0)
    with pytest.raises(AssertionError, match="A decision was lost"):
        year.step("rest", "jump")
