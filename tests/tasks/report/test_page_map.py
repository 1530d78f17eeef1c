"""The map, its selections and the side panel, in each browser."""

from pathlib import Path

import numpy as np
import pytest
from matplotlib.path import Path as Outline
from playwright.sync_api import expect

from anlle.tasks.display.palette import colour_of
from anlle.tasks.report.page import write_report
from anlle.tasks.results.label_slots import label_slots
from support.data import digits
from support.report_page import PHONE, centred_on, plane, rows_of

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

SAMPLE = 17


def test_a_point_shows_its_sample_and_a_neighbour_is_shown_closely(ui, collection):
    run = collection.run
    row = run.neighbor_weights().toarray()[run.rows[SAMPLE]]
    strongest = np.argsort(-np.abs(row))[: min(np.count_nonzero(row), 24)]
    neighbors = np.unique(run.rows, return_index=True)[1][strongest]
    found = run.findings().iloc[SAMPLE]

    ui.open(collection.report, at=centred_on(plane(run)[SAMPLE], 500), pictures="never")
    assert ui.middle_colour() == colour_of(label_slots(run)[found.label])
    ui.page.mouse.move(*ui.middle())
    expect(ui("#tip .id")).to_have_text(found.id)
    ui.page.mouse.click(*ui.middle())
    expect(ui(".subject .id")).to_have_text(found.id)
    drawn = ui(".subject canvas").evaluate(
        "(canvas) => [...canvas.getContext('2d').getImageData(0, 0, 8, 8).data]"
    )
    assert drawn[::4] == run.images([run.rows[SAMPLE]]).ravel().tolist()
    expect(ui("#sample .tile .id")).to_have_text(run.ids[neighbors].tolist())
    weights = ui("#sample .remark").all_text_contents()
    assert list(map(float, weights)) == pytest.approx(row[strongest], abs=1e-3)
    facts = ui("#sample .facts dd").all_text_contents()
    assert [facts[0], facts[-1]] == [found.suggested, found.path]
    assert float(facts[1]) == pytest.approx(found.confidence, abs=1e-3)

    ui("#sample .tile").last.click()
    expect(ui(".subject .id")).to_have_text(run.ids[neighbors[-1]])
    assert ui.place()[:2] == pytest.approx(plane(run)[neighbors[-1]], abs=1e-5)
    ui.drawing()
    assert 20 <= int(ui("#in-view").inner_text().split()[0]) <= 120

    axes = run.embedding(5) / max(np.abs(run.embedding(d)).max() for d in (2, 5))
    ui.open(collection.report, across=6, up=8, at=centred_on(axes[SAMPLE, [2, 4]]))
    expect(ui("#across option:checked")).to_have_text("axis 3 of 5")
    ui.page.mouse.click(*ui.middle())
    expect(ui(".subject .id")).to_have_text(found.id)


def test_a_label_stays_isolated_in_every_colouring_and_reset_undoes_all(ui, collection):
    samples = collection.run.findings()
    own = samples[samples.label == "=1+1"]
    ui.open(collection.report)
    first_view = ui.drawing()

    ui("#colour").select_option("mistakes")
    ui.chip("label", "=1+1").click()
    wrong = (own.suggested != own.label).sum()
    expect(ui.chip("verdict", "wrong").locator("small")).to_have_text(str(wrong))
    colourings, drawings = ui("#colour option").all_text_contents(), set()
    assert {"suggestion", "confidence", "part", "arrival", "novelty"} <= set(colourings)
    assert {"wrong-label score", "outlier score"} <= set(colourings)
    for colouring in colourings:
        ui("#colour").select_option(colouring)
        drawings.add(ui.drawing())
        expect(ui("#in-view")).to_have_text(f"{len(own)} of {len(samples)} in view")
    assert len(drawings) >= len(colourings) - 1
    expect(ui(".pill")).to_have_text("label: =1+1×")
    ui.page.get_by_text("Show all", exact=True).click()
    expect(ui("#selected")).to_have_text(f"All {len(samples)} samples")

    ui.chip("label", "seven").click()
    ui("#across").select_option("4")
    ui("#pictures").select_option("always")
    ui("#search").fill("1")
    ui("#sheet .tile").first.click()
    ui("#zoom-in").click()
    ui("#reset").click()
    assert ui.drawing() == first_view
    assert ui.view == {}
    shown = [ui(f"#{name}").input_value() for name in ("colour", "across", "pictures", "search")]
    assert shown == ["label", "0", "on zoom", ""]
    expect(ui(".subject, .pill")).to_have_count(0)


def test_a_double_click_zooms_in_where_it_points_and_chooses_nothing(ui, collection):
    point = plane(collection.run)[SAMPLE]
    ui.open(collection.report, at=centred_on(point, 4), pictures="never")

    ui.page.mouse.dblclick(*ui.middle())
    ui.until('location.hash.includes("2C8&")')
    # Firefox rounds the pointer to a whole pixel, which is this much at the zoom before.
    pixel = np.ptp(plane(collection.run), axis=0).max() / ui("#frame").bounding_box()["height"] / 4
    assert ui.place()[:2] == pytest.approx(point, abs=pixel)
    assert "sample" not in ui.view

    ui.drag((0, 0), (50, 0), (100, 0))
    assert ui.place()[0] < point[0] - 0.01
    ui.page.mouse.move(*(ui.middle() + np.array([100, 0])))
    expect(ui("#tip .id")).to_have_text(collection.run.ids[SAMPLE])


