"""Finding the Prefect server that the user has configured, and talking to a server."""

import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

import httpx
import prefect
from prefect.settings import Settings, get_current_settings, temporary_settings

from anlle.flows.server.local import GENERATED_USER
from anlle.flows.server.proxies import bypass_proxies_for_loopback
from anlle.lle_ops.errors import AnlleError, InputError

if TYPE_CHECKING:
    from prefect.client.orchestration import SyncPrefectClient

_REFUSALS = (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN)


def configured_server() -> str | None:
    """The API's address from the environment, a settings file or the profile, if there is one.

    Raises an error that says what to do if that server does not answer, or refuses access.
    """
    # Read afresh: `prefect.toml` may have changed since Prefect was imported.
    if not (url := Settings().api.url):
        return None
    if not (error := access_problem(url)):
        return url
    server = f"The Prefect server at {without_password(url)}"
    if isinstance(error, httpx.HTTPStatusError) and error.response.status_code in _REFUSALS:
        raise InputError(
            f"{server} refuses access. Set PREFECT_API_AUTH_STRING to its user:password, or for "
            "Prefect Cloud set PREFECT_API_KEY."
        )
    raise AnlleError(
        f"{server} does not answer ({reason_for(error)}). Start it, or remove its address from "
        "PREFECT_API_URL, prefect.toml or your Prefect profile. `anlle run --direct` needs no "
        "server."
    )


def configured_password() -> str | None:
    """The value of PREFECT_API_AUTH_STRING that a Prefect command started here would use."""
    secret = Settings().api.auth_string
    return secret.get_secret_value() if secret else None


def access_problem(url: str) -> Exception | None:
    """The error that one request to the server at `url` ends in, or None if it succeeds."""
    with connected(url), brief_client(retries=0) as client:
        try:
            client.read_flows(limit=1)  # Not `/health`, which answers without a password.
        except Exception as error:
            return error
    return None


def without_password(text: str) -> str:
    """`text` with no user and password in any address that it holds."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def reason_for(error: BaseException) -> str:
    """A few words on why a request failed, to put in a message."""
    if isinstance(error, BaseExceptionGroup):
        return reason_for(error.exceptions[0])
    if isinstance(error, httpx.HTTPStatusError):
        return f"HTTP {error.response.status_code} {error.response.reason_phrase}"
    return without_password(str(error).partition("\n")[0]) or type(error).__name__


@contextmanager
def brief_client(retries: int = 1) -> Iterator["SyncPrefectClient"]:
    """A client that a frozen server cannot hold up for minutes, as it can Prefect's usual one."""
    with (
        temporary_settings({"client.max_retries": retries}),
        prefect.get_client({"timeout": 10}, sync_client=True) as client,
    ):
        yield client


@contextmanager
def connected(url: str, password: str | None = None) -> Iterator[None]:
    """Send Prefect's calls, from this process and the runs that it starts, to `url`."""
    bypass_proxies_for_loopback()
    login: dict[Any, Any] = {"api.auth_string": password} if password else _login_settings(url)
    with temporary_settings({"api.url": without_password(url), **login}):
        yield


def _login_settings(url: str) -> dict[Any, Any]:
    """The settings that log in to `url`, apart from the address itself, which Prefect logs."""
    address, own = urlsplit(url), get_current_settings()
    password = own.api.auth_string.get_secret_value() if own.api.auth_string else ""
    # In the folder of `anlle serve`, Prefect finds that server's password. It would send it to
    # any other server too, in place of the user's API key.
    if own.api.key and password.startswith(GENERATED_USER) and address.hostname != "127.0.0.1":
        password = ""
    if address.username is None:
        return {"api.auth_string": password} if own.api.auth_string else {}
    login = unquote(f"{address.username}:{address.password or ''}")
    # A gateway reads the header. Prefect's own event stream reads only the setting.
    header = {"Authorization": f"Basic {b64encode(login.encode()).decode()}"}
    return {
        "api.auth_string": password or login,
        "client.custom_headers": own.client.custom_headers | header,
    }
