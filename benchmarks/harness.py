"""Measuring a function or a command in a process of its own."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_bytes: int
    result: Any

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_bytes / 1e9:.2f} GB"


@dataclass(frozen=True)
class Line:
    """One row of the printed table. `target` and `met` stay out of it."""

    work: str
    measured: str
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        return f"| {self.work} | {self.measured} |"


@dataclass(frozen=True)
class Cap:
    """Past it, allocations fail or the process is killed."""

    gigabytes: float
    seconds: int

    def __str__(self) -> str:
        return f"{self.gigabytes:g} GB and {self.seconds} s"

    def impose(self) -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (int(self.gigabytes * 1e9),) * 2)
        signal.alarm(self.seconds)


def run_case(case: Callable[[Path], Iterator[Line]]) -> list[Line]:
    """Print each row as it is measured, and return those that fall short of their targets."""
    missed = []
    with TemporaryDirectory(prefix="anlle-benchmark-") as scratch:
        for line in case(Path(scratch)):
            print(line, flush=True)
            if line.met is not None and not line.met:
                missed.append(line)
    return missed


def isolated(prepare: Callable[..., Callable[[], Any]], *arguments: Any) -> Measured:
    """Time the function that `prepare` returns. Loading data counts for memory, not for time."""
    measured: Measured = apart(_timed, prepare, *arguments)
    return measured


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call in another process: a child's peak memory starts from that of its parent."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def shares(run: Measured) -> str:
    """The stages that took a twentieth of a run or more."""
    parts = {stage["name"]: stage["seconds"] / run.seconds for stage in run.result["stages"]}
    return ", ".join(f"{name} {share:.0%}" for name, share in parts.items() if share >= 0.05)


def anlle(store: Path | str, *arguments: object) -> Measured:
    """Time a whole command, start-up included, and return its JSON."""
    run = capped(None, store, *arguments)
    if run.result.returncode:
        raise RuntimeError(run.result.stderr)
    return replace(run, result=json.loads(run.result.stdout))


def capped(cap: Cap | None, store: Path | str, *arguments: object) -> Measured:
    """Time a command, however it ends, and return it as a `CompletedProcess`."""
    command = [
        sys.executable,
        "-P",
        "-m",
        "anlle",
        *map(str, arguments),
        "--store",
        store,
        "--json",
    ]
    started = time.perf_counter()
    with (
        TemporaryFile("w+") as errors,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, text=True, preexec_fn=cap and cap.impose
        ) as child,
    ):
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        errors.seek(0)
        code = os.waitstatus_to_exitcode(status)
        ended = subprocess.CompletedProcess(command, code, output, errors.read())
    return Measured(seconds, usage.ru_maxrss * _RSS_UNIT, ended)


def settings(**values: object) -> list[str]:
    """`--set` arguments; `neighbors__k=5` stands for `neighbors.k=5`."""
    return [f"--set={key.replace('__', '.')}={value}" for key, value in values.items()]


def _timed(prepare: Callable[..., Callable[[], Any]], *arguments: Any) -> Measured:
    work = prepare(*arguments)
    started = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - started
    return Measured(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_UNIT, result)
