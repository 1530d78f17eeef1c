"""Ending a process whose server or parent has died."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress

import psutil

_SERVE_PID = "_ANLLE_SERVE_PID"
_GRACE_SECONDS = 3


def exit_soon(status: int = 1) -> None:
    """Exit with this status unless the process ends by itself in a moment.

    Prefect would hold it for minutes, sending each queued event to a server that is gone.
    """
    timer = threading.Timer(_GRACE_SECONDS, _exit, [status])
    timer.daemon = True
    timer.start()


def _exit(status: int) -> None:
    with suppress(OSError, ValueError):
        sys.stdout.flush()
    os._exit(status)


def tie_runs_to_this_process() -> None:
    """Tell the runs that this process starts which process `end_with_serve` is to watch."""
    os.environ[_SERVE_PID] = str(os.getpid())


def end_with_serve() -> None:
    """In a run that `anlle serve` started, stop when it is gone, and so free the store's lock."""
    if pid := os.environ.pop(_SERVE_PID, None):
        threading.Thread(target=_stop_after, args=[int(pid)], daemon=True).start()


def _stop_after(pid: int) -> None:
    """Wait until the process `pid` has ended, and then stop this one."""
    with suppress(psutil.NoSuchProcess):
        serve = psutil.Process(pid)
        while serve.is_running() and serve.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    exit_soon()
    # Prefect turns this into an exception, so the pipeline records that it was interrupted.
    os.kill(os.getpid(), signal.SIGTERM)
