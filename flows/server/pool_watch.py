"""Making up for a pool's worker, which kills its runs when it is stopped and reports nothing.

Each would stay listed as running, and keep its deployment's slot for five minutes.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import DEVNULL
from uuid import UUID

from anlle.flows.server import children


@contextmanager
def watched(run: UUID) -> Iterator[None]:
    """End this run if its worker dies, and have another process tell the server if it is killed."""
    children.end_with(os.getppid())
    # The worker deletes the run's folder.
    witness = children.start(__name__, run, cwd=sys.prefix, stdout=DEVNULL, stderr=DEVNULL)
    try:
        yield
    except Exception:  # Prefect reports a failure itself. After a signal it may not get that far.
        children.stop(witness)
        raise
    children.stop(witness)


if __name__ == "__main__":
    children.outlive(int(sys.argv[1]))

    from prefect.client.orchestration import get_client
    from prefect.states import Cancelled, Crashed

    from anlle.flows.server import backlog

    with get_client(sync_client=True) as client:
        ended = Cancelled if backlog.is_cancelled(client, run := UUID(sys.argv[2])) else Crashed
        backlog.close(client, run, ended(message="Its process was ended."))
