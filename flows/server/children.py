"""Starting and stopping our processes, so that none outlives its parent, however that ends."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

# How long a run that is told to stop may take to note that in the store.
GRACE_SECONDS = 10


def start(module: str, argument: object, **options: Any) -> subprocess.Popen[bytes]:
    """Run `module` with our process id and `argument`, out of the reach of our group's signals."""
    # -P: a folder called `anlle` or `prefect` beside the user's data must not be imported.
    command = [sys.executable, "-P", "-m", module, str(os.getpid()), str(argument)]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)


def stop(process: subprocess.Popen[bytes], grace: float = GRACE_SECONDS) -> None:
    process.terminate()
    try:
        with suppress(subprocess.TimeoutExpired):
            process.wait(grace)
    finally:  # Also at a second Ctrl-C.
        process.kill()
        process.wait()


def outlive(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)


def end_with(parent: int, grace: float = GRACE_SECONDS) -> None:
    """Once `parent` has died, do to this process what `stop` would."""

    def watch() -> None:
        outlive(parent)
        exit_soon(1, grace)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()


def exit_soon(status: int, seconds: float) -> None:
    """Exit with this status unless the process ends by itself in time.

    Prefect would hold it for minutes, sending each queued event to a server that is gone.
    """

    def leave() -> None:
        time.sleep(seconds)
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        os._exit(status)

    threading.Thread(target=leave, daemon=True).start()
