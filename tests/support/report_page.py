"""A report in a browser, and short ways to do what a user does there."""

import csv
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit

import numpy as np
from playwright.sync_api import Page, expect

DESKTOP, PHONE = {"width": 1440, "height": 1000}, {"width": 375, "height": 740}
_MOST_POLLS = 600
_PIXEL = """(canvas) => [...canvas.getContext("2d")
    .getImageData(canvas.width / 2, canvas.height / 2, 1, 1).data].slice(0, 3)"""
_TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"

expect.set_options(timeout=30_000)


@dataclass(frozen=True)
class ReportPage:
    page: Page
    downloads: Path
    firefox_downloads: Path

    def __call__(self, selector):
        return self.page.locator(selector)

    def open(self, address, **view):
        self.page.goto("about:blank")
        address = address.as_uri() if isinstance(address, Path) else address
        self.page.goto(f"{address}#{urlencode(view)}" if view else address)
        expect(self("body.ready")).to_be_attached()

    def reload(self):
        self.page.reload()
        expect(self("body.ready")).to_be_attached()

    def back(self):
        self.page.evaluate("history.back()")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    @property
    def view(self):
        fragment = urlsplit(self.page.evaluate("location.href")).fragment
        return {name: values[0] for name, values in parse_qs(fragment).items()}

    def place(self):
        """Where the map looks, once it has moved and come to rest: x, y and the zoom."""
        self.until('location.hash.includes("at=")')
        return [float(each) for each in self.view["at"].split(",")]

    def until(self, condition):
        """Playwright's own wait needs `eval`, which the page's policy forbids."""
        for _ in range(_MOST_POLLS):
            if self.page.evaluate(condition):
                return
            self.page.wait_for_timeout(50)
        raise AssertionError(f"never true: {condition}")

    def middle(self):
        self("#frame").scroll_into_view_if_needed()
        box = self("#frame").bounding_box()
        return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])

    def middle_colour(self):
        self.page.evaluate(_TWO_FRAMES)
        return "#" + bytes(self("#dots").evaluate(_PIXEL)).hex()

    def drawing(self):
        self.page.evaluate(_TWO_FRAMES)
        return self("#dots").evaluate("(canvas) => canvas.toDataURL()")

    def drag(self, *steps):
        """Through these pixels, counted from the middle of the map."""
        first, *rest = (self.middle() + steps).tolist()
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for each in rest:
            self.page.mouse.move(*each)
        self.page.mouse.up()

    def chip(self, column, value):
        return self(f'.chip[data-key^="{column}:"]').filter(
            has=self.page.get_by_text(value, exact=True).and_(self(".name"))
        )

    def tab(self, kind):
        return self(f'#tabs [value="{kind}"]')

    def button(self, name, within="#findings"):
        return self(within).get_by_role("button", name=name).first

    def _download_in_firefox(self, selector):
        """Playwright hears of no download there, so the folder is watched."""
        self(selector).click()
        for _ in range(_MOST_POLLS):
            files = list(self.firefox_downloads.iterdir())
            if [file.suffix for file in files] == [".csv"] and files[0].stat().st_size:
                return files[0].replace(self.downloads / files[0].name)
            self.page.wait_for_timeout(50)
        raise AssertionError("nothing was downloaded")

    def download(self, selector):
        if self.page.context.browser.browser_type.name == "firefox":
            return self._download_in_firefox(selector)
        with self.page.expect_download() as waiting:
            self(selector).click()
        waiting.value.save_as(path := self.downloads / waiting.value.suggested_filename)
        return path


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def plane(run):
    """The map in the page's units."""
    return run.map() / np.abs(run.map()).max()


def centred_on(point, zoom=40):
    return f"{point[0]},{point[1]},{zoom}"
