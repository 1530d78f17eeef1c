"""Browsers, and one collection that has every kind of finding."""

from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pytest

from anlle.tasks.report.folder import write_report_folder
from anlle.tasks.report.page import write_report
from anlle.tasks.results.run import Run
from support.album import IMAGES, LABELS, Album
from support.browsers import BROWSERS, launch
from support.workspace import Workspace

# Markup, formulas, separators, and what JavaScript's objects have already.
HOSTILE_LABELS = ["<script>", "=1+1", 'a,"b";c', "&amp;<!--", "__proto__"]


@dataclass(frozen=True)
class Collection:
    workspace: Workspace
    album: Album
    run: Run
    report: Path


@pytest.fixture(scope="package")
def collection(tmp_path_factory):
    """The second run of a folder of digits: some mislabelled, copied, foreign, new or removed."""
    workspace = Workspace(tmp_path_factory.mktemp("collection"))
    album = Album(workspace.folder / "album")
    chosen = np.flatnonzero(LABELS[:1000] < len(HOSTILE_LABELS))

    def put(number, part="train", shift=0):
        label = HOSTILE_LABELS[(LABELS[number] + shift) % len(HOSTILE_LABELS)]
        return album.put(f"{part}/{label}/é #{number}%20.png", IMAGES[number])

    for position, number in enumerate(chosen[:440]):
        put(number, "train" if position < 380 else "test", shift=position % 27 == 3)
    for number in chosen[5:8]:
        put(number, "test")
    noise = np.random.default_rng(0).integers(256, size=(2, 8, 8), dtype=np.uint8)
    for number, image in enumerate(noise):
        album.put(f"train/=1+1/noise{number}.png", image)
    album.put("train/=1+1/blank.png", np.zeros((8, 8), np.uint8))
    (album.path / "train/<script>/<img src=x>.png").write_bytes(b"half a file")
    settings = {"name": 'My "cats" {{ 1 + 1 }}', "embedding__dims": [2, 5]}
    workspace.run(album.path, **settings)
    for number in chosen[440:460]:
        put(number)
    for number in np.flatnonzero(LABELS == 7)[:25]:
        album.put(f"train/seven/{number}.png", IMAGES[number])
    run = workspace.open(workspace.run(album.path, **settings))
    write_report(run, report := workspace.folder / "report.html")
    return Collection(workspace, album, run, report)


@pytest.fixture(scope="package")
def firefox_downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


# No longer than a module: Playwright holds an event loop, beside which no other test can start one.
@pytest.fixture(scope="module", params=BROWSERS)
def context(request, firefox_downloads):
    from playwright.sync_api import Error, sync_playwright

    with sync_playwright() as playwright:
        if not (browser := launch(playwright, request.param, firefox_downloads)):
            pytest.skip(f"install {request.param} to test the report in it")
        try:
            context = browser.new_context()
        except Error as error:
            if "unknown command" not in str(error):
                raise
            pytest.skip(f"this Playwright cannot drive this {request.param}: install the dev extra")
        yield context
        browser.close()


@pytest.fixture
def ui(context, tmp_path, firefox_downloads):
    """A tab. Afterwards, it must have logged no error and asked only for the report's own files."""
    from support.report_page import DESKTOP, ReportPage

    page, errors, requests = context.new_page(), [], []
    page.set_viewport_size(DESKTOP)
    page.on("console", lambda line: line.type == "error" and errors.append(line.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("dialog", lambda dialog: errors.append(dialog))
    page.on("request", lambda request: requests.append(request.url))
    with page:
        yield ReportPage(page, tmp_path, firefox_downloads)
        if page.url != "about:blank":
            page.evaluate("localStorage.clear()")
    assert errors == []
    own = ("data:", "blob:", "about:", "file:", "http://127.0.0.1:")
    assert [url for url in requests if not url.startswith(own)] == []


@pytest.fixture(scope="module")
def hosted(collection):
    """A report folder, and its address on a static host."""
    write_report_folder(collection.run, folder := collection.workspace.folder / "site/a report")
    handler = partial(SimpleHTTPRequestHandler, directory=folder.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever).start()
        yield folder / "index.html", f"http://127.0.0.1:{server.server_port}/a%20report/"
        server.shutdown()
