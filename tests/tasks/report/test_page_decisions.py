"""That no decision goes astray, and that a list can be finished, in each browser."""

import shlex
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from anlle.tasks.checks.registry import fault_kinds
from anlle.tasks.report.page import write_report
from anlle.tasks.results.cases import Cases
from support.album import IN_TURN, Album
from support.report_page import rows_of

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]


def saved(ui):
    return {row["id"]: row for row in rows_of(ui.download("#save"))}


def test_a_key_decides_what_has_the_focus_and_never_a_selection(ui, collection):
    ui.open(collection.report, label="seven", sample=collection.run.ids[0])
    ui.download("#download")
    ui.press("x")
    expect(ui("#saving")).to_be_hidden()

    (neighbor := ui("#sample .tile").nth(2)).focus()
    name = neighbor.get_attribute("title")
    ui.press("x")

    assert list(saved(ui)) == [name]


def test_a_label_never_cancels_an_exclusion(ui, collection):
    ui.open(collection.report, list="duplicates")
    kept, dropped = ui(".case").first.locator(".id").all_text_contents()
    ui.button("Keep only this").click()
    ui.button("Label all").click()
    ui("#choices").get_by_text("seven").click()
    ui(".case .tile").nth(1).click()
    ui.button("Label is right", "#sample").click()

    rows = saved(ui)

    assert (rows[kept]["exclude"], rows[dropped]["exclude"]) == ("", "true")


def test_a_double_click_acts_once(ui, collection):
    if ui.page.context.browser.browser_type.name != "chromium":
        pytest.skip("Playwright's double click reaches Firefox as two single ones")
    ui.open(collection.report, list="mislabels", hide="decided", sample=collection.run.ids[0])
    ui.button("Exclude", "#rows").dblclick()
    expect(ui("#pending")).to_contain_text("1 correction,")
    ui.button("Accept", "#rows").dblclick()
    expect(ui("#pending")).to_contain_text("2 corrections,")
    ui.tab("corrections").click()
    ui.button("Withdraw").dblclick()
    expect(ui("#pending")).to_contain_text("1 correction,")

    name = ui("#sample .tile").first.get_attribute("title")
    ui("#sample .tile").first.dblclick()
    expect(ui(".subject .id")).to_have_text(name)


def test_a_label_in_other_letters_is_the_known_one_and_shows_in_a_download(ui, collection):
    ui.open(collection.report, label="__proto__")
    ui.button("Label all", "#bulk").click()
    ui("#chooser-text").fill("Seven")
    expect(ui("#choices button")).to_have_text(["seven"])
    ui.press("Enter")
    ui.button("Exclude all", "#bulk").click()

    rows = rows_of(ui.download("#download"))

    assert {(row["label"], row["exclude"]) for row in rows} == {("seven", "true")}


def test_progress_is_shown_decided_rows_hide_and_undo_says_what_it_undid(ui, collection):
    strays = collection.run.ids[Cases(collection.run).worst_first("mislabels")]
    ui.open(collection.report, list="mislabels")
    ui.button("Label is right").click()
    expect(ui.tab("mislabels")).to_contain_text(f"1 of {len(strays)} decided")
    expect(ui("#to-do")).to_contain_text(", 1 done")
    ui.button("Hide decided").click()
    expect(ui(".suspect .id").first).to_have_text(strays[1])

    ui("#undo").click()

    expect(ui("#undone")).to_contain_text(strays[0])
    expect(ui(".suspect .id").first).to_have_text(strays[0])


@pytest.mark.parametrize("kind", ["duplicates", "leaks", "outliers", "quality"])
def test_a_finding_can_be_dismissed(ui, collection, kind):
    case = Cases(collection.run).of_kind(kind)[0]
    ui.open(collection.report, list=kind)
    ui.button("fine").click()

    expect(ui(".case.decided .rank")).to_have_text("1")
    dismissed = {id_: row["dismiss"] for id_, row in saved(ui).items()}
    assert dismissed == dict.fromkeys(collection.run.ids[case.inputs].tolist(), kind)


