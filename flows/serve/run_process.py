"""The process of one served run. Its arguments are its parent and the flow run's id.

Unlike Prefect's own, it can be stopped without the help of a server, and its exit status says
whether the run has finished even if no server heard of that.
"""

import signal
import sys
from contextlib import suppress
from functools import wraps
from typing import Any
from uuid import UUID

from anlle.flows.server import children


def main(run: UUID) -> int:
    from httpx import HTTPError
    from prefect import Flow
    from prefect.exceptions import Abort, Pause
    from prefect.flow_engine import load_flow_run, run_flow

    from anlle.flows.flow import anlle_flow
    from anlle.flows.launch import finished_runs

    @wraps(anlle_flow.fn)
    def stoppable(*args: Any, **kwargs: Any) -> Any:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return anlle_flow.fn(*args, **kwargs)
        except KeyboardInterrupt:  # Prefect would report a crash.
            raise Abort("The run was stopped.") from None
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Only the last reports are left.

    with finished_runs() as finished, suppress(Abort, Pause, HTTPError):
        flow = Flow(stoppable, name=anlle_flow.name, persist_result=False)
        run_flow(flow, load_flow_run(run), return_type="state")
    return 0 if finished else 1


if __name__ == "__main__":
    children.end_with(int(sys.argv[1]))
    status = main(UUID(sys.argv[2]))
    children.exit_soon(status, children.GRACE_SECONDS)
    sys.exit(status)
