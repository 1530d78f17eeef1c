"""Running the flow once, from the command line."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from anlle.configs.loading import load_config
from anlle.flows.logs import quiet_console
from anlle.flows.server.address_file import AddressFile
from anlle.flows.server.local import temporary_server
from anlle.flows.server.watchdog import exit_soon
from anlle.lle_ops.errors import AnlleError

if TYPE_CHECKING:
    from anlle.store.records import RunRecord


def run_flow(config: str, overrides: dict[str, Any], store: Path | str) -> "RunRecord":
    """Run the flow on the configured Prefect server, or else on a temporary one."""
    # The imports are slow, so each waits its turn: wrong settings are refused before any of them,
    # and the pipeline loads while the server starts.
    load_config(config, overrides)
    record: RunRecord = launch("anlle.flows.flow:anlle_flow", config, overrides, str(store))
    return record


def launch(flow_name: str, *parameters: object) -> Any:
    """Call the flow `module:name` with a server to report to."""
    AddressFile(Path.cwd()).prepare()

    from anlle.flows.server.connection import configured_server, connected

    server = None
    if not (url := configured_server()):
        server = temporary_server()
        url = server.url

    flow = resolve_name(flow_name)

    if server:
        server.wait_until_ready()
        server.kill_if_frozen()
    with quiet_console(), connected(url, server.password if server else None):
        return _reporting_to(url, partial(flow, *parameters))


def _reporting_to(url: str, call_flow: Callable[[], Any]) -> Any:
    """Call the flow. If the server at `url` dies, still return a run that has finished.

    The process then ends within seconds, where Prefect would retry its last reports for minutes.
    """
    import httpx
    from prefect.settings import temporary_settings

    from anlle.flows.events import finished_runs
    from anlle.flows.server.connection import access_problem, reason_for, without_password

    try:
        # Prefect makes several calls before it gives up a run, and would try each for a minute.
        with (
            temporary_settings(set_defaults={"client.max_retries": 1, "api.request_timeout": 20}),
            finished_runs() as finished,
        ):
            return call_flow()
    except httpx.HTTPError:
        if not (lost := access_problem(url)):
            raise
        address = without_password(url)
        problem = f"The Prefect server at {address} stopped answering ({reason_for(lost)})."
        exit_soon(0 if finished else 1)
        if not finished:
            raise AnlleError(
                f"{problem} The store has all that was computed: run the command again, or add "
                "--direct to need no server."
            ) from None
        finished[-1].warnings.append(
            f"{problem} The run is finished and stored. Any unsent alert goes with the next run."
        )
        return finished[-1]
