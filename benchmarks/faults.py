"""The faults of the drill. Each function plants one, and raises unless it is survived."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import psutil

from anlle import open_run
from anlle.flows.server.local import Server, local_server
from anlle.store.files import remove, size_of
from benchmarks.rig import (
    ANLLE,
    PATIENCE,
    Rig,
    State,
    Unsurvived,
    attempt,
    finish,
    killed_at,
    start,
)

DAMAGES: dict[str, Callable[[Any], object]] = {
    "flipped bit": lambda file: file.write_bytes(_flipped(file.read_bytes())),
    "truncated chunk": lambda file: file.write_bytes(file.read_bytes()[: size_of(file) // 2]),
    "deleted chunk": remove,
    "deleted manifest": remove,
}
_PROMPT_SECONDS = 10


def killed(rig: Rig, work: str, moment: float) -> None:
    """`moment` is a share of the time for which the work holds the store."""
    old, new, command = _work(rig, work)
    duration, finished_size = _undisturbed(rig, work)
    while True:
        process = start(command(store := rig.copy(old)), store)
        time.sleep(moment * duration)
        process.kill()
        process.communicate()
        if work == "gc":
            came_too_late = _size(store) == finished_size
        else:
            came_too_late = _latest(store) != (old and _latest(old.store))
        if not came_too_late:
            break
        rig.require_readable(store, new)
        duration *= 0.8
    if old:
        rig.require_readable(store, old, new)
    if work == "gc":
        finish(command(store))
    rig.require_recovery(store, new)


def killed_in(rig: Rig, stages: Sequence[str], work: str) -> int:
    """Just before each stage's result comes to count. Each run goes on from what the last left."""
    old, new, command = _work(rig, work)
    store = rig.copy(old)
    for stage in stages:
        killed_at(
            command(store), rf"(rename.*/stages/{stage}/\w+'|PUT \S*/stages/{stage}/\w+/manif)"
        )
        if old:
            rig.require_readable(store, old)
    rig.require_recovery(store, new)
    return len(stages)


def damaged(rig: Rig, parts: Sequence[str], damage: str) -> int:
    """Each of these stages, or the "samples", is damaged in the same store."""
    run, files = open_run(store := rig.copy(rig.updated)), {}
    for part in parts:
        is_stage = part != "samples"
        group = run.stage(part).path if is_stage else max(store.glob("segments/*/*/"), key=size_of)
        chunks = [file for file in group.glob("*/c/**/*") if file.is_file()]
        largest = max(chunks or [group / "zarr.json"], key=size_of)
        files[part] = group / "manifest.json" if "manifest" in damage else largest
    for file in files.values():
        DAMAGES[damage](file)
    checked = attempt([*ANLLE, "verify", "--store", store, "--json"])
    named = [(each["part"], each["path"]) for each in json.loads(checked.stdout)["damage"]]
    warnings = " ".join(rig.require_recovery(store, rig.updated)["warnings"])
    if checked.returncode != 1 or sorted(named) != sorted((k, str(v)) for k, v in files.items()):
        raise Unsurvived(f"verify named {named}")
    if unnamed := [file for file in files.values() if str(file) not in warnings]:
        raise Unsurvived(f"the run did not name {unnamed}")
    return len(parts)


def can_mount() -> bool:
    probe = ["unshare", "-rm", "mount", "-t", "tmpfs", "tmpfs", "/mnt"]
    return bool(shutil.which("unshare")) and not attempt(probe).returncode


def full_disk(rig: Rig, spare_kb: int) -> None:
    """On a small file system that only this command sees; the store is copied there and back."""
    store, disk = rig.copy(rig.before), rig.copy(None)
    script = """
        store=$1 disk=$2 spare=$3; shift 3
        mkdir "$disk" && mount -t tmpfs tmpfs "$disk" && cp -a "$store/." "$disk"
        mount -o remount,size=$(($(du -sk "$disk" | cut -f1) + spare))k "$disk"
        "$@"; status=$?
        rm -r "$store" && cp -a "$disk" "$store"; exit $status
    """
    failed = attempt([*_private(script), store, disk, str(spare_kb), *rig.run(disk)])
    _require_refusal(rig, store, failed, "No space left")


def read_only(rig: Rig) -> None:
    store = rig.copy(rig.before)
    script = 'mount --bind -o ro "$1" "$1"; shift; exec "$@"'
    finish([*_private(script), store, *ANLLE, "export", "-o", f"{store}.csv", "--store", store])
    _require_refusal(rig, store, attempt([*_private(script), store, *rig.run(store)]), "Read-only")


def beside_a_run(rig: Rig, other: str) -> None:
    store = rig.copy(rig.before)
    first = start(rig.run(store), store)
    finish(rig.run(store) if other == "run" else _gc(store))
    if errors := first.communicate(timeout=PATIENCE)[1] * bool(first.returncode):
        raise Unsurvived(errors)
    rig.require_readable(store, rig.updated)
    rig.require_recovery(store, rig.updated)


