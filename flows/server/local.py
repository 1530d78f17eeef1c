"""Starting and stopping a Prefect server on loopback."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from anlle.flows.server.process import GRACE_SECONDS
from anlle.lle_ops.errors import AnlleError, InputError

ANY_PORT = 0
_START_SECONDS = 180


class PortError(InputError):
    """A port that is in use or reserved."""


@dataclass(frozen=True)
class Server:
    """A server that has its address, but may still be starting."""

    url: str
    log: IO[bytes]
    process: subprocess.Popen[str]

    def wait_until_ready(self) -> None:
        address = urlsplit(self.url)
        with (
            suppress(OSError, HTTPException),
            closing(HTTPConnection(address.netloc, timeout=_START_SECONDS)) as connection,
        ):
            connection.request("GET", f"{address.path}/health")
            if connection.getresponse().status == 200:
                return
        raise AnlleError(f"The Prefect server did not start: {_last_words(self.log)}")

    def check_alive(self) -> None:
        if (status := self.process.poll()) is not None:
            how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
            raise AnlleError(
                f"The Prefect server {how}; its log is {self.log.name}. "
                "Start `anlle serve` again: no finished work is lost."
            )


@contextmanager
def local_server(port: int = ANY_PORT, *, home: Path | None = None) -> Iterator[Server]:
    """Run a full server with its database in `home`, or without one a bare, temporary API."""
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
            if not (url := process.stdout.readline().strip()):
                process.wait()
                raise PortError(f"Cannot listen on port {port}: {_last_words(log)}")
            yield Server(url, log, process)
        finally:
            process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_SECONDS + 1)
            process.kill()


def _last_words(log: IO[bytes]) -> str:
    log.seek(0)
    lines = log.read().decode(errors="replace").splitlines()
    # Of a traceback, the line that names the error.
    errors = [line for line in lines[-20:] if "Error" in line and not line.startswith(" ")]
    return (errors or lines or ["it gave no reason"])[-1]
