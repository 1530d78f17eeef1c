"""The report in headless Chromium, used with the mouse and the keyboard."""

import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from anlle.tasks.report import page as report
from anlle.tasks.report import points, thumbnails
from support.album import IMAGES, LABELS, Album
from support.data import digits
from support.workspace import Workspace

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKUP = ["<script>", "<b>x", "<a href=x>y", "&amp;<!--"]
NAME = 'My "cats" {{ 1 + 1 }}'
# Where Plotly itself has put a place on the map.
PIXELS = """(point) => {
    const {xaxis, yaxis} = document.getElementById("map")._fullLayout;
    const frame = document.getElementById("frame").getBoundingClientRect();
    return [frame.left + xaxis.l2p(point[0]), frame.top + yaxis.l2p(point[1])];
}"""
PAINTED = """(canvas) =>
    canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """Shows a run's report, and sees that it logs no error and asks for nothing."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("install chromium to test the report in a browser")

    @contextmanager
    def show(run, **options):
        report.write_report(run, path := tmp_path_factory.mktemp("report") / "report.html")
        page, errors, requests = browser.new_page(**options), [], []
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("pageerror", errors.append)
        page.on("dialog", errors.append)
        page.on("request", lambda request: requests.append(request.url))
        with page:
            page.goto(path.as_uri())
            expect(page.locator("body.ready")).to_be_attached()
            yield page
        assert errors == []
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield show


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    """The second run of a folder of images, with markup wherever a user's text can be."""
    workspace = Workspace(tmp_path_factory.mktemp("collection"))
    album = Album(workspace.folder / "album")
    for numbers in (range(450), range(450, 500)):
        for i in (i for i in numbers if LABELS[i] < len(MARKUP)):
            album.put(f"{MARKUP[LABELS[i]]}/{i}.png", IMAGES[i])
        (album.path / "<script>/<img src=x>.png").write_bytes(b"half a file")
        record = workspace.run(album.path, name=NAME, embedding__dims=[2, 5])
    return workspace.open(record)


def pixels_of(page, run, sample, dims=None, axes=(0, 1)):
    """On the map or, given `dims`, in that embedding."""
    if dims is None:
        return page.evaluate(PIXELS, (run.map()[sample] / np.abs(run.map()).max()).tolist())
    scale = max(np.abs(run.embedding(d)).max() for d in (2, run.dims[-1]))
    return page.evaluate(PIXELS, (run.embedding(dims)[sample, list(axes)] / scale).tolist())


def test_a_collection_can_be_explored(opened, collection):
    run, sample = collection, 17
    row = run.neighbor_weights().toarray()[run.rows[sample]][run.rows]
    neighbors = np.argsort(-np.abs(row))[: min(np.count_nonzero(row), 24)]

    with opened(run) as page:
        page.mouse.move(*pixels_of(page, run, sample))
        expect(page.locator("#tip .id")).to_have_text(run.ids[sample])
        drawn = page.locator("#tip canvas").evaluate(
            "(canvas) => [...canvas.getContext('2d').getImageData(0, 0, 8, 8).data]"
        )
        assert drawn[::4] == run.images([run.rows[sample]]).ravel().tolist()

        assert not page.locator("#overlay").evaluate(PAINTED)
        page.mouse.wheel(0, -100)
        page.click("#zoom-in", click_count=2)
        page.wait_for_function(PAINTED, arg=page.query_selector("#overlay"))
        page.click("#reset")

        page.select_option("#x", "axis 3 of 5")
        page.select_option("#y", "axis 5 of 5")
        page.mouse.click(*pixels_of(page, run, sample, 5, (2, 4)))
        expect(page.locator(".subject .id")).to_have_text(run.ids[sample])
        expect(page.locator("#panel .tile .id")).to_have_text(run.ids[neighbors].tolist())
        suggest = run.stage("suggest")
        suggested, confidence = page.locator(".facts dd").all_text_contents()[:2]
        assert suggested == suggest["classes"][int(suggest["suggested"][sample])]
        assert float(confidence) == pytest.approx(suggest["confidence"][sample], abs=0.005)
        accuracy = run.record.metrics["suggested_accuracy"]
        expect(page.locator("header .ours dd")).to_have_text(f"{accuracy:.2%}")
        shown = page.locator("#panel .remark").all_text_contents()
        assert list(map(float, shown)) == pytest.approx(row[neighbors], abs=1e-3)

        page.fill("#search", "no such id")
        expect(page.locator("#panel")).to_contain_text("No id contains")
        page.fill("#search", run.ids[-1].upper())
        page.press("#search", "Enter")
        expect(page.locator(".subject .id")).to_have_text(run.ids[-1])

        for colouring in ("mistakes", "reconstruction error", "neighbour count", "arrival run"):
            page.select_option("#colour", colouring)
        arrivals = run.samples()["arrival"].value_counts().sort_index(ascending=False)
        expect(page.locator(".chip")).to_have_text([f"{a}{n}" for a, n in arrivals.items()])
        expect(page.locator("#trend .scatterlayer .point")).to_have_count(2 + 3 * 2)


def test_markup_stays_text_and_a_phone_is_wide_enough(opened, collection):
    phone = {"viewport": {"width": 375, "height": 800}, "has_touch": True, "is_mobile": True}
    with opened(collection, **phone) as page:
        assert page.title().startswith(NAME)
        expect(page.locator("h1")).to_have_text(NAME)
        expect(page.locator(".warnings li")).to_have_text(collection.record.warnings)
        expect(page.locator("#skipped dt")).to_have_text("<script>/<img src=x>.png")
        assert set(page.locator(".chip span").all_text_contents()) == set(MARKUP)
        ticks = page.locator("#accuracy .chart").last.locator(".ytick text")
        assert set(ticks.all_text_contents()) == set(MARKUP)
        assert page.locator("a, img").count() == 0

        page.locator("#frame").scroll_into_view_if_needed()
        page.touchscreen.tap(*pixels_of(page, collection, 17))
        expect(page.locator(".subject .label")).to_have_text(collection.labels[17])
        assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_five_rows_of_a_table_without_labels(opened, workspace):
    run = workspace.open(workspace.run(digits(5)[0]))

    with opened(run) as page:
        page.mouse.click(*pixels_of(page, run, 3))
        expect(page.locator(".subject")).to_have_text("3")
        expect(page.locator("#accuracy")).to_contain_text("Nothing was scored")
        assert page.locator(".picture, #pictures").count() == 0


def test_a_fold_of_a_large_run_says_what_it_leaves_out(opened, workspace, monkeypatch):
    monkeypatch.setattr(points, "MOST_POINTS", 150)
    monkeypatch.setattr(points, "_AXIS_VALUES", 450)
    monkeypatch.setattr(thumbnails, "_SPRITE_SIDE", 64)
    monkeypatch.setattr(report, "_PAGE_BYTES", 0)
    source = workspace.save(IMAGES[:200], LABELS[:200])
    record = workspace.run(source, split__kind="folds", split__folds=2, neighbors__rule="paper")

    with opened(workspace.open(record, fold=2)) as page:
        expect(page.locator("header")).to_contain_text("fold 2 of 2")
        for told in ("150 of the 200", "sampled: 64 of 150", "24 strongest", "first 3 of 30 axes"):
            expect(page.locator("#limits")).to_contain_text(told)
        first = page.locator("#worst-mistakes .tile").first
        first.click()
        expect(page.locator(".subject .id")).to_have_text(first.get_attribute("title"))
