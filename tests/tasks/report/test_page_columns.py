"""The user's own columns on the page, in each browser."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from anlle.tasks.report.page import write_report
from support.report_page import rows_of
from support.workspace import Workspace

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

N = 10_000
WHO, CARELESS = "=who<img src=x>", "@<script>__proto__"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Two classes far apart, and one of four labellers who errs often."""
    workspace, rng = Workspace(tmp_path_factory.mktemp("columns")), np.random.default_rng(0)
    rows = np.arange(N)
    labels = np.where((rows % 2 == 0) ^ (rows % 100 == 0), "cat", "dog")
    columns = {
        "id": rows,
        WHO: np.array([CARELESS, "north", "south", "west"])[rows % 4],
        "serial": [f"serial-{row}-x" for row in rows],
        "remarks": [f"{row} " + "long text " * 300 for row in rows],
        "weight": rows / 2,
    }
    pd.DataFrame(columns).to_csv(table := workspace.folder / "columns.csv", index=False)
    source = workspace.save(rng.normal(size=(N, 4)) + 20 * (rows % 2)[:, None], labels)
    record = workspace.run(source, source__metadata=table, stages__targets=["map", "findings"])
    return workspace.open(record)


@pytest.fixture(scope="module")
def report(run, tmp_path_factory):
    write_report(run, path := tmp_path_factory.mktemp("page") / "report.html")
    return path


def test_a_column_colours_filters_and_stays_text(ui, report):
    ui.open(report)
    by_label = ui.drawing()
    ui("#colour").select_option(WHO)
    assert ui.drawing() != by_label

    ui.chip("own0", CARELESS).click()

    expect(ui("#selected")).to_have_text("2,500 selected")
    assert {row[f"'{WHO}"] for row in rows_of(ui.download("#download"))} == {f"'{CARELESS}"}
    assert ui("a, img").count() == 0


def test_a_measurement_has_a_range_and_sorts(ui, report):
    ui.open(report, colour="weight")
    ui('#legend [data-key="up to"]').press_sequentially("10")
    ui.press("Enter")
    expect(ui("#selected")).to_have_text("21 selected")

    ui("#sort").select_option(label="weight, falling")

    expect(ui("#sheet .tile").first).to_have_attribute("title", "20")


def test_the_rates_lead_with_the_value_that_stands_out(ui, run, report):
    ui.open(report)
    expect(ui("#rates-by option:checked")).to_have_text(f"{WHO} *")
    worst = ui("#rates .scroll:visible tr").nth(1)
    is_wrong = run.findings().is_mislabel
    count = is_wrong[::4].sum()
    assert count >= 90
    expect(worst.locator(".stands-out").first).to_contain_text(f"{count} ({count / 2500:.1%})")

    worst.get_by_text(CARELESS).click()

    expect(ui("#selected")).to_have_text("2,500 selected")


@pytest.mark.parametrize("column", ["serial", "remarks"])
def test_ten_thousand_values_and_long_text_leave_the_page_usable(ui, report, column):
    ui.open(report, colour=column)
    expect(ui("#colour option:checked")).to_have_text(column)
    assert ui("#legend *").count() < 1000
    assert ui("#frame").bounding_box()["height"] > 400

    ui("#search").fill("serial-9876-x")

    expect(ui(".subject")).to_contain_text("9876")
    assert ui.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
