"""Clearing the server of dead, surplus and old runs. A tick is a run that a schedule asked for."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient as Client
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun, State
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed

from anlle.flows import FLOW_NAME

TICK_TAG = "auto-scheduled"  # Prefect's scheduler gives this tag to the runs that it makes.
_UNDER_WAY = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
_ENDED = {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}


def is_cancelled(client: Client, run: UUID) -> bool:
    """Whether somebody has asked for the run to end, as the UI's button does."""
    ending = {"type": {"any_": ["CANCELLING", "CANCELLED"]}}
    return bool(_page(client, id={"any_": [run]}, state=ending))


def close(client: Client, run: UUID, state: State[Any]) -> bool:
    """Give a final state to the run and its tasks. Returns whether it was listed as under way."""
    if under_way := _page(client, id={"any_": [run]}, state=_UNDER_WAY):
        tasks = TaskRunFilter.model_validate({"flow_run_id": {"any_": [run]}, "state": _UNDER_WAY})
        for task in client.read_task_runs(task_run_filter=tasks):
            client.set_task_run_state(task.id, state, force=True)
        client.set_flow_run_state(run, state, force=True)
    return bool(under_way)


def close_dead_runs(client: Client, deployments: list[UUID], tag: str | None) -> None:
    """Mark as crashed the runs under way with this tag, or all on a server that just started.

    A run has the tags that its deployment had when the run was asked for.
    """
    ours = {"deployment_id": {"any_": deployments}, "tags": {"all_": [tag]}} if tag else {}
    for run in _all(client, state=_UNDER_WAY, **ours):
        close(client, run.id, Crashed(message="`anlle serve` found it left unfinished."))


def drop_ticks(client: Client, deployment: UUID) -> None:
    """Delete the ticks that are due. The run about to start will find the same new inputs."""
    due = _all(
        client,
        deployment_id={"any_": [deployment]},
        tags={"all_": [TICK_TAG]},
        state={"type": {"any_": ["SCHEDULED"]}},
        # Not the scheduled start, which Prefect moves whenever a tick has to wait for its slot.
        expected_start_time={"before_": datetime.now(UTC)},
    )
    # A tick that somebody has asked to retry has a history, and stays.
    _delete(client, [tick for tick in due if tick.run_count == 0])


def delete_old_runs(client: Client, deployments: list[UUID], keep: int) -> None:
    """Leave the `keep` newest ended runs of each deployment, and as many of `anlle run`.

    Each call deletes at most a page of each, so that a long history does not delay the next run.
    """
    for whose in [*({"any_": [each]} for each in deployments), {"is_null_": True}]:
        _delete(client, _page(client, keep, deployment_id=whose, state=_ENDED))


def _all(client: Client, **conditions: Any) -> list[FlowRun]:
    runs: list[FlowRun] = []
    while page := _page(client, len(runs), **conditions):
        runs += page
    return runs


def _page(client: Client, offset: int = 0, /, **conditions: Any) -> list[FlowRun]:
    """Matching runs, newest first. The server chooses a page's size, and refuses a larger one."""
    return client.read_flow_runs(
        flow_filter=FlowFilter.model_validate({"name": {"any_": [FLOW_NAME]}}),
        flow_run_filter=FlowRunFilter.model_validate(conditions),
        sort=FlowRunSort.EXPECTED_START_TIME_DESC,
        offset=offset,
    )


def _delete(client: Client, runs: list[FlowRun]) -> None:
    for run in runs:
        with suppress(ObjectNotFound):
            client.delete_flow_run(run.id)
