"""Driving `anlle` and `prefect` as a user does: real commands in a folder."""

import os
import re
import socket
import subprocess
import sysconfig
import time
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import httpx
import psutil

T = TypeVar("T")

SCRIPTS = Path(sysconfig.get_path("scripts"))
# Only there to end a hang: no test depends on how long anything takes.
PATIENCE_SECONDS = 240


def eventually(probe: Callable[[], T]) -> T:
    """The first true value of `probe`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return value


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_running(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@dataclass(frozen=True)
class Background:
    process: subprocess.Popen[bytes]
    log: Path

    @property
    def output(self) -> str:
        return self.log.read_text()

    def wait_for(self, text: str) -> None:
        eventually(lambda: text in self.output or self.process.poll() is not None)
        assert text in self.output, self.output

    @property
    def ui_url(self) -> str:
        return re.findall(r"Prefect UI: (\S+)", self.output)[0]

    @property
    def password(self) -> str:
        """Read from the file that `anlle serve` has named."""
        ((setting, file),) = re.findall(r"Password: +(\w+) in (.+)", self.output)
        (profile,) = tomllib.loads(Path(file).read_text())["profiles"].values()
        return profile[setting]

    def api(self) -> httpx.Client:
        """A client that is logged in to the server of `anlle serve`."""
        user, _, secret = self.password.partition(":")
        return httpx.Client(
            base_url=f"{self.ui_url}/api",
            auth=(user, secret),
            trust_env=False,
            timeout=PATIENCE_SECONDS,
        )

    def descendants(self) -> list[psutil.Process]:
        return psutil.Process(self.process.pid).children(recursive=True)

    def server(self) -> psutil.Process:
        """The Prefect server that this command started."""
        children = filter(is_running, self.descendants())
        return next(each for each in children if "anlle.flows.server.process" in each.cmdline())

    def stop(self, signal: int) -> int:
        self.process.send_signal(signal)
        return self.wait()

    def wait(self) -> int:
        return self.process.wait(PATIENCE_SECONDS)


@dataclass(frozen=True)
class Terminal:
    """A shell in `folder`. A variable set to None is unset."""

    folder: Path
    variables: Mapping[str, str | None] = field(default_factory=dict)
    scripts: Path = SCRIPTS

    def run(self, program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self.scripts / program, *arguments],
            cwd=self.folder,
            env=self._environment(),
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    @contextmanager
    def start(self, program: str, *arguments: str) -> Iterator[Background]:
        log = self.folder / f"{Path(program).name}-{time.monotonic_ns()}.log"
        with (
            log.open("wb") as output,
            subprocess.Popen(
                [self.scripts / program, *arguments],
                cwd=self.folder,
                env=self._environment(),
                stdout=output,
                stderr=subprocess.STDOUT,
            ) as process,
        ):
            try:
                yield Background(process, log)
            finally:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(30)
                process.kill()

    @contextmanager
    def serving(self, *arguments: str) -> Iterator[Background]:
        """`anlle serve`, once it has said what to run next."""
        with self.start("anlle", "serve", *arguments) as serve:
            serve.wait_for("prefect deployment run")
            yield serve

    def _environment(self) -> dict[str, str]:
        variables = {**os.environ, **self.variables}
        if not variables.get("PREFECT_API_URL"):
            # The `prefect_url` fixture's password is only for terminals that use its server.
            variables["PREFECT_API_AUTH_STRING"] = self.variables.get("PREFECT_API_AUTH_STRING")
        return {name: value for name, value in variables.items() if value is not None}
