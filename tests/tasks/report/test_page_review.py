"""The lists, the corrections, and the way back into the next run, in each browser."""

import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from anlle.tasks.checks.registry import CHECKS
from anlle.tasks.display.text import as_spreadsheet_text
from anlle.tasks.report import page, points, thumbnails
from anlle.tasks.report.page import write_report
from anlle.tasks.results.cases import Cases
from anlle.tasks.results.corrections import corrections_of
from support.album import IMAGES, LABELS, Album
from support.report_page import rows_of

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]


def reasons_on_every_page(ui):
    reasons = ui("#rows .reason").all_text_contents()
    while (further := ui('#pager [data-key="Next"]:enabled')).count():
        further.click()
        reasons += ui("#rows .reason").all_text_contents()
    return reasons


def test_each_list_is_complete_and_counts_as_the_command_does(ui, collection):
    run, cases = collection.run, Cases(collection.run)
    counts = collection.workspace.anlle("findings", "--json").json["counts"]
    assert min(counts[kind] for kind in CHECKS if kind != "label-next") > 0
    assert counts["mislabels"] > 10
    ui.open(collection.report)

    for kind in CHECKS:
        ui.tab(kind).click()
        expect(ui.tab(kind).locator(".count")).to_have_text(str(counts[kind]))
        for case in cases.of_kind(kind, 1):
            shown = ui(".case").first.locator(".id")
            best_first = sorted(case.inputs, key=lambda each, best=case.best: each != best)
            expect(shown).to_have_text(run.ids[best_first + case.witnesses].tolist())
            rows = rows_of(ui.download("#list-tools button:last-child"))
            assert [row["id"] for row in rows] == run.ids[cases.worst_first(kind)].tolist()
            ui.page.get_by_text("Show on the map", exact=True).click()
            expect(ui("#selected")).to_have_text(f"{counts[kind]} selected")
        assert reasons_on_every_page(ui) == [case.reason for case in cases.of_kind(kind)]

    ui.tab("duplicates").click()
    assert sorted(ui(".case").first.locator(".remark").all_text_contents()) == ["test", "train"]
    ui(".case").first.get_by_text("Show all 2 on the map").click()
    expect(ui("#selected")).to_have_text("2 selected")
    ui.tab("alerts").click()
    assert reasons_on_every_page(ui) == [alert.message for alert in run.record.alerts]
    ui(".case .verdict button").first.click()
    expect(ui("#selected")).to_have_text(f"{len(run.record.alerts[0].ids)} selected")


def test_markup_stays_text_and_the_charts_wait_until_they_are_seen(ui, collection):
    run = collection.run
    ui.open(collection.report, list="skipped")

    assert ui.page.title().startswith(run.record.name)
    expect(ui("h1")).to_have_text(run.record.name)
    expect(ui("#accuracy .ours")).to_have_text(f"{run.record.metrics['suggested_accuracy']:.2%}")
    expect(ui("#rows .id")).to_have_text("train/<script>/<img src=x>.png")
    for names in (".chip .name", '#confusion [scope="row"]'):
        assert set(ui(names).all_text_contents()) == set(run.labels.tolist())
    assert ui("a, img").count() == 0
    labels = {row["label"] for row in rows_of(ui.download("#download"))}
    assert labels == set(map(as_spreadsheet_text, run.labels.tolist()))

    ui.tab("warnings").click()
    warnings = ui("#rows .reason, #embedding .warnings li").all_text_contents()
    assert sorted(warnings) == sorted(run.record.warnings)

    ui.open(collection.report)
    assert ui.page.evaluate("typeof Plotly") == "undefined"
    ui("#trend .pair").scroll_into_view_if_needed()
    for chart in ui("#trend .chart").all():
        chart.scroll_into_view_if_needed()
        expect(chart.locator(".scatterlayer .trace").first.locator(".point")).to_have_count(2)
    expect(ui("#trend .legendtext").get_by_text(CHECKS["mislabels"].title)).to_be_visible()
    expect(ui("#recent-alerts dd")).to_have_text([alert.message for alert in run.record.alerts])
    expect(ui("#recent-alerts dt").first).to_contain_text(f"{run.record.started:%Y-%m-%d}")


