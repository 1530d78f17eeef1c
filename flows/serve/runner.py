"""Running deployments until told to stop, however long their server is away."""

import asyncio
import os
import sys
import threading
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import copy_context
from typing import cast
from uuid import UUID

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import DeploymentFilter
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.settings import temporary_settings
from prefect.states import Cancelled, Crashed

from anlle.flows.serve.deployments import Deployment
from anlle.flows.server.backlog import Backlog
from anlle.flows.server.connection import impatient, reason_for, registering
from anlle.flows.server.local import Server
from anlle.flows.server.watchdog import exit_soon, tie_runs_to_this_process
from anlle.lle_ops.errors import AnlleError

_POLL_SECONDS = 1
# A busy server fails a request now and then, so only this many in a row are reported.
_FAILURES_WORTH_A_WORD = 3
# Prefect gives a cancelled run 30 seconds to end.
_STOP_SECONDS = 45


class DeploymentRunner:
    """Asks the server for due runs, and starts Prefect's runner for one run at a time.

    That runner's own loop gives up after three failed requests, and kills the run under way.
    `server` is the one that `anlle serve` started, or None where the user has their own.
    """

    def __init__(
        self, deployments: list[Deployment], store: str, server: Server | None, keep_runs: int
    ) -> None:
        # Runs start in this folder, where a clone called `anlle` must not hide the package.
        os.environ.setdefault("PYTHONSAFEPATH", "1")
        tie_runs_to_this_process()
        self._deployments = [each.for_prefect(store) for each in deployments]
        self._server, self._keep_runs = server, keep_runs
        # Runs inherit Prefect's settings, so they are saved before polling shortens the timeouts.
        self._settings = copy_context()
        self._attempt: Future[None] | None = None
        self._offered: list[UUID] = []  # The runs that were due when the last attempt began.
        self._server_was_away = False
        with registering(), get_client(sync_client=True) as client:
            self._register(client)

    def run(self) -> None:
        """Return after a `KeyboardInterrupt`, once the run under way is cancelled."""
        with impatient(), get_client(sync_client=True) as client:
            try:
                with suppress(KeyboardInterrupt):
                    self._serve(client)
                with temporary_settings({"client.max_retries": 2}):
                    self._stop(client)
            except AnlleError:
                exit_soon()
                raise

    def _register(self, client: SyncPrefectClient) -> None:
        # One run at a time, since each uses every CPU core, and none before it is due.
        runner = Runner(
            "anlle", _POLL_SECONDS, prefetch_seconds=0, limit=1, pause_on_shutdown=False
        )
        ids = [cast(UUID, runner.add_deployment(each)) for each in self._deployments]
        backlog = Backlog(client, ids)
        backlog.close_dead_runs(of_any_deployment=self._server is not None)
        # One tick stands for all that were missed, and resumes a run that was cut short.
        backlog.drop_ticks()
        for deployment, id_ in zip(self._deployments, ids, strict=True):
            if deployment.schedules:
                backlog.tick_now(id_)
        self._runner, self._ids = runner, ids

    def _serve(self, client: SyncPrefectClient) -> None:
        failures = 0
        while True:
            if self._server:
                self._server.check_alive()
                self._server.rotate_log()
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
            self._pause()

    def _poll(self, client: SyncPrefectClient) -> None:
        if not self._is_busy:
            self._tidy_up(client)
        backlog = Backlog(client, self._ids)
        if len(due := backlog.due_runs()) > 1:
            backlog.merge_ticks()
        if due and not self._attempt:
            self._offered, self._attempt = due, self._take_a_run()

    def _tidy_up(self, client: SyncPrefectClient) -> None:
        """Between runs, close those lost in an outage, register again if needed, and prune."""
        if self._server_was_away:
            lost = "It ended while the Prefect server was away."
            Backlog(client, self._ids).close(self._offered, Crashed(message=lost))
        if self._attempt and (error := self._attempt.exception()):
            self._register(client)  # A runner that has failed cannot start again.
            _say(f"Prefect's runner failed ({reason_for(error)}), and was replaced.")
        elif self._server_was_away and not self._is_registered(client):
            self._register(client)
        if self._attempt and self._server:
            Backlog(client, self._ids).delete_old_runs(self._keep_runs)
        self._attempt, self._offered, self._server_was_away = None, [], False

    def _is_registered(self, client: SyncPrefectClient) -> bool:
        """Whether the server knows our deployments. It may come back with an empty database."""
        ours = DeploymentFilter.model_validate({"id": {"any_": self._ids}})
        return bool(client.read_deployments(deployment_filter=ours))

    def _take_a_run(self) -> Future[None]:
        """Start one due run, and return a future that is done when the run has ended.

        It gets a daemon thread, because Prefect's runner cannot stop while its server is away.
        """
        attempt: Future[None] = Future()

        def work() -> None:
            try:
                attempt.set_result(asyncio.run(self._runner.start(run_once=True)))
            except BaseException as error:
                attempt.set_exception(error)

        threading.Thread(target=self._settings.copy().run, args=[work], daemon=True).start()
        return attempt

    @property
    def _is_busy(self) -> bool:
        return bool(self._attempt and not self._attempt.done())

    def _pause(self) -> None:
        if self._attempt and self._is_busy:
            wait([self._attempt], _POLL_SECONDS)
        else:
            time.sleep(_POLL_SECONDS)

    def _stop(self, client: SyncPrefectClient) -> None:
        backlog, deadline = Backlog(client, self._ids), time.monotonic() + _STOP_SECONDS
        try:
            for deployment in self._ids:
                with suppress(ObjectNotFound):
                    client.pause_deployment(deployment)
            while self._is_busy and time.monotonic() < deadline:
                backlog.cancel(self._offered)
                self._pause()
            backlog.close(self._offered, Cancelled(message="`anlle serve` was stopped."))
        except httpx.HTTPError:
            raise AnlleError("Stopped without an answer from the Prefect server.") from None
        if self._is_busy:
            raise AnlleError("Stopped before the run under way had ended.")


def _say(news: str) -> None:
    print(news, file=sys.stderr)
