"""The fault drill with source and store in a bucket: `python -m benchmarks.bucket_drill`.

The server is MinIO, the buckets are versioned, and the user may work only inside folders.
"""

import argparse
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from anlle.store.locations import BucketPath, Location, location
from anlle.store.store import Store
from anlle.tasks.graph import STAGES
from anlle.tasks.maintenance.verify import verify_store
from benchmarks import decision_faults, faults
from benchmarks.rig import (
    ANLLE,
    PATIENCE,
    Rig,
    State,
    Trial,
    Unsurvived,
    attempt,
    drill,
    finish,
    killed_at,
    run_command,
)
from benchmarks.s3_server import S3Server, s3_server, upload

_KILLS, _LOSSES = 6, 12


@dataclass(frozen=True, eq=False)
class BucketRig(Rig):
    """A rig whose collection, and each copy of a store, lie in a bucket."""

    server: S3Server
    source: str
    random: random.Random

    def copy(self, state: State | None) -> Location:
        self.server.set_faults()
        store = f"{self.server.new_bucket()}/store"
        if state:
            upload(state.store, store)
        self.server.take_log()
        return location(store)

    def run(self, store: Location, *, direct: bool = True) -> list[Any]:
        return [*run_command(self.source, direct=direct), "--store", str(store)]

    def started(self, store: Location, most_requests: int) -> subprocess.Popen[str]:
        """A run that has made a random number of requests."""
        self.server.take_log()
        left = self.random.randrange(20, most_requests)
        process = subprocess.Popen(
            self.run(store), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        while left > 0 and process.poll() is None:
            time.sleep(0.02)
            left -= len(self.server.take_log()[0])
        return process

    def require_finished(self, store: Location) -> None:
        self.require_readable(store, self.updated)
        if damage := verify_store(Store(store)):
            raise Unsurvived(f"damage remains: {damage[0]}")


def kills(rig: BucketRig) -> int:
    """Each run goes on from what the one before it left."""
    store, landed = rig.copy(rig.before), 0
    for _ in range(_KILLS):
        process = rig.started(store, 420)
        landed += process.poll() is None
        process.kill()
        process.communicate()
        rig.require_readable(store, rig.before, rig.updated)
    rig.require_recovery(store, rig.updated)
    return landed


def kills_in_gc(rig: BucketRig) -> int:
    """Before a batch of deletions. No removed object may come back from an earlier version."""
    store = rig.copy(rig.updated)
    for _ in range(_KILLS):
        killed_at(_gc(store), r"'POST ", rig.random.randrange(2, 14))
        rig.require_finished(store)
    for number in (1, 2, 3):  # Among the versions, which are deleted by their ids.
        killed_at(_gc(store), r"<VersionId>", number)
        rig.require_finished(store)
    finish(_gc(store))
    rig.require_recovery(store, rig.updated)
    return _KILLS + 3


def passing_faults(rig: BucketRig, fault: str, match: str = "", share: float = 0.02) -> int:
    store = rig.copy(rig.before)
    rig.server.set_faults(fault=fault, match=match, share=share)
    finish(rig.run(store))
    rig.server.set_faults()
    met = rig.server.take_log()[1].total()
    rig.require_finished(store)
    return met


def outage(rig: BucketRig) -> None:
    store = rig.copy(rig.before)
    rig.server.set_faults(fault="503 SlowDown", after=rig.random.randrange(100, 900))
    failed = attempt(["env", "AWS_MAX_ATTEMPTS=1", *rig.run(store)])
    rig.server.set_faults()
    rig.require_readable(store, rig.before, rig.updated)
    rig.require_recovery(store, rig.updated)
    if failed.returncode != 1 or "SlowDown" not in failed.stderr or "Traceback" in failed.stderr:
        raise Unsurvived(failed.stderr)


def damaged_objects(rig: BucketRig, damage: str) -> int:
    """Of what the update adds: the source has all that it takes to make them again."""
    store = rig.copy(rig.before)
    assert isinstance(store, BucketPath)
    before = store.entries()
    finish(rig.run(store))
    groups = ("stages/", "segments/", "scans/")
    added = [name for name in store.entries() if name not in before and name.startswith(groups)]
    for name in rig.random.sample([name for name in added if "/." not in name], _LOSSES):
        faults.DAMAGES[damage](store / name)
    if attempt([*ANLLE, "verify", "--store", str(store)]).returncode != 1:
        raise Unsurvived("verify saw nothing")
    rig.require_recovery(store, rig.updated)
    return _LOSSES


def beside_a_run(rig: BucketRig, other: str) -> None:
    first = rig.started(store := rig.copy(rig.before), 300)
    finish(rig.run(store) if other == "run" else _gc(store))
    if errors := first.communicate(timeout=PATIENCE)[1] * bool(first.returncode):
        raise Unsurvived(errors)
    rig.require_finished(store)


def trials() -> Iterator[Trial]:
    yield from [("`kill -9` in an update", kills)] * 2
    in_each = partial(faults.killed_in, stages=list(STAGES), work="update")
    yield "`kill -9` in each stage of an update", in_each
    yield "`kill -9` in `gc`", kills_in_gc
    yield from decision_faults.trials(steps_of_a_write=1)
    yield "A 500 reply", partial(passing_faults, fault="500 InternalError")
    yield "A 503 reply", partial(passing_faults, fault="503 SlowDown")
    conflict = "409 ConditionalRequestConflict"
    yield "A 409 reply", partial(passing_faults, fault=conflict, match="^PUT", share=0.05)
    yield "An answer cut off halfway", partial(passing_faults, fault="cut")
    yield from [("An outage that outlasts the run", outage)] * 2
    yield "A lost object", partial(damaged_objects, damage="deleted chunk")
    yield "A flipped bit", partial(damaged_objects, damage="flipped bit")
    yield "Two runs at once", partial(beside_a_run, other="run")
    yield "`gc` beside a run", partial(beside_a_run, other="gc")


def _gc(store: Location) -> list[Any]:
    return [*ANLLE, "gc", "--keep=1", "--store", str(store)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bucket_drill", description=__doc__)
    parser.add_argument("--only", default="", help="faults whose name holds this text")
    only = parser.parse_args().only
    with TemporaryDirectory(prefix="anlle-drill-") as scratch, s3_server() as server:
        local = Rig.build(Path(scratch).resolve())
        upload(local.scratch / "images", source := f"{server.new_bucket()}/images")
        rig = BucketRig(**vars(local), server=server, source=source, random=random.Random(0))
        sys.exit(not drill(rig, (trial for trial in trials() if only in trial[0])))


if __name__ == "__main__":
    main()