def tab_to(ui, selector):
    """Press Tab until the focus is there, and see that it shows at every stop."""
    for _ in range(60):
        ui.press("Tab")
        outline = ui.page.evaluate("getComputedStyle(document.activeElement).outlineStyle")
        assert outline == "solid"
        if ui(f"{selector}:focus").count():
            return
    raise AssertionError(f"Tab does not reach {selector}")


def test_the_keyboard_alone_finds_reviews_and_corrects(ui, collection):
    run = collection.run
    suspects = run.findings().iloc[Cases(run).worst_first("mislabels")]
    ui.open(collection.report)

    tab_to(ui, "#search")
    ui.page.keyboard.type("seven/")
    tab_to(ui, "#sheet .tile")
    ui.press("End", "ArrowLeft")
    expect(ui(".subject .id")).to_have_text(run.ids[run.labels == "seven"][-2])
    tab_to(ui, "#sample .tile")
    neighbor = ui(":focus").get_attribute("title")
    ui.press("Enter", "x")
    expect(ui(".subject .id")).to_have_text(neighbor)
    expect(ui(".subject .badge")).to_have_text("excluded")
    ui.press("u")

    tab_to(ui, ".case")
    ui.press("a", "r", "l")
    ui.page.keyboard.type("@new")
    ui.press("Enter", "x")
    decisions = [f"→ {suspects.suggested.iloc[0]}", "✓ confirmed", "→ @new", "excluded"]
    expect(ui(".suspect .badge")).to_have_text([*decisions, *[""] * 6])
    ui.press(*"jjjjjj")
    expect(ui(".case:focus .suspect .id")).to_have_text(suspects.id.iloc[10])
    ui.press("Control+z")
    expect(ui("#pending")).to_have_text("3 corrections, not saved yet")


def test_a_key_corrects_the_sample_that_a_row_has_opened(ui, collection):
    ui.open(collection.report)
    ui.tab("outliers").click()
    ui.press("j")
    witness = ui(".case:focus .tile").last
    name = witness.get_attribute("title")

    witness.click()
    ui.press("x", "Escape")

    expect(ui(".case .tile:focus")).to_have_attribute("title", name)
    expect(ui(".case .tile:focus")).to_be_in_viewport()
    assert [row["id"] for row in rows_of(ui.download("#save"))] == [name]


