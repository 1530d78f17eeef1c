"""Inputs that are large for their rule, for their memory budget, or for exact search."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import data
from benchmarks.harness import Line, anlle, apart, settings, shares

_CLEANING = {"stages__targets": '["map", "findings"]'}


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
    apart(data.save_shifted, source := scratch / "shifted.npz")
    yield _approximately("600,000 shifted Fashion-MNIST images", source, 4e9)
    apart(data.save_shifted, source, 6_000)
    yield _approximately("1% more, for the map and the findings", source, 4e9, **_CLEANING)


def million_vectors(scratch: Path) -> Iterator[Line]:
    apart(data.save_vectors, source := scratch / "vectors.npz")
    yield _approximately("1,000,000 x 384, the map and the findings", source, 6e9, **_CLEANING)


def _approximately(work: str, source: Path, most_bytes: float, **values: object) -> Line:
    options = settings(neighbors__search="approximate", **values)
    run = anlle(source.with_name("store"), "run", source, "--direct", *options)
    recall, kept = run.result["metrics"]["recall"], run.result["metrics"]["map"]["neighbor_recall"]
    return Line(
        f"{work}, approximate search",
        f"{run}; recall {recall:.3f}; {kept:.1%} of neighbours kept; {shares(run)}",
        f"recall at least 0.95, under {most_bytes / 1e9:g} GB",
        recall >= 0.95 and run.peak_bytes < most_bytes,
    )
