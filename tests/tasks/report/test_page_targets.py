"""The page of a run that lacks a target, and of one with a further check."""

import numpy as np
import pytest
from playwright.sync_api import expect

from anlle.tasks.checks.registry import CHECKS
from anlle.tasks.report.page import write_report
from support.data import digits
from support.report_page import rows_of
from support.toy_check import Heavy

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

VALUES, LABELS = digits(60)
ROWS = [*range(60), 0]


def show(ui, workspace, labels=LABELS[ROWS], **settings):
    source = workspace.save(VALUES[ROWS].reshape(-1, 8, 8), labels)
    run = workspace.open(workspace.run(source, embedding__dims=[3], **settings))
    write_report(run, path := workspace.folder / "report.html")
    ui.open(path)
    return run


def test_a_new_check_has_its_list_colouring_fact_and_download(ui, workspace, monkeypatch):
    monkeypatch.setitem(CHECKS, "heavy", Heavy())
    ink = show(ui, workspace).findings().ink

    ui.tab("heavy").click()
    heaviest = ink.nlargest(3)
    expect(ui("#rows .reason")).to_have_text([f"It has {each:.0f} of ink" for each in heaviest])
    rows = rows_of(ui.download("#list-tools button:last-child"))
    np.testing.assert_allclose([float(row["ink"]) for row in rows], heaviest)
    by_label = ui.drawing()
    ui("#colour").select_option("amount of ink")
    assert ui.drawing() != by_label
    ui(".case .tile").first.click()
    expect(ui("#sample .facts")).to_contain_text(f"amount of ink{ink.max():.0f}")


@pytest.mark.parametrize(
    ("target", "axes", "labels"),
    [("embedding", ["axis 1 of 2"], LABELS[ROWS]), ("map", [], None)],
)
def test_without_findings_the_plane_that_the_run_has_is_drawn(ui, workspace, target, axes, labels):
    show(ui, workspace, labels, stages__targets=[target])

    expect(ui("#across option:checked")).to_have_text(axes)
    expect(ui("#in-view")).to_contain_text("61")
    expect(ui("#findings")).to_contain_text("This run has no findings")
    ui("#gallery .tile").first.click()
    expect(ui("#sample .tiles .tile").first).to_be_visible()
    assert len(rows_of(ui.download("#download"))) == 61


def test_with_neither_map_nor_embedding_the_lists_and_the_gallery_work(ui, workspace):
    show(ui, workspace, stages__targets=["findings"])

    expect(ui("#dots")).to_be_hidden()
    expect(ui("#limits")).to_contain_text("This run has no map.")
    ui.tab("duplicates").click()
    expect(ui("#rows .reason")).to_have_text(["2 identical"])
    ui(".case").first.get_by_text("Show all 2").click()
    expect(ui("#selected")).to_have_text("2 selected")
    ui("#gallery .tile").first.click()
    expect(ui("#sample .flag").first).to_contain_text("2 identical")
    ui("#sample .tiles .tile").first.click()
    ui("#filters .pill").click()
    expect(ui("#filters .pill")).to_have_count(0)
