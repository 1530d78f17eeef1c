"""Clearing dead and surplus runs from the server. A tick is a run that a schedule asked for."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun, State
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed

from anlle.flows.flow import anlle_flow

_TICK_TAG = "auto-scheduled"  # Prefect's scheduler gives this tag to the runs that it makes.
_UNDER_WAY = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
_PAGE = 200


@dataclass(frozen=True)
class Backlog:
    """The unfinished runs of some deployments."""

    client: SyncPrefectClient
    deployments: list[UUID]

    def close_dead_runs(self, *, of_any_deployment: bool) -> None:
        """Mark as crashed what is still under way. For use before the runner starts."""
        whose = {} if of_any_deployment else {"deployment_id": {"any_": self.deployments}}
        crashed: State[Any] = Crashed(message="It was left unfinished when `anlle serve` started.")
        for run in list(self._runs(state=_UNDER_WAY, **whose)):
            tasks = {"flow_run_id": {"any_": [run.id]}, "state": _UNDER_WAY}
            for task in self.client.read_task_runs(
                task_run_filter=TaskRunFilter.model_validate(tasks)
            ):
                self.client.set_task_run_state(task.id, crashed, force=True)
            self.client.set_flow_run_state(run.id, crashed, force=True)

    def drop_ticks(self) -> None:
        """Forget the ticks that are due: they may stem from a schedule that is gone."""
        for tick in self._due_ticks():
            self._delete(tick)

    def tick_now(self, deployment: UUID) -> None:
        self.client.create_flow_run_from_deployment(deployment, tags=[_TICK_TAG])

    def merge_ticks(self) -> None:
        """Leave each deployment one waiting tick, which will see all that the others would.

        The oldest stays: it is first in the queue, and the runner may be taking it now.
        """
        waiting: set[UUID | None] = set()
        for tick in self._due_ticks():
            if tick.deployment_id in waiting:
                self._delete(tick)
            waiting.add(tick.deployment_id)

    def _due_ticks(self) -> list[FlowRun]:
        due = self._runs(
            deployment_id={"any_": self.deployments},
            state={"type": {"any_": ["SCHEDULED"]}},
            next_scheduled_start_time={"before_": datetime.now(UTC)},
        )
        # A tick that somebody has asked to retry has a history, and stays.
        return [run for run in due if _TICK_TAG in run.tags and run.run_count == 0]

    def _runs(self, **conditions: object) -> Iterator[FlowRun]:
        """Oldest first."""
        for offset in count(0, _PAGE):
            page = self.client.read_flow_runs(
                flow_filter=FlowFilter.model_validate({"name": {"any_": [anlle_flow.name]}}),
                flow_run_filter=FlowRunFilter.model_validate(conditions),
                sort=FlowRunSort.NEXT_SCHEDULED_START_TIME_ASC,
                limit=_PAGE,
                offset=offset,
            )
            yield from page
            if len(page) < _PAGE:
                return

    def _delete(self, run: FlowRun) -> None:
        with suppress(ObjectNotFound):
            self.client.delete_flow_run(run.id)
