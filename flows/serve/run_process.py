"""The process of one served run: `python -m anlle.flows.serve.run_process FLOW_RUN_ID`.

It stops when its standard input closes. So `anlle serve` can end it without the help of a server,
and it never outlives `anlle serve`. Its exit status says whether the run has finished.
"""

import os
import signal
import sys
import threading
from contextlib import suppress
from functools import wraps
from typing import Any
from uuid import UUID

from anlle.flows.server.watchdog import GRACE_SECONDS, exit_soon


def main(run_id: UUID) -> int:
    from httpx import HTTPError
    from prefect import Flow
    from prefect.client.orchestration import get_client
    from prefect.exceptions import Abort, Pause
    from prefect.flow_engine import run_flow

    from anlle.flows.events import finished_runs
    from anlle.flows.flow import anlle_flow

    @wraps(anlle_flow.fn)
    def stoppable(*args: Any, **kwargs: Any) -> Any:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            return anlle_flow.fn(*args, **kwargs)
        except KeyboardInterrupt:  # Prefect would report a crash.
            raise Abort("The run was stopped.") from None
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # Only the last reports are left.

    # If the server is away at the end, `anlle serve` passes the outcome on.
    with finished_runs() as finished, suppress(Abort, Pause, HTTPError):
        with get_client(sync_client=True) as client:
            run = client.read_flow_run(run_id)
        flow = Flow(stoppable, name=anlle_flow.name, persist_result=False)
        run_flow(flow, run, return_type="state")
    return 0 if finished else 1


def _stop_when_input_closes() -> None:
    os.read(sys.stdin.fileno(), 1)
    exit_soon(1, GRACE_SECONDS)
    os.kill(os.getpid(), signal.SIGINT)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Before the flow there is nothing to unwind.
    threading.Thread(target=_stop_when_input_closes, daemon=True).start()
    status = main(UUID(sys.argv[1]))
    exit_soon(status, GRACE_SECONDS)
    sys.exit(status)
