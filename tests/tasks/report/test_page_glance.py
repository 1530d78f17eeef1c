"""What a collection's owner sees first, and how they get around, in each browser."""

import numpy as np
import pytest
from playwright.sync_api import expect

from anlle.tasks.checks.registry import fault_kinds
from anlle.tasks.display.palette import COLOURS_ON_DARK
from anlle.tasks.report import page
from anlle.tasks.results.cases import Cases
from anlle.tasks.results.label_slots import label_slots
from support.data import digits
from support.report_page import PHONE, centred_on, plane

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

LAPTOP = {"width": 1366, "height": 657}


def test_the_first_screen_says_what_is_wrong_what_changed_and_what_is_drawn(ui, collection, hosted):
    run, cases = collection.run, Cases(collection.run)
    n_cases = sum(len(cases.of_kind(kind)) for kind in fault_kinds())
    ui.page.set_viewport_size(LAPTOP)
    for address in (collection.report, hosted[1]):
        ui.open(address)

        for part in ("header", "#summary", "#meaning", "#frame", "#legend .chip >> nth=-1"):
            expect(ui(part)).to_be_in_viewport(ratio=0.99)
        expect(ui("header")).to_contain_text(f"{len(run.ids)} images. Since the last run: 45 added")
        expect(ui("#to-do")).to_have_text(f"{n_cases} findings to decide, 0 done:")
        expect(ui("#legend")).to_contain_text("Coloured by label")
        expect(ui("#embedding")).not_to_be_in_viewport()


def test_the_embedding_leads_for_the_papers_data(ui, collection, monkeypatch):
    monkeypatch.setattr(page, "_OF_THE_PAPER", [collection.run.record.config["source"]["dataset"]])
    page.write_report(collection.run, path := ui.downloads / "report.html")
    ui.open(path)
    assert ui("#embedding").bounding_box()["y"] < ui("#explorer").bounding_box()["y"]


def test_the_accuracy_the_mistakes_and_the_confusions_are_of_one_classifier(ui, collection):
    found = collection.run.findings()
    n_wrong = (found.suggested != found.label).sum()
    ui.open(collection.report, colour="mistakes")

    expect(ui("#accuracy > p")).to_contain_text("The accuracy of the suggested labels")
    expect(ui("#accuracy > p")).to_contain_text(f" {n_wrong} get another label")
    expect(ui.chip("verdict", "wrong").locator("small")).to_have_text(str(n_wrong))
    assert sum(map(int, ui("#confusion .wrong").all_text_contents())) == n_wrong


def test_back_undoes_a_zoom(ui, collection):
    ui.open(collection.report)
    whole = ui.drawing()
    ui("#zoom-in").click()
    ui.place()
    assert ui.drawing() != whole

    ui.back()

    ui.until('!location.hash.includes("at=")')
    assert ui.drawing() == whole


def test_a_search_shows_a_file_that_lies_elsewhere_by_its_id_or_its_path(ui, collection):
    run = collection.run
    points, found = plane(run), run.findings().iloc[40]
    farthest = points[np.linalg.norm(points - points[40], axis=1).argmax()]
    for text in (found.id, found.path):
        ui.open(collection.report, at=centred_on(farthest))
        ui("#search").fill(text)
        expect(ui(".subject .id")).to_have_text(found.id)
        expect(ui("#in-view")).to_contain_text("1 of ")


def test_a_row_is_found_as_the_page_writes_its_number(ui, workspace):
    run = workspace.open(workspace.run(digits(40)[0], stages__targets="map"))
    page.write_report(run, path := workspace.folder / "report.html")
    ui.open(path)
    ui("#search").fill("#3")
    expect(ui("#selected")).to_have_text("1 selected")
    assert ui.view["sample"] == "3"


def test_facts_come_first_and_the_neighbours_are_a_few_keys_away(ui, collection):
    ui.open(collection.report)
    ui("#search").fill(collection.run.ids[40])
    neighbors = ui("#sample .tile")
    assert ui("#sample .facts").bounding_box()["y"] < neighbors.first.bounding_box()["y"]

    ui.press("ArrowDown", "n")
    expect(neighbors.first).to_be_focused()
    ui.press("ArrowRight")
    expect(neighbors.nth(1)).to_be_focused()


def test_a_group_can_be_read(ui, collection):
    ui.page.set_viewport_size({"width": 1280, "height": 800})
    ui.open(collection.report, list="duplicates")
    group = ui(".case").first

    expect(group.locator(".member").first).to_contain_text("Best. 8 × 8.")
    expect(group.locator(".best")).to_have_count(1)
    expect(group).to_contain_text(Cases(collection.run).of_kind("duplicates")[0].certainty)
    is_cut = "(all) => all.some((each) => each.scrollWidth > each.clientWidth + 1)"
    assert not ui(".case .id, .case button").evaluate_all(is_cut)


def test_on_a_phone_the_alerts_are_one_tap_away_and_a_search_has_its_count(ui, collection):
    ui.page.set_viewport_size(PHONE)
    ui.open(collection.report)
    alerts = ui('#summary [value="alerts"]')
    expect(alerts).to_be_in_viewport(ratio=0.99)

    ui("#search").fill("seven/")
    expect(ui("#found")).to_contain_text("25")
    expect(ui("#found")).to_be_in_viewport()
    alerts.click()

    expect(ui("#rows .reason").first).to_have_text(collection.run.record.alerts[0].message)
    expect(ui(".case").first).to_be_in_viewport()


def test_the_page_and_its_dots_follow_the_system_into_the_dark(ui, collection):
    if ui.page.context.browser.browser_type.name != "chromium":
        pytest.skip("Playwright can change the system's mode only in Chromium")
    run = collection.run
    ui.open(collection.report, at=centred_on(plane(run)[17], 500), pictures="never")
    light = ui("body").evaluate("(body) => getComputedStyle(body).backgroundColor")

    with ui.page.expect_navigation():
        ui.page.emulate_media(color_scheme="dark")

    expect(ui("body.ready")).to_be_attached()
    expect(ui("body")).not_to_have_css("background-color", light)
    assert ui.middle_colour() == COLOURS_ON_DARK[label_slots(run)[run.labels[17]]]


def test_a_label_cannot_turn_the_rest_of_a_sentence_round(ui, workspace):
    record = workspace.run(workspace.save(digits(20)[0], ["\u202elone", *["usual"] * 19]))
    page.write_report(workspace.open(record), path := workspace.folder / "report.html")
    ui.open(path, list="warnings")
    expect(ui("#rows")).to_contain_text("such as \\u202elone")
