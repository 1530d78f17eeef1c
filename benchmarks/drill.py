"""Plant faults in real commands and count what is lost: `python -m benchmarks.drill`."""

import argparse
import os
import random
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from anlle.tasks.graph import STAGES
from benchmarks import faults
from benchmarks.rig import Lost, Rig, Unsurvived

Trial = tuple[str, Callable[[Rig], None]]


def trials(rng: random.Random) -> Iterator[Trial]:
    kills = (("first run", "a first run", 40), ("update", "an update", 40), ("gc", "`gc`", 20))
    for work, title, count in kills:
        for _ in range(count):
            yield f"`kill -9` in {title}", partial(faults.killed, work=work, moment=rng.random())
    for stage, work in product(
        list(STAGES)[list(STAGES).index("copies") :], ("first run", "update")
    ):
        title = "`kill -9` in each stage from `copies` on"
        yield title, partial(faults.killed_in, stage=stage, work=work)
    for damage in faults.DAMAGES:
        for part in (*STAGES, "samples"):
            yield f"A {damage}, in each stage", partial(faults.damaged, part=part, damage=damage)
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
    for scheduler in ("threads", "processes", "prefect"):
        yield "Ctrl-C", partial(faults.interrupted, scheduler=scheduler)


def drawn(each: int | None) -> list[Trial]:
    """At most `each` trials of every fault, always the same ones."""
    rng, by_name = random.Random(0), defaultdict(list)
    for trial in trials(rng):
        by_name[trial[0]].append(trial)
    return [trial for own in by_name.values() for trial in rng.sample(own, len(own))[:each]]


def outcome(rig: Rig, trial: Trial) -> str:
    try:
        trial[1](rig)
    except (Lost, Unsurvived) as failure:
        print(f"{trial}: {failure!r}", file=sys.stderr, flush=True)
        return "lost" if isinstance(failure, Lost) else "failed"
    return "survived"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.drill", description=__doc__)
    parser.add_argument("--only", default="", help="faults whose name holds this text")
    parser.add_argument("--each", type=int, help="at most this many of each fault")
    options = parser.parse_args()
    os.environ.update(DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false")
    chosen = [trial for trial in drawn(options.each) if options.only in trial[0]]
    with TemporaryDirectory(prefix="anlle-drill-") as scratch, ThreadPoolExecutor(2) as pool:
        results = pool.map(partial(outcome, Rig.build(Path(scratch).resolve())), chosen)
        counts = Counter(zip((name for name, _ in chosen), results, strict=True))
    print("| Fault | Tried | Survived | Results lost |\n| --- | --- | --- | --- |")
    for name in dict.fromkeys(name for name, _ in chosen):
        survived, failed, lost = (counts[name, each] for each in ("survived", "failed", "lost"))
        print(f"| {name} | {survived + failed + lost} | {survived} | {lost} |")
    sys.exit(any(result != "survived" for _, result in counts))


if __name__ == "__main__":
    main()