def changing_files(rig: Rig, seed: int) -> None:
    """Files vanish, are cut short and come back all through a first run."""
    folder, store = shutil.copytree(rig.scratch / "images", rig.copy(None)), rig.copy(None)
    command = [folder if part == rig.scratch / "images" else part for part in rig.run(store)]
    process, files = start(command, store), sorted(folder.rglob("*.png"))[seed::10]
    while process.poll() is None:
        for file in files:
            content = file.read_bytes()
            file.unlink()
            file.write_bytes(content[:40])
            time.sleep(0.0005)
            file.write_bytes(content)
    errors = process.communicate()[1]
    # Under another name, so that the result is not aligned to the disturbed one.
    finish([*command, "--set=name=afterwards"])
    rig.require_readable(store, rig.fresh)
    if process.returncode:
        raise Unsurvived(errors)


def interrupted(rig: Rig, scheduler: str) -> None:
    """Ctrl-C reaches the whole process group."""
    store = rig.copy(rig.before)
    command = rig.run(store, direct=scheduler != "prefect")
    command += ["--set=compute.scheduler=processes"] if scheduler == "processes" else []
    process = start(command, store, "blocks/distances/*/*/0*")
    family, pressed = psutil.Process(process.pid).children(recursive=True), time.monotonic()
    os.killpg(process.pid, signal.SIGINT)
    errors = process.communicate(timeout=PATIENCE)[1]
    seconds, left = time.monotonic() - pressed, psutil.wait_procs(family, timeout=3)[1]
    rig.require_readable(store, rig.before)
    rig.require_recovery(store, rig.updated)
    if "Traceback" in errors or left or seconds > _PROMPT_SECONDS:
        raise Unsurvived(f"after {seconds:.0f} s, {left} are left: {errors}")


def interrupted_flow(rig: Rig) -> None:
    with _prefect_server():
        interrupted(rig, "prefect")


def server_dies(rig: Rig) -> None:
    store = rig.copy(rig.before)
    with _prefect_server() as server:
        process = start(rig.run(store, direct=False), store, "blocks/distances/*")
        server.process.kill()
    _require_orderly_end(rig, store, process)


@contextmanager
def _prefect_server() -> Iterator[Server]:
    """A server to which the commands that start meanwhile report."""
    with TemporaryDirectory(prefix="anlle-drill-") as home, local_server(Path(home)) as server:
        login = {"PREFECT_API_URL": server.url, "PREFECT_API_AUTH_STRING": server.password}
        with patch.dict(os.environ, login):
            yield server


def scheduler_dies(rig: Rig) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    address, store = f"tcp://127.0.0.1:{port}", rig.copy(rig.before)
    private = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def dask(kind: str, *options: str) -> subprocess.Popen[bytes]:
            command = [sys.executable, "-m", f"distributed.cli.dask_{kind}", *private, *options]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        scheduler = dask("scheduler", "--port", str(port))
        dask("worker", address, "--no-nanny", "--nthreads", "1")
        command = [*rig.run(store), f"--set=compute.scheduler={address}"]
        process = start(command, store, "blocks/distances/*/*/0*")
        scheduler.kill()
        _require_orderly_end(rig, store, process)


def _require_orderly_end(rig: Rig, store: Path, process: subprocess.Popen[str]) -> None:
    errors = process.communicate(timeout=PATIENCE)[1]
    rig.require_readable(store, rig.before, rig.updated)
    rig.require_recovery(store, rig.updated)
    if "Traceback" in errors or (process.returncode and "Error: " not in errors):
        raise Unsurvived(errors)


def _require_refusal(
    rig: Rig, store: Path, failed: subprocess.CompletedProcess[str], cause: str
) -> None:
    rig.require_readable(store, rig.before)
    rig.require_recovery(store, rig.updated)
    if failed.returncode != 1 or cause not in failed.stderr or "Traceback" in failed.stderr:
        raise Unsurvived(f"status {failed.returncode}: {failed.stderr}")


def _work(rig: Rig, work: str) -> tuple[State | None, State, Callable[[Path], list[Any]]]:
    """The state before, the state after, and the command between them."""
    if work == "gc":
        return rig.updated, rig.updated, _gc
    return (rig.before, rig.updated, rig.run) if work == "update" else (None, rig.fresh, rig.run)


@cache
def _undisturbed(rig: Rig, work: str) -> tuple[float, int]:
    """The seconds from taking the store's lock to the last change to it, and its size then."""
    old, _, command = _work(rig, work)
    process, began = start(command(store := rig.copy(old)), store), time.time()
    process.communicate()
    return max(path.stat().st_mtime for path in store.rglob("*")) - began, _size(store)


def _size(store: Path) -> int:
    return sum(size_of(part) for part in store.iterdir() if part.name != ".lock")


def _latest(store: Path) -> str | None:
    return file.read_text() if (file := store / "runs" / "latest").exists() else None


def _gc(store: Path) -> list[Any]:
    return [*ANLLE, "gc", "--keep", "1", "--store", store]


def _private(script: str) -> list[str]:
    return ["unshare", "-rm", "sh", "-c", script, "sh"]


def _flipped(content: bytes) -> bytes:
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]
