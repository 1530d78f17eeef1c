"""Inputs that are large for their rule, for their memory budget, or for exact search."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import data
from benchmarks.harness import Line, anlle, apart, settings, shares


def paper(scratch: Path) -> Iterator[Line]:
    apart(data.save_usps, source := scratch / "usps.npy")
    run = anlle(scratch / "store", "run", source, "--direct", *settings(neighbors__rule="paper"))
    yield Line(
        "The `paper` rule on all 11,000 USPS images", f"{run}; {shares(run)}", "finishes", True
    )


def out_of_core(scratch: Path) -> Iterator[Line]:
    # Start-up is what a run needs for next to no data: the interpreter and the libraries.
    apart(data.save_enlarged, tiny := scratch / "tiny.npy", 40)
    apart(data.save_enlarged, source := scratch / "large.npy", 20_000)
    budget = source.stat().st_size // 4
    start_up, run = (
        anlle(scratch / "store", "run", path, "--direct", *settings(compute__memory=budget))
        for path in (tiny, source)
    )
    yield Line(
        f"20,000 x 12,544 floats ({4 * budget / 1e9:.2f} GB), budget {budget / 1e9:.2f} GB",
        f"{run}, of which start-up {start_up.peak_bytes / 1e9:.2f} GB; {shares(run)}",
        "at most the budget plus start-up",
        run.peak_bytes <= budget + start_up.peak_bytes,
    )


def approximate(scratch: Path) -> Iterator[Line]:
    apart(data.save_shifted, source := scratch / "shifted.npy")
    options = settings(neighbors__search="approximate")
    run = anlle(scratch / "store", "run", source, "--direct", *options)
    recall = run.result["metrics"]["recall"]
    yield Line(
        "600,000 shifted Fashion-MNIST images, approximate search",
        f"{run}; recall {recall:.3f}; {shares(run)}",
        "finishes, recall at least 0.95",
        recall >= 0.95,
    )
