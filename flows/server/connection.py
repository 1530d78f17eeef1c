"""Finding the Prefect server that the user has configured, and talking to a server."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from prefect.settings import Settings, temporary_settings

from anlle.lle_ops.errors import AnlleError


def configured_server() -> str | None:
    """The API's address from the environment, a settings file or the profile, if there is one."""
    # Read afresh: `prefect.toml` may have changed since Prefect was imported.
    url = Settings().api.url
    if url and (error := health_problem(url)):
        raise AnlleError(
            f"The Prefect server at {url} does not answer ({reason_for(error)}). Start it, or "
            "remove its address from PREFECT_API_URL, prefect.toml or your Prefect profile to have "
            "one started for you. `anlle run --direct` needs no server."
        )
    return url or None


def health_problem(url: str) -> Exception | None:
    from prefect.client.orchestration import get_client

    with connected(url), impatient(), get_client(sync_client=True) as client:
        return client.api_healthcheck()


def reason_for(error: Exception) -> str:
    return str(error).partition("\n")[0] or type(error).__name__


def impatient() -> AbstractContextManager[object]:
    """Make one short try at each call. Prefect's own retries take over a minute."""
    return temporary_settings({"client.max_retries": 0, "api.request_timeout": 10})


@contextmanager
def connected(url: str) -> Iterator[None]:
    """Send Prefect's calls, from this process and the runs that it starts, to `url`."""
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    if exempt != "*" and "127.0.0.1" not in exempt.split(","):
        # A proxy's loopback is not ours.
        os.environ["no_proxy"] = f"{exempt},127.0.0.1".lstrip(",")
    with temporary_settings({"api.url": url}):
        yield
