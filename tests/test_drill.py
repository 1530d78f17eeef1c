"""The fault drill's short form: one seeded trial of each fault, on real commands."""

import pytest

from benchmarks.drill import drawn
from benchmarks.rig import Lost, Rig

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("drill")]
TRIALS = dict(drawn(1))


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    return Rig.build(tmp_path_factory.mktemp("drill"))


@pytest.mark.parametrize("fault", TRIALS)
def test_a_fault_is_survived_and_loses_nothing(rig, fault):
    TRIALS[fault](rig)  # Raises `Lost` or `Unsurvived`.


def test_the_drill_notices_a_result_that_is_not_the_undisturbed_one(rig):
    with pytest.raises(Lost, match="other coordinates"):
        rig.require_readable(rig.fresh.store, rig.updated)
