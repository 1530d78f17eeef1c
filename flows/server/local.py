"""Starting and stopping a Prefect server on loopback."""

import atexit
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from anlle.flows.server.process import GRACE_SECONDS
from anlle.lle_ops.errors import AnlleError, InputError

ANY_PORT = 0
# Prefect's passwords have the form `user:secret`. This is how the generated ones begin.
GENERATED_USER = "anlle-server:"
TEMPORARY_URLS: set[str] = set()
_START_SECONDS = 180
_FROZEN_SECONDS = 30
_LOG_BYTES = 5_000_000


class PortError(InputError):
    """A port that is in use or reserved."""


@dataclass(frozen=True)
class Server:
    """A server that has its address, but may still be starting."""

    url: str
    password: str = field(repr=False)
    log: IO[bytes]
    process: subprocess.Popen[str]
    froze: threading.Event = field(default_factory=threading.Event)

    def wait_until_ready(self) -> None:
        with suppress(OSError, HTTPException):
            if self._health(_START_SECONDS) == 200:
                return
        raise AnlleError(f"The Prefect server did not start: {_last_words(self.log)}")

    def check_alive(self) -> None:
        if (status := self.process.poll()) is not None:
            how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
            if self.froze.is_set():
                how = f"gave no answer for {_FROZEN_SECONDS} seconds, and was ended"
            raise AnlleError(
                f"The Prefect server {how}; its log is {self.log.name}. "
                "Start `anlle serve` again: no finished work is lost."
            )

    def kill_if_frozen(self) -> None:
        """Watch the server from a thread, and kill it if it stops answering.

        Calls to a dead server fail at once, whereas those to a frozen one hang for minutes.
        """

        def watch() -> None:
            while self.process.poll() is None:
                time.sleep(1)
                try:
                    self._health(_FROZEN_SECONDS)
                except TimeoutError:
                    self.froze.set()
                    self.process.kill()
                except (OSError, HTTPException):
                    continue

        threading.Thread(target=watch, daemon=True).start()

    def rotate_log(self) -> None:
        """Move a long log to `server.log.1`. It is emptied in place: the server holds it open."""
        if os.fstat(self.log.fileno()).st_size > _LOG_BYTES:
            with suppress(OSError):  # On a full disk, the room is worth more than the copy.
                shutil.copyfile(self.log.name, f"{self.log.name}.1")
            self.log.truncate(0)

    def _health(self, timeout: float) -> int:
        address = urlsplit(self.url)
        with closing(HTTPConnection(address.netloc, timeout=timeout)) as connection:
            connection.request("GET", f"{address.path}/health")
            return connection.getresponse().status


@contextmanager
def local_server(
    port: int = ANY_PORT, *, home: Path | None = None, password: str | None = None
) -> Iterator[Server]:
    """Run a full server with its database in `home`, or without one a bare, temporary API.

    It answers only callers who know `password`, which is generated unless it is given.
    """
    password = password or GENERATED_USER + secrets.token_urlsafe(24)
    # -P: a folder called `anlle` or `prefect` beside the user's data must not be imported.
    command = [sys.executable, "-P", "-m", "anlle.flows.server.process", str(port)]
    with (
        (home / "server.log").open("a+b") if home else tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [*command, str(home)] if home else command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            # Out of Ctrl-C's reach: runs still need the server to record how they ended.
            start_new_session=True,
        ) as process,
    ):
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            print(password, file=process.stdin, flush=True)
            if not (url := process.stdout.readline().strip()):
                process.wait()
                raise PortError(f"Cannot listen on port {port}: {_last_words(log)}")
            yield Server(url, password, log, process)
        finally:
            process.stdin.close()
            try:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(GRACE_SECONDS + 1)
            finally:  # Also at a second signal: a frozen server would never see its input close.
                process.kill()


@cache
def temporary_server() -> Server:
    """One bare server for all flows of this process."""
    # Prefect sends its last logs and events as Python exits, just before this is closed.
    atexit.register((until_exit := ExitStack()).close)
    server = until_exit.enter_context(local_server())
    TEMPORARY_URLS.add(server.url)
    return server


def _last_words(log: IO[bytes]) -> str:
    """The line of the server's log that best explains why it ended."""
    log.seek(0)
    lines = log.read().decode(errors="replace").splitlines()
    # In a traceback, the line that names the error is not indented.
    errors = [line for line in lines[-20:] if "Error" in line and not line.startswith(" ")]
    return (errors or lines or ["it gave no reason"])[-1]
