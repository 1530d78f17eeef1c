"""Calling a flow from the command line, on a server that may be lost meanwhile."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anlle.flows.logs import quiet_console
from anlle.flows.server.address_file import AddressFile
from anlle.flows.server.children import exit_soon
from anlle.lle_ops.errors import AnlleError

if TYPE_CHECKING:
    from anlle.store.records import RunRecord

_finished: ContextVar[list["RunRecord"]] = ContextVar("finished")


def find_server() -> str | None:
    """The address of the server that is configured for this folder, if there is one."""
    AddressFile(Path.cwd()).prepare()

    from anlle.flows.server.connection import configured_server

    return configured_server()


def launch(url: str, flow: Callable[..., Any], *parameters: object) -> Any:
    """Call the flow. If the server at `url` dies, still return a run that has finished.

    The process then ends within seconds, where Prefect would retry its last reports for minutes.
    """
    import httpx
    from prefect.settings import temporary_settings

    from anlle.flows.server import connection

    try:
        with (
            quiet_console(),
            connection.connected(url),
            # Prefect makes several calls before it gives up a run, and would try each for a minute.
            temporary_settings(set_defaults={"client.max_retries": 1, "api.request_timeout": 20}),
            finished_runs() as finished,
        ):
            return flow(*parameters)
    except httpx.HTTPError:
        if not (lost := connection.access_problem(url)):
            raise
        address, reason = connection.without_password(url), connection.reason_for(lost)
        problem = f"The Prefect server at {address} stopped answering ({reason})."
        exit_soon(0 if finished else 1, seconds=3)
        if not finished:
            raise AnlleError(
                f"{problem} The store has all that was computed: run the command again, or add "
                "--direct to need no server."
            ) from None
        finished[-1].warnings.append(
            f"{problem} The run is finished and stored. Any unsent alert goes with the next run."
        )
        return finished[-1]


@contextmanager
def finished_runs() -> Iterator[list["RunRecord"]]:
    """Collect the runs that finish. A flow that has lost its server cannot return them."""
    records: list[RunRecord] = []
    token = _finished.set(records)
    try:
        yield records
    finally:
        _finished.reset(token)


def note_finished(record: "RunRecord") -> None:
    _finished.get([]).append(record)
