"""Running deployments until told to stop, or until the server is lost."""

import asyncio
import os
import tempfile
import threading
import time
from concurrent.futures import Future, wait
from contextvars import copy_context
from pathlib import Path
from typing import cast
from uuid import UUID

import httpx
from prefect.client.orchestration import get_client
from prefect.runner import Runner

from anlle.flows.logs import quiet_runner
from anlle.flows.serve.backlog import Backlog
from anlle.flows.serve.deployments import Deployment
from anlle.flows.server.connection import impatient, reason_for
from anlle.flows.server.local import Server
from anlle.flows.server.watchdog import exit_soon, tie_runs_to_this_process
from anlle.lle_ops.errors import AnlleError

# Long enough for a server of the user's to restart, and shorter than the runner's own patience.
_SILENCE_SECONDS = 60
# Prefect gives a cancelled run 30 seconds to end.
_STOP_SECONDS = 45


class DeploymentRunner:
    """Prefect's runner for some deployments, with a watch on the server that it depends on.

    `server` is the one that `anlle serve` started, or None where the user has their own.
    """

    def __init__(
        self, deployments: list[Deployment], store: Path, server: Server | None, scratch: str
    ) -> None:
        # Runs start in this folder, where a clone called `anlle` must not hide the package.
        os.environ.setdefault("PYTHONSAFEPATH", "1")
        tie_runs_to_this_process()
        quiet_runner()
        self._server = server
        self._runner = _prefect_runner(scratch)
        self._ids = [
            cast(UUID, self._runner.add_deployment(d.for_prefect(store))) for d in deployments
        ]
        with get_client(sync_client=True) as client:
            backlog = Backlog(client, self._ids)
            backlog.close_dead_runs(of_any_deployment=server is not None)
            # One tick stands for all that were missed, and resumes a run that was cut short.
            backlog.drop_ticks()
            for deployment, id_ in zip(deployments, self._ids, strict=True):
                if deployment.schedule.is_set:
                    backlog.tick_now(id_)

    def run(self) -> None:
        """Return after a `KeyboardInterrupt`, once the run under way is cancelled."""
        ended = self._start()
        try:
            self._watch(ended)
        except KeyboardInterrupt:
            self._runner.handle_sigterm()
            if wait([ended], _STOP_SECONDS).not_done:
                exit_soon()
                raise AnlleError("Stopped without an answer from the Prefect server.") from None
        except AnlleError:
            exit_soon()
            raise

    def _start(self) -> Future[None]:
        """In a thread that can be left behind: without its server, the runner cannot stop."""
        ended: Future[None] = Future()

        def work() -> None:
            try:
                ended.set_result(asyncio.run(self._runner.start()))
            except BaseException as error:
                ended.set_exception(error)

        threading.Thread(target=copy_context().run, args=[work], daemon=True).start()
        return ended

    def _watch(self, ended: Future[None]) -> None:
        with impatient(), get_client(sync_client=True) as client:
            backlog, last_answer = Backlog(client, self._ids), time.monotonic()
            while wait([ended], timeout=1).not_done:
                if self._server:
                    self._server.check_alive()
                try:
                    backlog.merge_ticks()
                    last_answer = time.monotonic()
                except httpx.HTTPError as error:
                    if time.monotonic() - last_answer > _SILENCE_SECONDS:
                        raise AnlleError(
                            f"The Prefect server at {client.api_url} has not answered for "
                            f"{_SILENCE_SECONDS} seconds ({reason_for(error)}). "
                            "Start `anlle serve` again once it does."
                        ) from None
        ended.result()


def _prefect_runner(scratch: str) -> Runner:
    # Prefect would use /tmp/runner_storage, which only the user who made it can write to.
    before, tempfile.tempdir = tempfile.tempdir, scratch
    try:
        # One run at a time, since each uses every CPU core, and none before it is due.
        return Runner(name="anlle", query_seconds=1, prefetch_seconds=0, limit=1)
    finally:
        tempfile.tempdir = before
