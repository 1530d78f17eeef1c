"""What a night costs once 60,000 PNG files have been embedded."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from anlle.store.files import size_of
from benchmarks import data
from benchmarks.harness import Line, Measured, anlle, apart, settings, shares

_FIRST, _ADDED = 60_000, 600
_CLEANING = {"stages__targets": '["map", "findings"]'}


def growth(scratch: Path) -> Iterator[Line]:
    def run(store: str, **values: object) -> Measured:
        return anlle(scratch / store, "run", folder, "--direct", *settings(**values))

    def share(work: str, later: Measured, most: float) -> Line:
        ratio = later.seconds / first.seconds
        measured = f"{later}: {ratio:.3f} of the first run; {shares(later)}"
        return Line(work, measured, f"at most {most}", ratio <= most)

    apart(data.save_pngs, folder := scratch / "images", 0, _FIRST)
    first = run("exact")
    yield Line("60,000 Fashion-MNIST PNG files, first run", f"{first}; {shares(first)}")
    yield share("No change", run("exact"), 0.05)
    (file := min((folder / "0").iterdir())).rename(folder / "1" / file.name)
    yield share("One changed label", run("exact"), 0.1)

    shutil.copytree(scratch / "exact", scratch / "cleaning")
    before = size_of(scratch / "exact" / "segments")
    apart(data.save_pngs, folder, _FIRST, _FIRST + 1)
    yield share("One more image", run("exact"), 0.2)
    yield share("The same, for the map and the findings", run("cleaning", **_CLEANING), 0.15)

    shutil.copytree(scratch / "exact", scratch / "place")
    apart(data.save_pngs, folder, _FIRST + 1, _FIRST + _ADDED)
    yield share("1% more images", exact := run("exact"), 0.3)
    yield share("The same, for the map and the findings", run("cleaning", **_CLEANING), 0.2)
    placed = run("place", update__policy="place")
    assert placed.result["update"]["action"] == "place"
    yield share("The same, with the policy `place`", placed, 0.3)

    grown = size_of(scratch / "exact" / "segments") / before - 1
    yield Line("Growth of the stored samples", f"{grown:.2%}", "what was added", grown < 0.011)
    for d, moved in exact.result["metrics"]["movement"].items():
        yield Line(
            f"Median movement in the exact update, d = {d}",
            f"{moved['median']:.1%} of the RMS radius",
            "under 5%",
            moved["median"] < 0.05,
        )
