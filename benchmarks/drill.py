"""Plant faults in real commands and count what is lost: `python -m benchmarks.drill`."""

import argparse
import os
import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from anlle.tasks.graph import STAGES
from benchmarks import decision_faults, faults
from benchmarks.rig import Rig, Trial, drill

# How many stages are hit in one trial.
_AT_ONCE = 4


def trials(rng: random.Random) -> Iterator[Trial]:
    kills = (("first run", "a first run", 40), ("update", "an update", 40), ("gc", "`gc`", 20))
    for work, title, count in kills:
        for _ in range(count):
            yield f"`kill -9` in {title}", partial(faults.killed, work=work, moment=rng.random())
    for work, title, _ in kills[:2]:
        for start in range(0, len(STAGES), _AT_ONCE):
            stages = list(STAGES)[start : start + _AT_ONCE]
            plant = partial(faults.killed_in, stages=stages, work=work)
            yield f"`kill -9` in each stage of {title}", plant
    for damage in faults.DAMAGES:
        shuffled = rng.sample(list(STAGES), len(STAGES))
        groups = [shuffled[start : start + _AT_ONCE] for start in range(0, len(STAGES), _AT_ONCE)]
        for parts in (*groups, ["samples"]):
            yield f"A {damage}, in each stage", partial(faults.damaged, parts=parts, damage=damage)
    yield from decision_faults.trials(steps_of_a_write=4)
    if faults.can_mount():
        for spare_kb in (0, 100, 600, 1200):
            yield "A full disk", partial(faults.full_disk, spare_kb=spare_kb)
        yield "A read-only store", faults.read_only
    else:
        print("No full or read-only disk is tried: that needs Linux's unshare.", file=sys.stderr)
    yield "Two runs at once", partial(faults.beside_a_run, other="run")
    yield "`gc` beside a run", partial(faults.beside_a_run, other="gc")
    for seed in range(3):
        yield "Files changing during ingestion", partial(faults.changing_files, seed=seed)
    yield "The Prefect server dying", faults.server_dies
    yield "The Dask scheduler dying", faults.scheduler_dies
    for scheduler in ("threads", "processes"):
        yield "Ctrl-C", partial(faults.interrupted, scheduler=scheduler)
    yield "Ctrl-C", faults.interrupted_flow


def drawn(each: int | None) -> list[Trial]:
    """At most `each` trials of every fault, always the same ones."""
    rng, by_name = random.Random(0), defaultdict(list)
    for trial in trials(rng):
        by_name[trial[0]].append(trial)
    return [trial for own in by_name.values() for trial in rng.sample(own, len(own))[:each]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.drill", description=__doc__)
    parser.add_argument("--only", default="", help="faults whose name holds this text")
    parser.add_argument("--each", type=int, help="at most this many of each fault")
    options = parser.parse_args()
    os.environ.update(DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false")
    chosen = [trial for trial in drawn(options.each) if options.only in trial[0]]
    with TemporaryDirectory(prefix="anlle-drill-") as scratch:
        sys.exit(not drill(Rig.build(Path(scratch).resolve()), chosen))


if __name__ == "__main__":
    main()
