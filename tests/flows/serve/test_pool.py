"""`anlle deploy`, and a real process worker in another folder."""

import json
import platform
import signal
import subprocess
from datetime import timedelta
from functools import partial
from uuid import uuid4

import pytest
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.states import Running
from prefect.workers.process import ProcessWorker

from anlle import open_run
from anlle.configs.loading import PRESETS, load_config
from anlle.flows.flow import settings_for
from anlle.flows.serve.deployments import Deployment
from anlle.flows.serve.pool import deploy
from anlle.flows.server.backlog import TICK_TAG
from anlle.lle_ops.errors import InputError
from anlle.store.store import Store
from support.serving import Terminal, eventually, is_running

pytestmark = pytest.mark.xdist_group("prefect")

NIGHTLY = """
preset = "swiss-roll"
source.samples = 200
output.dir = "map"
schedule = { cron = "0 3 1 1 *", timezone = "Europe/Berlin" }
"""
DETAILED = """
source = { path = "photos", size = 32, unlabelled = -1, label_pattern = '^(\\w{2})_' }
neighbors = { rule = "knn", k = 7, supervision = "auto" }
compute.memory = "1GB"
schedule.interval = "2h"
"""


@pytest.fixture
def laptop(tmp_path, monkeypatch):
    (folder := tmp_path / "laptop").mkdir()
    monkeypatch.chdir(folder)
    (folder / "nightly.toml").write_text(NIGHTLY)
    return folder


