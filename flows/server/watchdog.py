"""Ending a process whose server has died, and a pool's run whose worker has."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import UUID

import psutil

# How long a run that is told to stop may take to note that in the store.
GRACE_SECONDS = 10


def exit_soon(status: int, seconds: float = 3) -> None:
    """Exit with this status unless the process ends by itself in a moment.

    Prefect would hold it for minutes, sending each queued event to a server that is gone.
    """

    def leave() -> None:
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        os._exit(status)

    timer = threading.Timer(seconds, leave)
    timer.daemon = True
    timer.start()


@contextmanager
def watched(run_id: UUID) -> Iterator[None]:
    """Have another process end this run if its worker dies, and tell the server if it is killed.

    A worker that is told to stop kills its runs and reports nothing. Each would stay listed as
    running, and keep its deployment's slot for five minutes.
    """
    watcher = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(run_id), str(os.getpid()), str(os.getppid())],
        cwd=sys.prefix,  # The worker deletes the run's folder.
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # The worker kills the run's whole process group.
    )
    try:
        yield
    except Exception:  # Prefect reports a failure itself. After a signal it may not get that far.
        watcher.communicate(b"dismissed")
        raise
    watcher.communicate(b"dismissed")


def _watch(run_id: UUID, run: psutil.Process, worker: psutil.Process) -> None:
    def end_with_worker() -> None:
        with suppress(psutil.NoSuchProcess):
            while worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        with suppress(psutil.NoSuchProcess):
            run.terminate()
            time.sleep(GRACE_SECONDS)
            run.kill()

    threading.Thread(target=end_with_worker, daemon=True).start()
    if sys.stdin.read():  # The pipe closes empty when the run's process dies.
        return

    from prefect.client.orchestration import get_client
    from prefect.states import Cancelled, Crashed

    from anlle.flows.server.backlog import Backlog

    with get_client(sync_client=True) as client:
        state = client.read_flow_run(run_id).state
        ended = Cancelled if state and state.is_cancelling() else Crashed
        Backlog(client, []).close(run_id, ended(message="Its process was ended."))


if __name__ == "__main__":
    _watch(UUID(sys.argv[1]), *(psutil.Process(int(pid)) for pid in sys.argv[2:]))
