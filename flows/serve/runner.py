"""Running deployments until told to stop, however long their server is away."""

import os
import platform
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from uuid import UUID

import httpx
from prefect import State
from prefect.client.orchestration import SyncPrefectClient as Client
from prefect.client.schemas.filters import DeploymentFilter
from prefect.client.schemas.responses import SetStateStatus
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings, temporary_settings
from prefect.states import Cancelled, Completed, Crashed, Pending

from anlle.flows import FLOW_NAME
from anlle.flows.serve.deployments import Deployment, registering
from anlle.flows.server import backlog, children
from anlle.flows.server.connection import brief_client, reason_for
from anlle.flows.server.local import Server
from anlle.lle_ops.errors import AnlleError

_SERVED_FROM = "served-from:"
_POLL_SECONDS = 1
# A busy server fails a request now and then, so only this many in a row are reported.
_FAILURES_WORTH_A_WORD = 3


def taken_by_others(deployments: list[Deployment], *, is_shared: bool) -> list[str]:
    """The names of those that are on a work pool, or are served from somewhere else."""
    names = []
    with registering() as client:
        for each in deployments:
            with suppress(ObjectNotFound):
                found = client.read_deployment_by_name(f"{FLOW_NAME}/{each.name}")
                # Without any such tag, only one that is not paused can be told to be in use.
                in_use = not found.paused or any(tag.startswith(_SERVED_FROM) for tag in found.tags)
                if found.work_pool_name or (is_shared and in_use and _our_tag() not in found.tags):
                    names.append(each.name)
    return names


def _our_tag() -> str:
    return f"{_SERVED_FROM}{platform.node()}:{Path.cwd()}"


@dataclass
class _Run:
    id: UUID
    process: subprocess.Popen[bytes]
    was_stopped: bool = False

    def stop(self) -> None:
        self.was_stopped |= self.process.poll() is None
        children.stop(self.process)

    def close(self, client: Client) -> None:
        """Tell the server and the terminal how the run ended, unless its process could."""
        if (status := self.process.returncode) == 0:
            state: State[None] = Completed()
        elif self.was_stopped:
            state = Cancelled(message="It was stopped.")
        else:
            state = Crashed(message=f"Its process ended with status {status}.")
        if backlog.close(client, self.id, state):
            _say(f"The run is listed as {state.name}. {state.message or ''}")


class DeploymentRunner:
    """Asks the server for due runs, and starts a process for one at a time: each uses every core.

    Prefect's own runner gives up after three failed requests, needs its server to stop a run, and
    goes on serving a deployment that somebody else has registered since.
    `server` is None unless `anlle serve` has started it.
    """

    def __init__(
        self, deployments: list[Deployment], store: str, server: Server | None, keep_runs: int
    ) -> None:
        self._tag, self._server, self._keep_runs = _our_tag(), server, keep_runs
        self._deployments = [each.for_prefect(store, tag=self._tag) for each in deployments]
        self._run: _Run | None = None
        self._server_was_away = False
        # A server of ours that has died does not come back, so a run need not wait for it.
        with temporary_settings(set_defaults={"client.max_retries": 1} if server else {}):
            self._settings = get_current_settings().to_environment_variables(exclude_unset=True)
        with registering() as client:
            self._pause(client)  # After a crash, also those that are no longer to be served.
            self._register(client)
            backlog.close_dead_runs(client, self._ids, None if server else self._tag)

    def run(self) -> None:
        """Return after a `KeyboardInterrupt`, once the run under way is cancelled."""
        try:
            with suppress(KeyboardInterrupt), brief_client(retries=0) as client:
                self._serve(client)
        finally:
            if self._run:
                self._run.stop()
        try:
            with brief_client() as client:
                if self._run:
                    self._run.close(client)
                self._pause(client)
        except httpx.HTTPError:
            raise AnlleError("Stopped without an answer from the Prefect server.") from None

    def _pause(self, client: Client) -> None:
        ours = DeploymentFilter.model_validate({"tags": {"all_": [self._tag]}})
        for deployment in client.read_deployments(deployment_filter=ours):
            client.pause_deployment(deployment.id)

    def _register(self, client: Client) -> None:
        self._ids = [UUID(str(each.apply())) for each in self._deployments]
        for deployment, id_ in zip(self._deployments, self._ids, strict=True):
            # One tick stands for all that were missed, and resumes a run that was cut short.
            backlog.drop_ticks(client, id_)
            if deployment.schedules:
                client.create_flow_run_from_deployment(id_, tags=[backlog.TICK_TAG])

    def _registered(self, client: Client, *tags: str) -> list[UUID]:
        """Those of our deployments that still exist, and have these tags."""
        ours = DeploymentFilter.model_validate({"id": {"any_": self._ids}})
        found = client.read_deployments(deployment_filter=ours)
        return [each.id for each in found if set(tags) <= set(each.tags)]

    @property
    def _is_busy(self) -> bool:
        return bool(self._run and self._run.process.poll() is None)

    def _serve(self, client: Client) -> None:
        failures = 0
        while True:
            try:
                self._poll(client)
            except Exception as error:  # Also a gateway's error page, which is no JSON.
                failures, self._server_was_away = failures + 1, True
                if self._server:
                    self._server.kill_if_frozen()
                    if not self._is_busy:  # A run finishes without its server.
                        self._server.require_alive()
                elif failures == _FAILURES_WORTH_A_WORD:
                    _say(f"The Prefect server does not answer ({reason_for(error)}). Waiting.")
            else:
                if failures >= _FAILURES_WORTH_A_WORD and not self._server:
                    _say("The Prefect server answers again.")
                failures = 0
            if self._server:
                self._server.rotate_log()
            time.sleep(_POLL_SECONDS)

    def _poll(self, client: Client) -> None:
        if not self._is_busy:
            self._tidy_up(client)
        # Also while a run is under way, because asking marks the deployments as being served.
        ours, now = self._registered(client, self._tag), datetime.now(UTC)
        due = client.get_scheduled_flow_runs_for_deployments(ours, now, limit=1) if ours else []
        if self._run and backlog.is_cancelled(client, self._run.id):
            self._run.stop()
        elif due and not self._run:
            self._start(client, due[0].id)

    def _start(self, client: Client, run: UUID) -> None:
        # The server grants this state to one asker only.
        if client.set_flow_run_state(run, Pending()).status == SetStateStatus.ACCEPT:
            module, environment = "anlle.flows.serve.run_process", os.environ | self._settings
            self._run = _Run(run, children.start(module, run, env=environment))

    def _tidy_up(self, client: Client) -> None:
        """Between runs, close the last one, prune, and make up for an outage."""
        if self._run:
            self._run.close(client)
            if self._server:
                ours = self._registered(client, self._tag)
                backlog.delete_old_runs(client, ours, self._keep_runs)
            self._run = None  # Only now, so that the next poll repeats what a busy server refused.
        if self._server_was_away:
            # The answer to a claim may have been lost, or the server's whole database.
            backlog.close_dead_runs(client, self._ids, self._tag)
            if not self._registered(client):
                self._register(client)
            self._server_was_away = False


def _say(news: str) -> None:
    print(news, file=sys.stderr)