def test_corrections_last_until_a_run_has_applied_them(ui, collection, workspace):
    album = shutil.copytree(collection.album.path, workspace.folder / "album")
    (table := workspace.folder / "fixes.csv").write_text(
        "id,label,exclude\ntrain/=1+1/noise0.png,,true\n'=gone,'-x,\n"
    )
    report = workspace.folder / "report.html"

    def tonight():
        run = workspace.open(workspace.run(album, source__corrections=table))
        write_report(run, report)
        return run

    def press(row, text):
        ui(".case").nth(row).get_by_role("button", name=text).last.click()

    run = tonight()
    cases = Cases(run)
    suspects = run.findings().iloc[cases.worst_first("mislabels")]
    ui.open(report)
    press(0, "Accept")
    press(1, "Label is right")
    press(2, "Other label")
    ui("#choices").get_by_text("seven").click()
    press(3, "Exclude")
    ui.reload()
    ui("#undo").click()
    ui.tab("duplicates").click()
    dropped = ui(".case .id").first.inner_text()
    press(0, "Keep only this")
    expect(ui("#pending")).to_have_text("4 corrections, not saved yet")
    shutil.copy(report, earlier := workspace.folder / "earlier.html")

    # At the same address, since Firefox keeps each file's storage apart.
    shutil.copy(collection.report, report)
    ui.open(report)
    expect(ui("#saving")).to_be_hidden()
    (album / "train/=1+1/noise1.png").unlink()
    assert tonight().record.run != run.record.run
    ui.open(report)
    expect(ui("#pending")).to_have_text("4 corrections, not saved yet")

    assert ui.download("#save").read_bytes().startswith(b"\xef\xbb\xbfid,label,exclude,dismiss,")
    assert workspace.anlle(*shlex.split(ui("#how-to-apply code").inner_text())[1:]).status == 0
    assert {"id": "'=gone", "label": "'-x"}.items() <= rows_of(table)[0].items()
    applied = tonight()
    assert {
        each["id"]: (each["label"], each["exclude"])
        for each in corrections_of(applied)
        if each["label"] or each["exclude"]
    } == {
        "train/=1+1/noise0.png": ("", True),
        suspects.id.iloc[0]: (suspects.suggested.iloc[0], False),
        suspects.id.iloc[1]: (suspects.label.iloc[1], False),
        suspects.id.iloc[2]: ("seven", False),
        dropped: ("", True),
    }
    flagged = applied.ids[Cases(applied).worst_first("mislabels")]
    assert not set(suspects.id[:3]) & set(flagged.tolist())
    ui.open(report, list="corrections", sample=suspects.id.iloc[0])
    # To agree with an earlier round's label must not withdraw it.
    ui("#sample").get_by_text("Label is right").click()
    expect(ui("#saving")).to_be_hidden()
    expect(ui(".case")).to_have_count(5)

    ui(".case").filter(has_text="noise0").get_by_text("Withdraw").click()
    # A look at a report from before must not lose the withdrawal.
    for path in (earlier, report):
        ui.open(path)
    [changed] = workspace.anlle("correct", ui.download("#save"), "--json").json["changed"]
    assert (changed["id"], changed["exclude"]) == ("train/=1+1/noise0.png", False)


def test_no_decision_is_lost_or_misplaced_whichever_report_saves(ui, collection, workspace):
    album = Album(shutil.copytree(collection.album.path, workspace.folder / "album"))
    report = workspace.folder / "report.html"

    def tonight():
        write_report(
            run := workspace.open(workspace.run(album.path, stages__targets="findings")), report
        )
        return run

    def merged():
        return workspace.anlle("correct", ui.download("#save"), "--json").json

    first = tonight()
    suspects, strays = (first.ids[Cases(first).worst_first(k)] for k in ("mislabels", "outliers"))
    old_page = report.read_bytes()
    ui.open(report)
    ui.tab("mislabels").click()
    ui.press("j", "r", "x")
    ui.tab("outliers").click()
    ui.press("j", "d")
    table = Path(merged()["path"])
    # A row is edited by hand, and a pending decision's image trades names with another.
    table.write_bytes(
        table.read_bytes().replace(
            f"{suspects[1]},,true".encode(), f"{suspects[1]},seven,".encode()
        )
    )
    ui.tab("mislabels").click()
    ui(".case").nth(2).get_by_role("button", name="Exclude").click()
    for one, other in pairwise(["away.png", suspects[2], suspects[3], "away.png"]):
        album.move(other, one)
    second = tonight()
    assert strays[0] not in second.findings().query("is_outlier").id.tolist()
    ui.open(report)
    expect(ui("#pending")).to_have_text("1 correction, not saved yet")
    assert [each["id"] for each in merged()["changed"]] == [suspects[3]]

    report.write_bytes(old_page)
    ui.open(report, sample=suspects[4])
    ui("#sample").get_by_role("button", name="Exclude").click()
    assert merged()["n_decisions"] == 5
    third = tonight()
    assert set(first.ids.tolist()) - set(third.ids.tolist()) == {suspects[3], suspects[4]}
    assert third.findings().set_index("id").label[suspects[1]] == "seven"


