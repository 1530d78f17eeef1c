"""Driving `anlle` and `prefect` as a user does: real commands in a folder."""

import os
import socket
import subprocess
import sysconfig
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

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
        log = self.folder / f"{program}-{time.monotonic_ns()}.log"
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
        return {k: v for k, v in {**os.environ, **self.variables}.items() if v is not None}
