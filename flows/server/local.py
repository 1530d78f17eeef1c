"""The Prefect server of `anlle serve`, on loopback."""

import json
import os
import secrets
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import httpx

from anlle.flows.server import children, process
from anlle.lle_ops.errors import AnlleError, InputError

ANY_PORT, DEFAULT_PORT = 0, 4200
# Prefect's passwords have the form `user:secret`. This is how the generated ones begin.
GENERATED_USER = "anlle-server:"
_START_SECONDS = 180
# Counted from a request that has already gone unanswered for ten.
_FROZEN_SECONDS = 20
_LOG_BYTES = 5_000_000


@dataclass
class Server:
    url: str
    password: str = field(repr=False)
    log: IO[bytes]
    process: subprocess.Popen[bytes]
    froze: bool = False

    def health_problem(self, seconds: float) -> httpx.HTTPError | None:
        try:
            httpx.get(f"{self.url}/health", timeout=seconds, trust_env=False)
        except httpx.HTTPError as error:
            return error
        return None

    def kill_if_frozen(self) -> None:
        """Calls to a dead server fail at once, whereas those to a frozen one hang for minutes."""
        if isinstance(self.health_problem(_FROZEN_SECONDS), httpx.TimeoutException):
            self.froze = True
            children.stop(self.process, grace=0)

    def require_alive(self) -> None:
        if (status := self.process.poll()) is not None:
            how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
            raise AnlleError(
                f"The Prefect server {'froze, and was ended' if self.froze else how}; its log is "
                f"{self.log.name}. Start `anlle serve` again: no finished work is lost."
            )

    def rotate_log(self) -> None:
        """Move a long log to `server.log.1`. It is emptied in place: the server holds it open."""
        if os.fstat(self.log.fileno()).st_size > _LOG_BYTES:
            with suppress(OSError):  # On a full disk, the room is worth more than the copy.
                shutil.copyfile(self.log.name, f"{self.log.name}.1")
            self.log.truncate(0)


@contextmanager
def local_server(
    home: Path, port: int | None = ANY_PORT, password: str | None = None
) -> Iterator[Server]:
    """Run a server with its database in `home`. With no `port`, it takes Prefect's usual if it can.

    It answers only callers who know `password`, which is generated unless it is given.
    """
    password = password or GENERATED_USER + secrets.token_urlsafe(24)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (home / "server.log").open("ab") as log:
        with _listener(port) as listener:
            origin, fd = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
            options = {"env": _settings(home, origin, password), "stdout": log, "stderr": log}
            # The mask keeps the database private in a PREFECT_HOME that others may enter.
            started = children.start(process.__name__, fd, pass_fds=[fd], umask=0o077, **options)
        try:
            server = Server(f"{origin}/api", password, log, started)
            # The socket listens from the start, so one request waits until the server is up.
            if server.health_problem(_START_SECONDS):
                raise AnlleError(f"The Prefect server did not start; its log is {log.name}.")
            yield server
        finally:
            children.stop(started, process.GRACE_SECONDS)


def _listener(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", DEFAULT_PORT if port is None else port))
    except OSError:
        if port is None:
            return _listener(ANY_PORT)
        raise InputError(
            f"Port {port} is in use or reserved. Choose another, or leave --port out."
        ) from None


def _settings(home: Path, origin: str, password: str) -> dict[str, str]:
    """The server's environment, which other users cannot read as they can a command line."""
    brief = {f"prefect.task-run.{state}": "PT1H" for state in ("Pending", "Running", "Cached")}
    leases_in_files = "prefect.server.concurrency.lease_storage.filesystem"
    return {
        # A relative address keeps the UI within one origin, also as `localhost` or in a tunnel.
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # Prefect deletes old events by default, but not the artifacts of a deleted run.
        "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,orphans",
        # These events are most of what a scheduled run writes, and only repeat its tasks' states.
        "PREFECT_SERVER_SERVICES_DB_VACUUM_EVENT_RETENTION_OVERRIDES": json.dumps(brief),
        # Leases kept in memory are lost in a crash, and their concurrency slots never come free.
        "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": leases_in_files,
        # Prefect would unpack its UI into its own package, which may be read-only.
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
        **os.environ,  # The user may change the settings above, and not those below.
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": f"{origin}/api",
        # By default Prefect lets every web page read its answers, and asks for no password.
        # The password also guards the websockets, to which browsers apply no CORS, and stops a
        # page that has pointed its own host name at 127.0.0.1.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": origin,
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_API_AUTH_STRING": password,  # The server is also its own client.
    }
