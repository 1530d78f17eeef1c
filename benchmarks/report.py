"""The report of 60,000 images in Chromium and Firefox. Needs the `dev` extra."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.harness import Line, anlle
from tests.support.browsers import BROWSERS, launch

_LASSO_POINTS, _LASSO_CORNERS, _OPENINGS = 10_000, 100, 3
_PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
# The time from letting go until the map and the gallery are painted.
_TIME_RELEASE = f"""() => addEventListener("pointerup", (event) => {{
    globalThis.released = new Promise((done) => setTimeout(done))
        .then(() => {_PAINTED}).then(() => performance.now() - event.timeStamp);
}}, {{ capture: true, once: true }})"""
# One step for each frame, sent from within the page, so that the driver's pace does not count.
_PAN = """async () => {
    const times = [];
    for (let step = 0; step < 90; step++) {
        const key = step % 2 ? "ArrowLeft" : "ArrowRight";
        document.getElementById("overlay").dispatchEvent(new KeyboardEvent("keydown", { key }));
        times.push(await new Promise(requestAnimationFrame));
    }
    return times;
}"""


def report(scratch: Path) -> Iterator[Line]:
    images, labels = data.fashion()
    np.savez(source := scratch / "fashion.npz", samples=images, labels=labels)
    anlle(store := scratch / "store", "run", source, "--direct")
    written = anlle(store, "report", "-o", page := scratch / "report.html")
    yield Line("Writing the report of 60,000 images", f"{written}; {_size(page)}")
    yield from in_browsers(page)


def in_browsers(path: Path) -> Iterator[Line]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        for name in BROWSERS:
            if browser := launch(playwright, name):
                page = browser.new_page(viewport={"width": 1440, "height": 1000})
                yield from _measured(page, path, name.capitalize())
                browser.close()


def _measured(page: Any, path: Path, browser: str) -> Iterator[Line]:
    openings = [_first_view(page, path) for _ in range(_OPENINGS)]
    seconds = float(np.median(openings))
    told = f"{seconds:.2f} s (slowest of {_OPENINGS}: {max(openings):.2f} s)"
    yield Line(f"{browser}: the first view", told, "3 s", seconds <= 3)

    rate = 1000 / np.diff(page.evaluate(_PAN)).mean()
    yield Line(f"{browser}: panning, all in view", f"{rate:.0f} frames/s", "30", bool(rate >= 30))

    page.click('#tools [value="lasso"]')
    for radius in range(130, 300, 20):
        count, seconds = _lasso(page, radius)
        if count >= _LASSO_POINTS:
            break
    is_met = count >= _LASSO_POINTS and seconds <= 0.5
    yield Line(f"{browser}: a lasso of {count:,}", f"{seconds:.2f} s", "0.5 s", is_met)


def _first_view(page: Any, path: Path) -> float:
    page.goto("about:blank")
    started = time.perf_counter()
    page.goto(path.as_uri())
    page.wait_for_selector("body.ready")
    page.evaluate(_PAINTED)
    return time.perf_counter() - started


def _lasso(page: Any, radius: int) -> tuple[int, float]:
    """Circle the middle of the map: how many that selects, and in how many seconds."""
    box = page.locator("#frame").bounding_box()
    middle = complex(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    corners = middle + radius * np.exp(2j * np.pi * np.arange(_LASSO_CORNERS) / _LASSO_CORNERS)
    page.mouse.move(corners[0].real, corners[0].imag)
    page.mouse.down()
    for corner in corners[1:]:
        page.mouse.move(corner.real, corner.imag)
    page.evaluate(_TIME_RELEASE)
    page.mouse.up()
    seconds = page.evaluate("released") / 1000
    return int(page.inner_text("#selected").split()[0].replace(",", "")), seconds


def _size(path: Path) -> str:
    return f"the file has {path.stat().st_size / 1e6:.1f} MB"