def test_lists_are_accepted_whole_and_the_commands_then_shown_clean_the_folder(
    ui, collection, workspace
):
    album = shutil.copytree(collection.album.path, workspace.folder / "album")
    first = workspace.open(workspace.run(album, stages__targets="findings"))
    write_report(first, report := workspace.folder / "report.html")
    wrong = first.findings().query("is_mislabel").iloc[0]
    ui.open(report, list="mislabels")
    ui("#accept-all").click()
    expect(ui(".done")).to_contain_text("This list is done")
    ui("#undo").click()
    expect(ui("#pending")).to_contain_text("0 corrections")

    for kind in fault_kinds():
        ui.tab(kind).click()
        if ui("#accept-all").count():
            ui("#accept-all").click()
        expect(ui.tab(kind)).to_contain_text("done")
    expect(ui(".done")).to_contain_text("Every list is done")
    excluded = {id_ for id_, row in saved(ui).items() if row["exclude"]}
    for command in ui(".done code").all_text_contents():
        assert workspace.anlle(*shlex.split(command)[1:]).status == 0
    assert len(list((workspace.folder / "clean").rglob("*.png"))) == len(first.ids) - len(excluded)

    # Each decision can still be checked once it is applied, and after the store is tidied.
    workspace.run(album, stages__targets="findings")
    assert workspace.anlle("gc", "--keep", 1).status == 0
    write_report(workspace.open(), report)
    ui.open(report, list="corrections")
    n_pictures, notes = 0, []
    while True:
        n_pictures += ui("#rows img").count()
        notes += ui("#rows .note").all_text_contents()
        if not (further := ui('#pager [data-key="Next"]:enabled')).count():
            break
        further.click()
    assert n_pictures == len(excluded) > 0
    assert f"The source labels it {wrong.label}." in notes


def test_two_tabs_lose_no_decision_whether_of_one_run_or_of_two(ui, collection):
    run, report = collection.run, ui.downloads / "report.html"
    earlier = collection.workspace.open(next(each for each in run.store.runs if each != run.record))
    ids = earlier.ids[:4].tolist()
    write_report(run, report)
    ui.open(report, sample=ids[0])
    with ui.page.context.new_page() as second:
        other = replace(ui, page=second)
        other.open(report, sample=ids[1])
        for tab in (ui, other):
            tab.page.bring_to_front()
            tab.button("Exclude", "#sample").click()
        write_report(earlier, report)
        other.open(report, sample=ids[2])
        other.button("Exclude", "#sample").click()
    ui.page.bring_to_front()
    ui("#search").fill(ids[3])
    ui.button("Exclude", "#sample").click()

    assert set(saved(ui)) == set(ids)


def test_a_key_leaves_alone_what_is_off_the_screen(ui, collection):
    ui.open(collection.report, sample=collection.run.ids[0])
    ui("#sample").focus()
    ui("#computation").scroll_into_view_if_needed()
    ui.press("x")
    expect(ui("#saving")).to_be_hidden()


def test_keys_move_on_only_from_a_settled_row_and_back_with_undo(ui, collection):
    strays = collection.run.ids[Cases(collection.run).worst_first("outliers")].tolist()
    ui.open(collection.report)
    ui('#summary [value="outliers"]').click()

    ui.press("r", "x", "u")
    expect(ui(".case:focus .suspect .id")).to_have_text(strays[0])
    ui.press(*"x" * (len(strays) + 1))

    assert {id_ for id_, row in saved(ui).items() if row["exclude"]} == set(strays)


def test_an_image_that_two_parts_list_is_open_until_it_is_accepted(ui, workspace):
    album = Album(workspace.folder / "album")
    names = [album.put(f"images/{n}.png", IN_TURN[n]) for n in range(40)]
    (album.path / "train.txt").write_text("\n".join(names[:31]))
    (album.path / "val.txt").write_text("\n".join(names[30:]))
    run = workspace.open(workspace.run(album.path, stages__targets="findings"))
    write_report(run, report := workspace.folder / "report.html")
    ui.open(report, list="leaks")
    expect(ui("#rows")).to_contain_text("listed in train and val")
    ui("#accept-all").click()
    expect(ui.tab("leaks")).to_contain_text("done")
    [(id_, row)] = saved(ui).items()
    assert (id_, row["exclude"], row["dismiss"]) == (names[30], "", "leaks")