@pytest.mark.parametrize(
    ("tool", "steps"),
    [
        ("box", [(-150, -120), (0, 0), (150, 120)]),
        ("lasso", [(-200, -150), (0, -40), (200, -150), (200, 150), (-200, 150)]),
    ],
)
def test_an_area_is_a_gallery_and_a_table_whose_paths_open(ui, collection, tool, steps):
    run = collection.run
    ui.open(collection.report, at=centred_on(plane(run)[SAMPLE], 1))
    ui(f'#tools [value="{tool}"]').click()

    ui.drag(*steps)

    corners = np.array(ui.view["area"].split(",")[2:], float).reshape(-1, 2)
    inside = Outline(corners).contains_points(plane(run))
    assert inside[SAMPLE]
    assert 20 < inside.sum() < len(inside)
    expect(ui("#selected")).to_have_text(f"{inside.sum()} selected")
    rows = rows_of(ui.download("#download"))
    assert [row["id"] for row in rows] == run.ids[inside].tolist()
    assert all(Path(row["path"]).samefile(collection.album.path / row["id"]) for row in rows)


def test_back_returns_to_the_last_selection_and_a_link_shows_the_view(ui, collection):
    ui.open(collection.report)
    ui.chip("label", 'a,"b";c').click()
    ui("#sheet .tile").nth(0).click()
    first, drawing, link = ui(".subject .id").inner_text(), ui.drawing(), ui.page.url
    ui("#sheet .tile").nth(1).click()
    expect(ui(".subject .id")).not_to_have_text(first)

    ui.back()
    expect(ui(".subject .id")).to_have_text(first)
    assert ui.drawing() == drawing
    ui.open(link)
    expect(ui(".subject .id")).to_have_text(first)
    expect(ui(".pill .name")).to_have_text('label: a,"b";c')
    assert ui.drawing() == drawing

    mistyped = dict.fromkeys(["colour", "across", "at", "area", "list", "page", "sample"], "x")
    ui.open(collection.report, finding="x", alert=9, **mistyped)
    expect(ui("#sample")).to_contain_text("This page has no sample “x”")


def test_back_returns_to_a_search_that_was_cleared(ui, collection):
    ui.open(collection.report)
    ui("#search").fill("seven")
    ui("#search").fill("")

    ui.back()

    expect(ui("#search")).to_have_value("seven")


def test_every_match_can_be_reached_and_none_says_so(ui, collection):
    matches = [id_ for id_ in collection.run.ids.tolist() if "train/" in id_]
    ui.open(collection.report)

    ui("#search").fill("TRAIN/")
    expect(ui("#selected")).to_have_text(f"{len(matches)} selected")
    assert ui("#sheet .tile").count() < 60
    for wanted in matches[:2]:
        ui.press("Enter")
        expect(ui(".subject .id")).to_have_text(wanted)
    ui("#gallery").evaluate("(gallery) => gallery.scrollTop = gallery.scrollHeight")
    expect(ui("#sheet").get_by_title(matches[-1], exact=True)).to_be_in_viewport()

    ui("#search").fill("no such id")
    expect(ui("#selected")).to_have_text("No id, label or path contains “no such id”")
    expect(ui("#sheet .tile")).to_have_count(0)


def test_a_phone_shows_the_map_with_the_sample(ui, collection):
    run = collection.run
    ui.page.set_viewport_size(PHONE)
    ui.open(collection.report, at=centred_on(plane(run)[SAMPLE]))

    ui.page.mouse.click(*ui.middle())

    expect(ui(".subject .id")).to_have_text(run.ids[SAMPLE])
    for part in ("#frame", ".subject", "#sample .actions"):
        expect(ui(part)).to_be_in_viewport(ratio=0.99)
    for kind in ("mislabels", "duplicates", "alerts"):
        ui.tab(kind).click()
        assert ui.page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_pinch_zooms_the_map_and_not_the_page(ui, collection):
    if ui.page.context.browser.browser_type.name != "chromium":
        pytest.skip("Playwright has two fingers only in Chromium")
    ui.page.set_viewport_size(PHONE)
    screen = ui.page.context.new_cdp_session(ui.page)
    screen.send("Emulation.setTouchEmulationEnabled", {"enabled": True, "maxTouchPoints": 2})
    ui.open(collection.report)
    x, y = ui.middle()

    for kind, gap in [("Start", 30), ("Move", 60), ("Move", 90), ("End", 0)]:
        fingers = [{"x": x + side * gap, "y": y} for side in (-1, 1) if gap]
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})

    ui.until('location.hash.endsWith("2C3")')
    assert ui.page.evaluate("visualViewport.scale") == 1


def test_five_rows_of_a_table_without_labels(ui, workspace):
    run = workspace.open(workspace.run(digits(5)[0]))
    write_report(run, path := workspace.folder / "report.html")
    ui.open(path, at=centred_on(plane(run)[3], 1))

    ui.page.mouse.click(*ui.middle())

    expect(ui(".subject")).to_have_text("3")
    expect(ui("#accuracy")).to_contain_text("Nothing was scored")
    expect(ui.tab("mislabels")).to_contain_text("not judged")
    assert ui(".picture, #pictures").count() == 0