@pytest.fixture
def pool(client, prefect_url, laptop, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    # Without a template, the server would fetch one from GitHub.
    template = ProcessWorker.get_default_base_job_template()
    name = f"team-{uuid4().hex}"
    client.create_work_pool(WorkPoolCreate(name=name, type="process", base_job_template=template))
    yield name
    for deployment in client.read_deployments():
        if deployment.work_pool_name == name:
            client.delete_deployment(deployment.id)
    client.delete_work_pool(name)


def test_a_worker_elsewhere_runs_what_was_deployed(client, pool, laptop, real_data_if_any):
    name, store = "usps" if real_data_if_any else "digits", laptop.parent / "results"
    terminal = Terminal(laptop)
    done = terminal.run(
        "anlle", "deploy", name, "nightly.toml", "--pool", pool, "--store", "../results", "--json"
    )
    assert json.loads(done.stdout) == {
        "pool": pool,
        "store": str(store),
        "deployments": [
            {"name": f"anlle-flow/{name}", "schedule": "on request"},
            {
                "name": "anlle-flow/nightly",
                "schedule": "at 03:00 on January 1 (Europe/Berlin)",
            },
        ],
    }
    (laptop / "nightly.toml").unlink()
    nightly = client.read_deployment_by_name("anlle-flow/nightly").id
    # Ticks that fell due while there was no worker.
    missed = [client.create_flow_run_from_deployment(nightly, tags=[TICK_TAG]) for _ in range(3)]
    ticks = FlowRunFilter(id={"any_": [run.id for run in missed]})

    def states():
        return [run.state_name for run in client.read_flow_runs(flow_run_filter=ticks)]

    (elsewhere := laptop.parent / "elsewhere").mkdir()
    machine = Terminal(elsewhere, {"PREFECT_WORKER_QUERY_SECONDS": "1"})
    start_worker = partial(machine.start, "prefect", "worker", "start", "--pool", pool)

    def end_in_mid_run(worker, stop):
        worker.wait_for("Waiting for another process")
        assert states() == ["Running"]
        started = worker.descendants()
        worker.stop(stop)
        eventually(lambda: not any(map(is_running, started)))
        slots = client.read_deployment(nightly).global_concurrency_limit
        assert (states(), slots.active_slots) == (["Crashed"], 0)

    with Store(store).writing():
        with start_worker() as worker:
            end_in_mid_run(worker, signal.SIGTERM)
        ticks.id.any_ = [client.create_flow_run_from_deployment(nightly).id]
        with start_worker() as worker:
            end_in_mid_run(worker, signal.SIGKILL)

    with start_worker() as worker:
        changed = {"overrides": {"embedding.dims": [3]}}
        again = client.create_flow_run_from_deployment(nightly, parameters=changed).id
        done = terminal.run("prefect", "deployment", "run", f"anlle-flow/{name}", "--watch")
        assert done.returncode == 0, done.stdout + worker.output
        eventually(lambda: client.read_flow_run(again).state.is_final())

    assert open_run(store, "nightly").embedding().shape == (200, 3)
    assert (laptop / "map" / "report.html").exists()
    accuracy = open_run(store, name).record.metrics["accuracy"]
    assert accuracy["30"] == pytest.approx(0.8685) if real_data_if_any else accuracy


def test_the_settings_travel_whole_and_no_credential_does(client, pool, laptop, monkeypatch):
    (laptop / "detailed.toml").write_text(DETAILED)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", "team:hunter2")
    sent = []
    monkeypatch.setattr(
        type(client._client), "build_request", _recording(type(client._client).build_request, sent)
    )
    for command in (
        "init",
        "remote add origin https://me:hunter2@127.0.0.1/photos.git",
        "-c user.name=me -c user.email=me@localhost commit --allow-empty -m first",
    ):
        subprocess.run(["git", *command.split()], check=True, capture_output=True)

    deploy(["detailed.toml"], pool, "s3://bucket/store")

    stored = client.read_deployment_by_name("anlle-flow/detailed")
    assert any("entrypoint" in body for body in sent)
    assert "hunter2" not in "".join(sent)
    assert (stored.pull_steps, stored.path) == ([], None)
    assert stored.parameters["store"] == "s3://bucket/store"
    assert stored.schedules[0].schedule.interval == timedelta(hours=2)
    expected, arrived = load_config("detailed.toml"), settings_for(stored.parameters["config"], {})
    assert (arrived, arrived.idle_settings()) == (expected, expected.idle_settings())


def _recording(build_request, bodies):
    def build(*arguments, **options):
        request = build_request(*arguments, **options)
        bodies.append(request.content.decode())
        return request

    return build


def test_a_deployment_moves_between_serving_and_a_pool(client, pool):
    def where():
        stored = client.read_deployment_by_name("anlle-flow/nightly")
        slots = stored.global_concurrency_limit
        return stored.work_pool_name, slots and slots.limit, stored.paused

    served = Deployment("nightly", "nightly.toml").for_prefect("store")
    client.pause_deployment(served.apply())
    deploy(["nightly.toml"], pool, "store")
    assert where() == (pool, 1, False)
    deployment = served.apply()
    assert where() == (None, None, False)
    client.delete_deployment(deployment)


def test_a_plain_serve_touches_only_what_it_registered(client, pool, laptop):
    deploy(["usps"], pool, "store")
    ids = [
        client.read_deployment_by_name("anlle-flow/usps").id,
        Deployment("digits", "digits").for_prefect("theirs", tag="served-from:there").apply(),
    ]
    runs = [client.create_flow_run_from_deployment(each, state=Running()).id for each in ids]
    runs += [client.create_flow_run_from_deployment(each).id for each in ids]

    def theirs():
        registered = [client.read_deployment(each) for each in ids]
        return [
            [(each.work_pool_name, each.parameters, each.paused) for each in registered],
            [client.read_flow_run(each).state_type for each in runs],
        ]

    here = f"served-from:{platform.node()}:{laptop}"
    left_by_a_crash = Deployment("dropped", "digits").for_prefect("store", tag=here).apply()
    before = theirs()
    with Terminal(laptop).serving() as serve:
        assert "Others have registered digits, usps on this server" in serve.output
        assert client.read_deployment(left_by_a_crash).paused
        client.delete_deployment(left_by_a_crash)
        eventually(lambda: client.read_deployment_by_name("anlle-flow/orl").status == "READY")
        deploy(["orl"], pool, "store")
        assert serve.stop(signal.SIGTERM) == 0

    assert theirs() == before
    assert not client.read_deployment_by_name("anlle-flow/orl").paused
    assert client.read_deployment_by_name("anlle-flow/swiss-roll").paused
    for run in runs:
        client.delete_flow_run(run)
    for each in client.read_deployments():
        if each.name in PRESETS:
            client.delete_deployment(each.id)


def test_an_unknown_pool_is_refused_with_the_nearest_name(pool):
    with pytest.raises(InputError, match=f"Unknown work pool '{pool}s'. Did you mean '{pool}'"):
        deploy(["nightly.toml"], f"{pool}s", "store")


def test_a_server_must_be_configured(laptop):
    with pytest.raises(InputError, match=r"needs the Prefect server .* PREFECT_API_URL"):
        deploy(["nightly.toml"], "team", "store")


def test_settings_that_were_spoilt_in_the_ui_are_refused():
    with pytest.raises(InputError, match="`config` is not valid JSON"):
        settings_for('{"name": "nightly",', {})
