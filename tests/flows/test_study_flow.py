"""A study as a real Prefect server sees it."""

import json

import pytest
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort

from anlle.flows.server.connection import connected
from support.data import swiss_roll
from support.serving import eventually

pytestmark = pytest.mark.xdist_group("prefect")

GRID = """
neighbors.rule = "knn"

[grid]
source.path = ["{roll}.npy"]
neighbors.k = [8, 90]
"""


def test_each_trial_is_a_task_and_the_results_are_artifacts(prefect_url, workspace, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    workspace.save(swiss_roll(60)[0], name="{roll}")
    (workspace.folder / "grid.toml").write_text(GRID)

    results = workspace.anlle("study", "grid.toml", "--json").json

    with connected(prefect_url), get_client(sync_client=True) as client:
        (run,) = client.read_flow_runs(sort=FlowRunSort.START_TIME_DESC, limit=1)
        only = {"any_": [run.id]}

        def states():
            tasks = client.read_task_runs(flow_run_filter=FlowRunFilter(id=only))
            ended = {t.name: t.state_name for t in tasks if t.state and t.state.is_final()}
            return len(ended) == 2 and ended

        assert eventually(states) == {
            "source.path={roll}.npy, neighbors.k=8": "Completed",
            "source.path={roll}.npy, neighbors.k=90": "Refused",
        }
        artifacts = client.read_artifacts(artifact_filter=ArtifactFilter(flow_run_id=only))
    data = {artifact.type: artifact.data for artifact in artifacts}
    assert json.loads(data["table"])[0]["source.path"] == "` {roll}.npy `"
    assert data["image"].startswith("data:image/png;base64,")
    assert results["table"] == str(workspace.folder / "grid-study" / "results.csv")
