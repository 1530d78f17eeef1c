"""`anlle serve` on a server of the user's that goes away and comes back."""

import json
import os
import signal
from contextlib import closing

import pytest
from prefect.client.schemas.filters import FlowRunFilter
from prefect.states import Cancelling

from anlle.store.store import Store
from support.gateway import Gateway
from support.serving import Terminal, eventually, is_running

pytestmark = pytest.mark.xdist_group("prefect")

CONFIG = """
preset = "swiss-roll"
source.samples = 200
output.dir = "out"
schedule.cron = "@yearly"
"""
WAITING = "Waiting for another process"


def test_serving_and_the_run_under_way_outlive_outages(client, prefect_url, tmp_path):
    (tmp_path / "patient.toml").write_text(CONFIG)
    store, gateway = Store(tmp_path / "anlle-store"), Gateway(prefect_url)
    password = os.environ["PREFECT_API_AUTH_STRING"]
    url = gateway.url.replace("://", f"://{password}@")

    def deployment():
        return client.read_deployment_by_name("anlle-flow/patient")

    def run_under_way(number):
        eventually(lambda: serve.output.count(WAITING) == number or serve.process.poll())
        running = {"type": {"any_": ["RUNNING"]}}
        ours = FlowRunFilter(deployment_id={"any_": [deployment().id]}, state=running)
        (run,) = client.read_flow_runs(flow_run_filter=ours)
        return run.id

    def state():
        return json.loads((tmp_path / "out" / "status.json").read_text())["state"]

    def failed_polls():
        return sum(b"deployments/filter" in each for each in gateway.failed_requests)

    gateway.relay()
    variables = {"PREFECT_API_URL": url, "PREFECT_API_AUTH_STRING": None}
    terminal = Terminal(tmp_path, variables | {"PREFECT_CLIENT_MAX_RETRIES": "1"})
    with (
        closing(gateway),
        terminal.start("anlle", "serve", "patient.toml", "--no-presets") as serve,
    ):
        with store.writing():  # So that the first tick is under way for as long as we like.
            serve.wait_for("Serving anlle-flow/<name> for patient\n")
            first = run_under_way(1)
            assert not (tmp_path / "prefect.toml").exists()
            gateway.fail()
            eventually(lambda: failed_polls() > 4)  # Prefect's own loop bears three.
        # The run ends meanwhile.
        eventually(lambda: not any(map(is_running, serve.descendants())))
        gateway.relay()
        serve.wait_for("The Prefect server answers again.")
        eventually(lambda: client.read_flow_run(first).state.is_final())
        assert client.read_flow_run(first).state.is_completed(), serve.output

        with store.writing():
            gateway.close()
            eventually(lambda: serve.output.count("server does not answer") == 2)
            client.delete_deployment(deployment().id)  # It comes back with an empty database.
            gateway.relay()
            second = run_under_way(2)
            client.set_flow_run_state(second, Cancelling())  # The UI's button.
            serve.wait_for("The run is listed as Cancelled.")
            assert client.read_flow_run(second).state.is_cancelled()

        long = {"overrides": {"source.samples": 200_000}}
        third = client.create_flow_run_from_deployment(deployment().id, parameters=long).id
        eventually(lambda: state() == "running")
        assert serve.stop(signal.SIGTERM) == 0, serve.output

    assert state() == "interrupted"
    history = [each.name for each in client.read_flow_run_states(third)]
    assert history == ["Scheduled", "Pending", "Running", "Cancelled"]
    assert deployment().paused
    assert password.partition(":")[2] not in serve.output
    client.delete_deployment(deployment().id)