def test_a_selection_is_corrected_and_undone_as_one(ui, collection):
    ui.open(collection.report, label="seven")
    ui("#bulk").get_by_text("Label all").click()
    ui("#chooser-text").fill("=1")
    ui.press("Enter")

    rows = rows_of(ui.download("#save"))

    assert [(row["label"], row["exclude"]) for row in rows] == [("'=1+1", "")] * 25
    expect(ui("#how-to-apply")).to_contain_text("anlle correct corrections.csv")
    ui("#undo").click()
    # They may have been merged by now, so the next download has to withdraw them.
    withdrawals = rows_of(ui.download("#save"))
    assert [(row["label"], row["exclude"]) for row in withdrawals] == [("", "")] * 25


def test_the_confusion_of_forty_labels_can_be_read(ui, workspace):
    ui.page.set_viewport_size({"width": 1280, "height": 800})
    labels = [f"handwritten digit {label}, of lot {i % 4}" for i, label in enumerate(LABELS[:300])]
    run = workspace.open(workspace.run(workspace.save(IMAGES[:300], labels)))
    write_report(run, path := workspace.folder / "report.html")
    found = run.findings()
    confusion = pd.crosstab(found.label, found.suggested)
    confusion = confusion.reindex(columns=confusion.index, fill_value=0)
    wrong = confusion.to_numpy() * ~np.eye(40, dtype=bool)
    ui.open(path)

    cells = ui("#confusion tr + tr td").all_text_contents()
    assert [int(cell or 0) for cell in cells] == confusion.to_numpy().ravel().tolist()
    expect(ui("#confusion td").last).to_have_css("font-size", "12px")
    is_cut = "(all) => all.some((each) => each.scrollWidth > each.clientWidth)"
    assert not ui("#confusion td, #confusion span, .scroll").evaluate_all(is_cut)
    assert not ui(".chip .name").evaluate_all(is_cut)
    worst = [int(each.split()[0]) for each in ui("#pairs button > :last-child").all_inner_texts()]
    assert worst == np.sort(wrong, axis=None)[::-1][:12].tolist()
    ui("#pairs button").first.click()
    expect(ui("#selected")).to_have_text(f"{wrong.max()} selected")
    expect(ui("#selected")).to_be_in_viewport()


def test_a_large_run_says_what_it_leaves_out_and_keeps_its_lists(ui, collection, monkeypatch):
    monkeypatch.setattr(points, "MOST_POINTS", 20)
    monkeypatch.setattr(points, "_AXIS_VALUES", 700)
    monkeypatch.setattr(thumbnails, "_SPRITE_SIDE", 64)
    monkeypatch.setattr(page, "_PAGE_BYTES", 0)
    run = collection.run
    write_report(run, path := ui.downloads / "report.html")
    ui.open(path, finding="new")

    for told in (f"of the {len(run.ids)} samples", "room for pictures of"):
        expect(ui("#limits")).to_contain_text(told)
    expect(ui("#embedding")).to_contain_text("of 5 axes")
    arrivals = run.ids[Cases(run).worst_first("new")].tolist()
    assert len(arrivals) > 20
    assert [row["id"] for row in rows_of(ui.download("#download"))] == arrivals


def test_a_folder_loads_pictures_as_needed_from_disk_and_from_a_host(ui, collection, hosted):
    for address in hosted:
        ui.open(address, sample=collection.run.ids[0])

        ui.until('document.querySelector(".subject img")?.naturalWidth === 8')
        assert ui(".subject img").bounding_box()["width"] > 280
        assert ui("img").count() < len(collection.run.ids) / 3
        expect(ui(".absent")).to_have_count(0)


def test_no_label_is_offered_for_an_outlier(ui, collection):
    strays = collection.run.findings().query("is_outlier")
    assert (strays.suggested != strays.label).any()
    ui.open(collection.report)
    ui.tab("outliers").click()
    expect(ui(".case")).to_have_count(min(len(strays), 10))
    expect(ui(".case").get_by_role("button", name="Accept")).to_have_count(0)
