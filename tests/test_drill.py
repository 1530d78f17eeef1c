"""The fault drill's short form: real commands, really killed."""

import pytest

from benchmarks import faults
from benchmarks.rig import Rig

pytestmark = pytest.mark.xdist_group("drill")


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    return Rig.build(tmp_path_factory.mktemp("drill"))


def test_an_update_that_is_killed_loses_nothing(rig):
    faults.killed(rig, "update", 0.6)


def test_verify_names_damage_and_a_run_repairs_it(rig):
    faults.damaged(rig, "samples", "truncated chunk")


def test_a_full_disk_gets_a_message_and_loses_nothing(rig):
    if not faults.can_mount():
        pytest.skip("needs Linux's unshare")
    faults.full_disk(rig, 600)
