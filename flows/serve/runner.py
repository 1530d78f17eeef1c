"""Running deployments until told to stop, however long their server is away."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

import httpx
from prefect import State
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.responses import SetStateStatus
from prefect.settings import get_current_settings, temporary_settings
from prefect.states import Cancelled, Completed, Crashed, Pending

from anlle.flows.serve.deployments import Deployment
from anlle.flows.server.backlog import Backlog
from anlle.flows.server.connection import impatient, reason_for, registering
from anlle.flows.server.local import Server
from anlle.flows.server.watchdog import GRACE_SECONDS
from anlle.lle_ops.errors import AnlleError

_POLL_SECONDS = 1
# A busy server fails a request now and then, so only this many in a row are reported.
_FAILURES_WORTH_A_WORD = 3


@dataclass
class _Run:
    id: UUID
    process: subprocess.Popen[bytes]
    was_stopped: bool = False

    def stop(self) -> None:
        """End the process if it has not ended, and release its pipe."""
        self.was_stopped |= self.process.poll() is None
        assert self.process.stdin is not None
        self.process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(GRACE_SECONDS + 1)
        self.process.kill()
        self.process.wait()


class DeploymentRunner:
    """Asks the server for due runs, and starts a process for one at a time: each uses every core.

    Prefect's own runner gives up after three failed requests, and needs its server to stop a run.
    `tag` marks the deployments as ours. `server` is None unless `anlle serve` has started it.
    """

    def __init__(
        self,
        deployments: list[Deployment],
        store: str,
        tag: str,
        server: Server | None,
        keep_runs: int,
    ) -> None:
        self._deployments = [each.for_prefect(store, tag=tag) for each in deployments]
        self._tag, self._server, self._keep_runs = tag, server, keep_runs
        self._run: _Run | None = None
        self._server_was_away = False
        # A server of ours that has died does not come back, so a run need not wait for it.
        with temporary_settings(set_defaults={"client.max_retries": 1} if server else {}):
            self._settings = get_current_settings().to_environment_variables(exclude_unset=True)
        with registering(), get_client(sync_client=True) as client:
            self._register(client)
            Backlog(client, self._ids).close_dead_runs(None if server else tag)

    def run(self) -> None:
        """Return after a `KeyboardInterrupt`, once the run under way is cancelled."""
        with impatient(), get_client(sync_client=True) as client:
            try:
                with suppress(KeyboardInterrupt):
                    self._serve(client)
            finally:
                if self._run:
                    self._run.stop()
            try:
                with temporary_settings({"client.max_retries": 1}):
                    self._close_run(client)
                    for deployment in self._ours(client):
                        client.pause_deployment(deployment)
            except httpx.HTTPError:
                raise AnlleError("Stopped without an answer from the Prefect server.") from None

    def _register(self, client: SyncPrefectClient) -> None:
        self._ids = [UUID(str(each.apply())) for each in self._deployments]
        backlog = Backlog(client, self._ids)
        # One tick stands for all that were missed, and resumes a run that was cut short.
        backlog.drop_ticks()
        for deployment, id_ in zip(self._deployments, self._ids, strict=True):
            if deployment.schedules:
                backlog.tick_now(id_)

    def _ours(self, client: SyncPrefectClient) -> list[UUID]:
        """The deployments that we registered, less those that somebody has registered since."""
        return Backlog(client, self._ids).deployments_tagged(self._tag)

    def _serve(self, client: SyncPrefectClient) -> None:
        failures = 0
        while True:
            if self._server:
                self._server.rotate_log()
                if not self._is_busy:  # A run finishes without its server.
                    self._server.check_alive()
            try:
                self._poll(client)
            except Exception as error:  # Also a gateway's error page, which is no JSON.
                failures, self._server_was_away = failures + 1, True
                if failures == _FAILURES_WORTH_A_WORD:
                    _say(f"The Prefect server does not answer ({reason_for(error)}). Waiting.")
            else:
                if failures >= _FAILURES_WORTH_A_WORD:
                    _say("The Prefect server answers again.")
                failures = 0
            time.sleep(_POLL_SECONDS)

    @property
    def _is_busy(self) -> bool:
        return bool(self._run and self._run.process.poll() is None)

    def _poll(self, client: SyncPrefectClient) -> None:
        if not self._is_busy:
            self._tidy_up(client)
        backlog = Backlog(client, self._ours(client))
        if len(due := backlog.due_runs()) > 1:
            backlog.merge_ticks()
        if self._run and backlog.is_cancelled(self._run.id):
            self._run.stop()
        elif due and not self._run:
            self._start(client, due[0])

    def _start(self, client: SyncPrefectClient, run: UUID) -> None:
        # The server grants this state to one asker only.
        if client.set_flow_run_state(run, Pending()).status == SetStateStatus.ACCEPT:
            # -P: a clone called `anlle` in this folder must not hide the package.
            command = [sys.executable, "-P", "-m", "anlle.flows.serve.run_process", str(run)]
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                env=os.environ | self._settings,
                start_new_session=True,  # Ctrl-C is for us, and we pass it on.
            )
            self._run = _Run(run, process)

    def _tidy_up(self, client: SyncPrefectClient) -> None:
        """Between runs, close the last one, prune, and make up for an outage."""
        if self._run and self._server:
            Backlog(client, self._ours(client)).delete_old_runs(self._keep_runs)
        self._close_run(client)
        if self._server_was_away:
            # The answer to a claim may have been lost, or the server's whole database.
            Backlog(client, self._ids).close_dead_runs(self._tag)
            if not Backlog(client, self._ids).deployments_tagged():
                self._register(client)
            self._server_was_away = False

    def _close_run(self, client: SyncPrefectClient) -> None:
        """Tell the server how the last run ended, unless its process could."""
        if not (run := self._run):
            return
        run.stop()
        if (status := run.process.returncode) == 0:
            state: State[None] = Completed()
        elif run.was_stopped:
            state = Cancelled(message="It was stopped.")
        else:
            state = Crashed(message=f"Its process ended with status {status}.")
        Backlog(client, []).close(run.id, state)
        self._run = None


def _say(news: str) -> None:
    print(news, file=sys.stderr)
