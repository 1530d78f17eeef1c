"""A small collection with known results, and the judgement of a store after a fault."""

import json
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import load_digits

from anlle import open_run
from anlle.lle_ops.blocks.rows import Array
from anlle.store.locations import Location
from anlle.store.store import Store
from anlle.tasks.maintenance.verify import verify_store

ANLLE = (sys.executable, "-P", "-m", "anlle")
PATIENCE = 180
_BEFORE, _AFTER = range(300), range(5, 340)
# Rows of id, label, exclude and dismiss. The later ones add to those that all old stores have.
_FIRST_DECISIONS = ("0/10.png,7,,", "1/11.png,,true,")
LATER_DECISIONS = ("2/12.png,3,,", "3/13.png,,true,", "4/wrong.png,,,mislabel")

# A fault's name, and what plants it. That returns how many it planted, unless it is one.
Trial = tuple[str, Callable[[Any], int | None]]


class Lost(Exception):
    """A result is unreadable, or is not the undisturbed one."""


class Unsurvived(Exception):
    """Nothing was lost, but the fault was not met as promised."""


@dataclass(frozen=True)
class State:
    """A store to copy, and what its latest run gives."""

    store: Path
    embedding: Array
    findings: pd.DataFrame
    figures: Array


@dataclass(frozen=True, eq=False)
class Rig:
    """The folder has grown since `before`. `updated` and `fresh` are the two ways to catch up.

    `decided` follows `updated`, with more of the user's decisions.
    """

    scratch: Path
    before: State
    updated: State
    fresh: State
    decided: State

    @classmethod
    def build(cls, scratch: Path) -> Self:
        def state(store: Path, table: str = "") -> State:
            if table:
                finish([*ANLLE, "correct", scratch / table, "--store", store])
            finish([*run_command(scratch / "images"), "--store", store])
            return State(store, *_results(store))

        for table, rows in (("first.csv", _FIRST_DECISIONS), ("later.csv", LATER_DECISIONS)):
            (scratch / table).write_text("\n".join(("id,label,exclude,dismiss", *rows)))
        _write_collection(scratch / "images", _BEFORE)
        before = state(state(scratch / "before").store, "first.csv")
        _write_collection(scratch / "images", _AFTER)
        updated = state(shutil.copytree(before.store, scratch / "updated"))
        decided = state(shutil.copytree(updated.store, scratch / "decided"), "later.csv")
        return cls(scratch, before, updated, state(scratch / "fresh"), decided)

    def copy(self, state: State | None) -> Any:
        """A store in this state, or the place for a new one."""
        store = self.scratch / uuid4().hex
        if state:
            shutil.copytree(state.store, store, ignore=shutil.ignore_patterns(".lock"))
        return store

    def run(self, store: Location, *, direct: bool = True) -> list[Any]:
        return [*run_command(self.scratch / "images", direct=direct), "--store", store]

    def correct(self, store: Location) -> list[Any]:
        return [*ANLLE, "correct", self.scratch / "later.csv", "--store", str(store)]

    def require_readable(self, store: Location, *states: State) -> None:
        """The latest run is one of these."""
        try:
            found = _results(store)
        except Exception as error:
            raise Lost(f"the last good run is unreadable: {error!r}") from None
        if all(differences := [_differences(state, *found) for state in states]):
            raise Lost(f"the latest run has other {', '.join(min(differences, key=len))}")

    def require_recovery(self, store: Location, expected: State) -> dict[str, Any]:
        """The next run gives the undisturbed result, and leaves every file whole."""
        next_run = attempt([*self.run(store), "--json"])
        if next_run.returncode:
            raise Lost(f"the next run failed: {next_run.stderr}")
        self.require_readable(store, expected)
        if verify_store(Store(store)):
            # The damaged pixels of a removed image cannot come back; only an older run needs them.
            finish([*ANLLE, "gc", "--keep", "1", "--store", str(store)])
        if damage := verify_store(Store(store)):
            raise Unsurvived(f"damage remains: {damage[0]}")
        record: dict[str, Any] = json.loads(next_run.stdout)
        return record


