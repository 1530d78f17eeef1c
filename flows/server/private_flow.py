"""A flow that, when Python calls it, never reports to Prefect's own temporary server."""

from collections.abc import Callable
from contextvars import Context
from functools import partial
from typing import Any, ParamSpec, TypeVar

from prefect import Flow
from prefect.context import SettingsContext, get_settings_context

from anlle.flows.server.connection import connected
from anlle.flows.server.local import temporary_server

P = ParamSpec("P")
R = TypeVar("R")


class PrivateFlow(Flow[P, R]):
    """Reports to a temporary server of ours if none is configured.

    The one that Prefect would start has no password, and answers every web page.
    """

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        call, own = partial(super().__call__, *args, **kwargs), get_settings_context()
        if own.settings.api.url:
            return call()
        (server := temporary_server()).wait_until_ready()

        def privately() -> Any:
            settings = SettingsContext(profile=own.profile, settings=own.settings)
            with settings, connected(server.url, server.password):
                return call()

        # An empty context hides any calling flow, whose client talks to Prefect's server.
        return Context().run(privately)

    def with_options(self, **options: Any) -> Flow[P, R]:
        changed = super().with_options(**options)
        changed.__class__ = type(self)  # Prefect always makes a plain `Flow`.
        return changed


def private_flow(name: str) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """A decorator like Prefect's `flow`. Prefect keeps no result, because the store has them."""
    return lambda function: PrivateFlow(function, name=name, persist_result=False)
