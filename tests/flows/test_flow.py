"""The flow as a real Prefect server sees it."""

import json
import socket
from base64 import b64decode
from io import BytesIO

import pytest
from PIL import Image
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter, LogFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.logging.handlers import APILogHandler

from anlle.flows.server.connection import connected
from anlle.lle_ops.errors import AnlleError, InputError
from anlle.store.store import Store
from anlle.tasks.display.record_text import accuracy_rows
from anlle.tasks.output.summary import summary_text
from anlle.tasks.pipeline.loop import Pipeline
from anlle.tasks.results import map_plot
from support.data import digits
from support.flows import run_flow
from support.serving import eventually

pytestmark = pytest.mark.xdist_group("prefect")

SMALL_DIGITS = {"split.train": 20, "split.test": 10, "embedding.dims": [2, 5]}


class LastRun:
    """What the server holds about the newest flow run."""

    def __init__(self, client):
        self.client = client
        (self.run,) = client.read_flow_runs(sort=FlowRunSort.START_TIME_DESC, limit=1)
        self.only = {"any_": [self.run.id]}

    def tasks(self, until):
        """Task runs by name. The server records them a moment after the fact."""

        def recorded():
            runs = self.client.read_task_runs(flow_run_filter=FlowRunFilter(id=self.only))
            finished = {run.name: run for run in runs if run.state and run.state.is_final()}
            return until(finished) and finished

        return eventually(recorded)

    def artifacts(self, kind):
        wanted = ArtifactFilter(flow_run_id=self.only, type={"any_": [kind]})
        return self.client.read_artifacts(artifact_filter=wanted)

    def log(self):
        APILogHandler().flush()
        lines = self.client.read_logs(LogFilter(flow_run_id=self.only))
        return "\n".join(line.message for line in lines)


@pytest.fixture
def client(prefect_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    with connected(prefect_url), get_client(sync_client=True) as client:
        yield client


def test_a_run_shows_its_steps_and_results_and_a_second_is_cached(client, tmp_path, capfd):
    record = run_flow("digits", SMALL_DIGITS, tmp_path / "store")

    first = LastRun(client)
    tasks = first.tasks(until=lambda tasks: len(tasks) == len(record.stages))
    assert first.run.state.is_completed()
    assert {task.state.name for task in tasks.values()} == {"Completed"}
    assert tasks["neighbors"].id in {need.id for need in tasks["weights"].task_inputs["wait_for"]}
    assert {bar.data for bar in first.artifacts("progress")} == {100}
    table, findings = sorted(first.artifacts("table"), key=lambda artifact: artifact.key)
    assert findings.key == "findings-digits"
    listed = [row["kind"] for row in json.loads(findings.data)]
    assert {kind: listed.count(kind) for kind in record.findings} == record.findings
    assert (table.key, json.loads(table.data)) == ("accuracy-digits", accuracy_rows(record))
    (picture,), (warnings,) = first.artifacts("image"), first.artifacts("markdown")
    assert (picture.key, warnings.key) == ("map-digits", "warnings-digits")
    content = b64decode(picture.data.removeprefix("data:image/png;base64,"))
    drawn = Image.open(BytesIO(content), formats=["PNG"])
    assert drawn.convert("RGB").convert("HSV").getextrema()[1][1] > 100  # Dots have a colour.
    assert summary_text(record, for_log=True) in first.log()

    run_flow("digits", SMALL_DIGITS, tmp_path / "store")

    second = LastRun(client)
    tasks = second.tasks(until=lambda tasks: len(tasks) == len(record.stages))
    assert {task.state.name for task in tasks.values()} == {"Cached"}
    assert tasks["neighbors"].id in {need.id for need in tasks["weights"].task_inputs["wait_for"]}
    assert second.artifacts("progress") == []
    assert len(second.artifacts("table")) == 2
    assert capfd.readouterr() == ("", "")


def test_warnings_are_attached_though_the_map_fails(client, workspace, monkeypatch):
    monkeypatch.setattr(map_plot, "map_figure", lambda run: 1 / 0)

    record = run_flow(str(workspace.save(digits(5)[0])), {}, workspace.store)

    last = LastRun(client)
    (warnings,) = last.artifacts("markdown")
    assert record.warnings[0] in warnings.data
    assert last.run.state.is_completed()
    assert "The map could not be attached: ZeroDivisionError" in last.log()


def test_ctrl_c_while_prefect_sets_up_a_task_is_an_interruption(client, monkeypatch, tmp_path):
    def interrupt(**_):
        raise KeyboardInterrupt

    monkeypatch.setattr("prefect.task_engine._create_task_run_locally", interrupt)

    with pytest.raises(KeyboardInterrupt):
        run_flow("digits", SMALL_DIGITS, tmp_path / "store")

    assert [record.state for record in Store(tmp_path / "store").runs] == ["interrupted"]


def test_wrong_input_fails_with_its_message_alone(client, monkeypatch, tmp_path, capfd):
    def refuse(*_):
        raise InputError("Too few samples.")

    monkeypatch.setattr(Pipeline, "ensure", refuse)

    with pytest.raises(InputError, match="Too few samples"):
        run_flow("digits", SMALL_DIGITS, tmp_path / "store")

    last = LastRun(client)
    assert last.run.state.is_failed()
    assert "Too few samples." in last.run.state.message
    assert "Traceback" not in last.log()
    assert capfd.readouterr() == ("", "")


def test_a_configured_server_that_does_not_answer_is_an_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/api"
        monkeypatch.setenv("PREFECT_API_URL", url)

        with pytest.raises(AnlleError, match=f"{url} does not answer"):
            run_flow("digits", {}, tmp_path / "store")

    assert not (tmp_path / "store").exists()


def test_the_server_tells_clients_to_send_no_analytics(client):
    settings = client.request("GET", "/admin/settings").json()
    assert settings["server"]["analytics_enabled"] is False