def drill(rig: Rig, trials: Iterable[Trial]) -> bool:
    """Tell of each trial as it ends, print the table of all, and return whether all went well."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for name, plant in trials:
        counts[name]["Trials"] += 1
        try:
            planted = plant(rig)
            counts[name]["Faults survived"] += (planted := 1 if planted is None else planted)
            print(f"{name}: {planted} survived", file=sys.stderr, flush=True)
        except (Lost, Unsurvived) as failure:
            print(f"{name}, {plant}: {failure!r}", file=sys.stderr, flush=True)
            counts[name]["Results lost" if isinstance(failure, Lost) else "Trials failed"] += 1
    columns = ("Trials", "Faults survived", "Trials failed", "Results lost")
    print(f"| Fault | {' | '.join(columns)} |\n" + "| --- " * 5 + "|")
    for name, own in counts.items():
        print(f"| {name} | {' | '.join(str(own[each]) for each in columns)} |")
    return not any(own["Trials failed"] or own["Results lost"] for own in counts.values())


def run_command(folder: Path | str, *, direct: bool = True) -> list[Any]:
    # Small blocks, so that a fault falls among them.
    settings = ("--set=name=drill", "--set=embedding.dims=5", "--set=compute.block_rows=100")
    return [*ANLLE, "run", folder, *settings, *(["--direct"] if direct else [])]


def write_images(folder: Path, numbers: range) -> None:
    digits = load_digits()
    for number in numbers:
        (own := folder / str(digits.target[number])).mkdir(parents=True, exist_ok=True)
        Image.fromarray((15 * digits.images[number]).astype(np.uint8)).save(own / f"{number}.png")


def _write_collection(folder: Path, numbers: range) -> None:
    """With a copy, a wrong label, a blank picture and a column, so that every stage has work."""
    shutil.rmtree(folder, ignore_errors=True)
    write_images(folder, numbers)
    shutil.copy(folder / "0/20.png", folder / "0/copy.png")
    (folder / "0/30.png").rename(folder / "4/wrong.png")
    Image.new("L", (8, 8)).save(folder / "5/blank.png")
    names = sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*.png"))
    table = pd.DataFrame({"file_name": names, "camera": [f"c{len(name)}" for name in names]})
    table.to_csv(folder / "metadata.csv", index=False)


def killed_at(command: list[Any], pattern: str, number: int = 1) -> None:
    """Kill a command of anlle just before this file operation or request. See `doomed`."""
    doomed = [sys.executable, "-P", Path(__file__).with_name("doomed.py"), pattern, str(number)]
    if (done := attempt([*doomed, *command[len(ANLLE) :]])).returncode != -signal.SIGKILL:
        raise Unsurvived(f"the command never came to {pattern}: {done.stderr}")


def attempt(command: list[Any]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)


def finish(command: list[Any]) -> None:
    if (done := attempt(command)).returncode:
        raise Unsurvived(f"{command[4]} failed: {done.stderr}")


def start(command: list[Any], store: Path, sign: str = ".lock") -> subprocess.Popen[str]:
    """Returns once something that matches `sign` is in the store."""
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, process_group=0
    )
    while process.poll() is None and not _any(store, sign):
        time.sleep(0.001)
    return process


def _results(store: Location) -> tuple[Array, pd.DataFrame, Array]:
    """The embedding; the findings, with the map, labels and columns; and the run's figures."""
    run = open_run(store)
    figures = pd.json_normalize(run.record.metrics).filter(regex="quality|accuracy").iloc[0]
    return run.embedding(), run.findings().drop(columns="path"), figures.to_numpy(float)


def _differences(state: State, embedding: Array, table: pd.DataFrame, figures: Array) -> list[str]:
    pairs = {"coordinates": (embedding, state.embedding), "figures": (figures, state.figures)}
    pairs |= {name: (table.get(name), column) for name, column in state.findings.items()}
    return [name for name, pair in pairs.items() if not _same(*map(np.asarray, pair))]


def _any(store: Path, pattern: str) -> bool:
    try:
        return any(store.glob(pattern))
    except FileNotFoundError:  # A folder went while it was being listed.
        return False


def _same(found: Array, expected: Array) -> bool:
    if found.shape != expected.shape:
        return False
    if expected.dtype.kind != "f":
        return np.array_equal(found, expected)
    margin = 1e-6 * np.abs(np.nan_to_num(expected)).max()
    return np.allclose(found, expected, rtol=0, atol=margin, equal_nan=True)
