from dataclasses import replace

import pytest

from anlle.tasks.graph import STAGES
from support import data
from support.workspace import computed

pytestmark = pytest.mark.slow

CLEAN = data.digits(200)[0]
WITH_COPIES = data.with_near_duplicates(CLEAN, 20)


@pytest.fixture
def run_version_1(workspace, monkeypatch):
    def run(source, **settings):
        with monkeypatch.context() as patch:
            patch.setitem(STAGES, "neighbors", replace(STAGES["neighbors"], version=1))
            return workspace.run(source, **settings)

    return run


@pytest.mark.parametrize(
    ("points", "rule", "status"),
    [
        (CLEAN, "adaptive", "cached"),
        (WITH_COPIES, "knn", "cached"),
        (WITH_COPIES, "adaptive", "would run"),
    ],
    ids=["nothing set aside", "no repairs", "set aside"],
)
def test_version_1_of_neighbors_is_reused_unless_it_set_samples_aside(
    workspace, run_version_1, points, rule, status
):
    source = workspace.save(points)
    before = run_version_1(source, neighbors__rule=rule)
    plan = workspace.anlle("plan", source, "--json", "--set", f"neighbors.rule={rule}").json
    planned = next(stage for stage in plan["stages"] if stage["name"] == "neighbors")
    after = workspace.run(source, neighbors__rule=rule)
    assert (planned["status"], planned["key"]) == (status, after.stage_keys["neighbors", None])
    assert (after.stage_keys == before.stage_keys) == (status == "cached")
    assert ("neighbors" in computed(after)) == (status != "cached")


def test_a_damaged_result_of_version_1_gives_way_to_the_current_version(workspace, run_version_1):
    source = workspace.save(CLEAN)
    (workspace.open(run_version_1(source)).stage("neighbors").path / "zarr.json").unlink()
    assert workspace.open(workspace.run(source)).stage("neighbors").attrs["version"] == 2


@pytest.mark.parametrize(("points", "action"), [(CLEAN, "place"), (WITH_COPIES, "refit")])
def test_the_place_policy_keeps_a_fit_of_version_1_unless_it_set_samples_aside(
    workspace, run_version_1, points, action
):
    run_version_1(workspace.save(points), update__policy="place")
    after = workspace.run(workspace.save(points[1:]), update__policy="place")
    assert after.update.action == action
    assert ("neighbors" in computed(after)) == (action == "refit")
