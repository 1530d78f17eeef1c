"""Schedules and their waiting runs on a real server, with no runner to take them."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from prefect.client.schemas.filters import FlowRunFilter
from prefect.states import Completed, Pending, Running, Scheduled

from anlle.configs.schedule import Schedule
from anlle.flows.serve.deployments import Deployment
from anlle.flows.server import backlog

pytestmark = pytest.mark.xdist_group("prefect")


@pytest.fixture
def deploy(client, tmp_path):
    made = set()

    def apply(name=None, tag=None, **schedule):
        each = Deployment(name or uuid4().hex, "digits", Schedule(**schedule))
        made.add(deployment := each.for_prefect(tmp_path, tag=tag).apply())
        return deployment

    yield apply
    for deployment in made:
        for run in runs_of(client, deployment):
            client.delete_flow_run(run)
        client.delete_deployment(deployment)


def runs_of(client, deployment):
    wanted = FlowRunFilter(deployment_id={"any_": [deployment]})
    return {run.id for run in client.read_flow_runs(flow_run_filter=wanted)}


def add_run(client, deployment, *, days, tags=("auto-scheduled",)):
    state = Scheduled(scheduled_time=datetime.now(UTC) + timedelta(days=days))
    return client.create_flow_run_from_deployment(deployment, state=state, tags=tags).id


def test_the_deployment_has_the_schedule_that_was_last_served(client, deploy):
    def served(**schedule):
        deployment = client.read_deployment(deploy("nightly", **schedule))
        return [each.schedule for each in deployment.schedules]

    (cron,) = served(cron="0 3 1 1 *", timezone="Europe/Berlin")
    assert (cron.cron, cron.timezone) == ("0 3 1 1 *", "Europe/Berlin")
    (interval,) = served(interval="2 weeks")
    assert interval.interval == timedelta(weeks=2)
    assert served() == []


def test_only_the_due_ticks_of_one_deployment_are_dropped(client, deploy):
    first, second = deploy(), deploy()
    for days in (-2, -3, -1):
        add_run(client, first, days=days)
    others = {add_run(client, first, days=1), add_run(client, first, days=-1, tags=())}
    only = add_run(client, second, days=-1)

    backlog.drop_ticks(client, first)

    assert runs_of(client, first) == others
    assert runs_of(client, second) == {only}


def test_on_a_shared_server_only_our_dead_runs_are_closed(client, deploy):
    def run(deployment, state):
        return client.create_flow_run_from_deployment(deployment, state=state).id

    before_we_took_over = run(deploy("taken", tag="there"), Running())
    ours, theirs = deploy("taken", tag="here"), deploy(tag="there")
    runs = [run(ours, Running()), run(ours, Pending()), run(theirs, Running()), before_we_took_over]

    backlog.close_dead_runs(client, [ours], "here")

    states = [client.read_flow_run(run).state_name for run in runs]
    assert states == ["Crashed", "Crashed", "Running", "Running"]


def test_each_deployment_keeps_its_newest_ended_runs(client, deploy):
    busy, quiet, theirs = deploy(), deploy(), deploy()

    def ended(deployment, days):
        client.set_flow_run_state(run := add_run(client, deployment, days=days), Completed())
        return run

    newest, _, newer, _ = (ended(busy, days) for days in (-1, -4, -2, -3))
    waiting, only = add_run(client, busy, days=-9), ended(quiet, -9)
    others = {ended(theirs, days) for days in (-7, -8, -9)}

    backlog.delete_old_runs(client, [busy, quiet], keep=2)

    assert runs_of(client, busy) == {newest, newer, waiting}
    assert (runs_of(client, quiet), runs_of(client, theirs)) == ({only}, others)
