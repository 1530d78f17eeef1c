"""What a night costs once 60,000 PNG files have been embedded."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from anlle.store.files import size_of
from benchmarks import data
from benchmarks.harness import Line, Measured, anlle, apart, settings, shares

_FIRST, _ADDED = 60_000, 600


def growth(scratch: Path) -> Iterator[Line]:
    def run(store: str, policy: str) -> Measured:
        return anlle(scratch / store, "run", folder, "--direct", *settings(update__policy=policy))

    def share(work: str, later: Measured, one_in: int) -> Line:
        ratio = later.seconds / first.seconds
        measured = f"{later}: {ratio:.3f} of the first run; {shares(later)}"
        return Line(work, measured, f"at most 1/{one_in}", ratio <= 1 / one_in)

    apart(data.save_pngs, folder := scratch / "images", 0, _FIRST)
    first = run("exact", "exact")
    yield Line("60,000 Fashion-MNIST PNG files, first run", f"{first}; {shares(first)}")
    yield share("No change", run("exact", "exact"), 20)

    shutil.copytree(scratch / "exact", scratch / "place")
    before = size_of(scratch / "exact" / "segments")
    apart(data.save_pngs, folder, _FIRST, _FIRST + _ADDED)
    exact, placed = run("exact", "exact"), run("place", "place")
    assert placed.result["update"]["action"] == "place"
    yield share("1% more images, exact update", exact, 4)
    yield share("1% more images, placed", placed, 10)

    grown = size_of(scratch / "exact" / "segments") / before - 1
    yield Line("Growth of the stored samples", f"{grown:.2%}", "what was added", grown < 0.011)
    for d, moved in exact.result["metrics"]["movement"].items():
        yield Line(
            f"Median movement in the exact update, d = {d}",
            f"{moved['median']:.1%} of the RMS radius",
            "under 5%",
            moved["median"] < 0.05,
        )
