"""Clearing the server of dead, surplus and old runs. A tick is a run that a schedule asked for."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import (
    DeploymentFilter,
    FlowFilter,
    FlowRunFilter,
    TaskRunFilter,
)
from prefect.client.schemas.objects import FlowRun, State
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed

from anlle.flows import FLOW_NAME

TICK_TAG = "auto-scheduled"  # Prefect's scheduler gives this tag to the runs that it makes.
_UNDER_WAY = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
_ENDED = {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}


@dataclass(frozen=True)
class Backlog:
    """The flow runs of some deployments."""

    client: SyncPrefectClient
    deployments: list[UUID]

    def due_runs(self) -> list[UUID]:
        """The runs that should start now. Asking also marks the deployments as being served."""
        if not self.deployments:
            return []
        due = self.client.get_scheduled_flow_runs_for_deployments(
            self.deployments, scheduled_before=datetime.now(UTC)
        )
        return [run.id for run in due]

    def deployments_tagged(self, *tags: str) -> list[UUID]:
        """Those of the deployments that still exist, and have these tags."""
        ours = DeploymentFilter.model_validate({"id": {"any_": self.deployments}})
        found = self.client.read_deployments(deployment_filter=ours)
        return [each.id for each in found if set(tags) <= set(each.tags)]

    def is_cancelled(self, run: UUID) -> bool:
        """Whether somebody has asked for the run to end, as the UI's button does."""
        ending = {"type": {"any_": ["CANCELLING", "CANCELLED"]}}
        return any(self._runs(id={"any_": [run]}, state=ending))

    def close_dead_runs(self, tag: str | None) -> None:
        """Mark as crashed the runs under way with this tag, or all on a server that just started.

        A run has the tags that its deployment had when the run was asked for.
        """
        ours = {"deployment_id": {"any_": self.deployments}, "tags": {"all_": [tag]}} if tag else {}
        for run in list(self._runs(state=_UNDER_WAY, **ours)):
            self.close(run.id, Crashed(message="`anlle serve` found it left unfinished."))

    def close(self, run: UUID, state: State[Any]) -> None:
        """Give a final state to the run and its tasks, if it is listed as under way."""
        if any(self._runs(id={"any_": [run]}, state=_UNDER_WAY)):
            tasks = TaskRunFilter.model_validate(
                {"flow_run_id": {"any_": [run]}, "state": _UNDER_WAY}
            )
            for task in self.client.read_task_runs(task_run_filter=tasks):
                self.client.set_task_run_state(task.id, state, force=True)
            self.client.set_flow_run_state(run, state, force=True)

    def drop_ticks(self) -> None:
        """Delete the ticks that are due. The run about to start will find the same new inputs."""
        for tick in self._due_ticks():
            self._delete(tick)

    def tick_now(self, deployment: UUID) -> None:
        self.client.create_flow_run_from_deployment(deployment, tags=[TICK_TAG])

    def merge_ticks(self) -> None:
        """Delete all but one due tick of each deployment: one run takes in all new inputs.

        The oldest stays: it is first in the queue, and the runner may be taking it now.
        """
        waiting: set[UUID | None] = set()
        for tick in self._due_ticks():
            if tick.deployment_id in waiting:
                self._delete(tick)
            waiting.add(tick.deployment_id)

    def delete_old_runs(self, keep: int) -> None:
        """Leave the `keep` newest ended runs of each deployment, and as many of `anlle run`.

        Each call deletes at most one page of the server's list for each, so that a long history
        does not delay the next run.
        """
        for whose in [*({"any_": [each]} for each in self.deployments), {"is_null_": True}]:
            newest_first = FlowRunSort.EXPECTED_START_TIME_DESC
            for run in self._page(newest_first, keep, deployment_id=whose, state=_ENDED):
                self._delete(run)

    def _due_ticks(self) -> list[FlowRun]:
        # The expected start is compared, because Prefect moves the scheduled one whenever a tick
        # finds another run of its deployment under way.
        due = self._runs(
            deployment_id={"any_": self.deployments},
            state={"type": {"any_": ["SCHEDULED"]}},
            expected_start_time={"before_": datetime.now(UTC)},
        )
        # A tick that somebody has asked to retry has a history, and stays.
        return [run for run in due if TICK_TAG in run.tags and run.run_count == 0]

    def _runs(self, **conditions: object) -> Iterator[FlowRun]:
        """All runs that meet `conditions`, oldest first."""
        offset = 0
        while page := self._page(FlowRunSort.EXPECTED_START_TIME_ASC, offset, **conditions):
            yield from page
            offset += len(page)

    def _page(self, sort: FlowRunSort, offset: int, **conditions: object) -> list[FlowRun]:
        """One page of matching runs. The server chooses its size, and refuses a larger one."""
        return self.client.read_flow_runs(
            flow_filter=FlowFilter.model_validate({"name": {"any_": [FLOW_NAME]}}),
            flow_run_filter=FlowRunFilter.model_validate(conditions),
            sort=sort,
            offset=offset,
        )

    def _delete(self, run: FlowRun) -> None:
        with suppress(ObjectNotFound):
            self.client.delete_flow_run(run.id)
