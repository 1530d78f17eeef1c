"""A flow that, when Python calls it, never falls back on Prefect's own temporary server."""

import atexit
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any, ParamSpec, TypeVar

from prefect import Flow
from prefect.context import FlowRunContext, TaskRunContext
from prefect.settings import get_current_settings

from anlle.flows.server.connection import connected
from anlle.flows.server.local import Server, local_server

P = ParamSpec("P")
R = TypeVar("R")


class PrivateFlow(Flow[P, R]):
    """Reports to a temporary server of ours if none is configured.

    The one that Prefect would start has no password, and answers every web page. Within a flow or
    task of the user's, that server is already running, and the call stays part of their run.
    """

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if get_current_settings().api.url or FlowRunContext.get() or TaskRunContext.get():
            return super().__call__(*args, **kwargs)
        server = _temporary_server()
        with connected(server.url, server.password):
            return super().__call__(*args, **kwargs)


def private_flow(name: str) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """A decorator like Prefect's `flow`. Prefect keeps no result, because the store has them."""
    return lambda function: PrivateFlow(function, name=name, persist_result=False)


@cache
def _temporary_server() -> Server:
    """One server for all calls of this process."""
    # Prefect sends its last logs and events as Python exits, just before this is closed.
    atexit.register((until_exit := ExitStack()).close)
    server = until_exit.enter_context(local_server())
    server.wait_until_ready()
    return server
