"""Running the flow once, from the command line."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anlle.configs.loading import load_config
from anlle.flows.logs import quiet_console
from anlle.flows.server import local_server
from anlle.flows.signpost import Signpost

if TYPE_CHECKING:
    from anlle.store.records import RunRecord


def run_flow(config: str, overrides: dict[str, Any], store: Path) -> "RunRecord":
    """Run the flow on the configured Prefect server, or else on a temporary one."""
    # The imports are slow, so each waits its turn: wrong settings are refused before any of them,
    # and the pipeline loads while the server starts.
    load_config(config, overrides)
    signpost = Signpost(Path.cwd())
    signpost.remove_if_stale()
    signpost.check()

    from anlle.flows.connection import configured_server, connected

    with ExitStack() as stack:
        server = None
        if not (url := configured_server()):
            server = stack.enter_context(local_server())
            url = server.url

        from anlle.flows.flow import anlle_flow

        if server:
            server.wait_until_ready()
        stack.enter_context(quiet_console())
        stack.enter_context(connected(url))
        stack.callback(_send_what_is_queued)
        return anlle_flow(config, overrides, str(store))


def _send_what_is_queued() -> None:
    """Left to Prefect, this happens at exit, when a temporary server is gone."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=10)
    EventsWorker.drain_all(timeout=10)
