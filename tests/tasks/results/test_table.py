"""The table of inputs, as each of its readers gives it."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from anlle.tasks.results.columns import columns
from support.data import digits
from support.workspace import Workspace

DOCS = Path(__file__).parents[3] / "docs"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("table"))
    workspace.run(workspace.save(*digits(60)), embedding__dims=[2])
    return workspace


def test_the_manual_lists_each_column_of_the_findings():
    pages = (page.read_text(encoding="utf-8") for page in DOCS.glob("*.md"))
    (table,) = (each for page in pages for each in page.split("\n\n") if "\n| `is_leak`" in each)
    names = " ".join(row.split("|")[1] for row in table.splitlines())
    declared = (each for each in columns().values() if "findings" in each.layouts)
    headers = [header for each in declared for header in each.headers(2)]
    assert sorted(re.findall(r"`(\w+)`", names)) == sorted(headers)


def test_the_findings_keep_their_columns_in_place(stored):
    released = (
        "id path label part map_x map_y suggested confidence mislabel_score is_mislabel "
        "duplicate_group is_leak outlier_score is_outlier novelty label_next"
    )
    assert " ".join(stored.open().findings().columns).startswith(released)


def test_every_format_of_export_has_the_same_columns(stored):
    for ending in ("csv", "parquet", "npz"):
        assert stored.anlle("export", "-o", f"out.{ending}").status == 0
    dataset, arrays = stored.open().to_xarray(), np.load(stored.folder / "out.npz")
    text, table = (
        pd.read_csv(stored.folder / "out.csv"),
        pd.read_parquet(stored.folder / "out.parquet"),
    )

    assert set(arrays) == set(dataset.variables)
    assert " ".join(text) == "id label predicted role dim_1 dim_2 map_x map_y suggested confidence"
    assert list(table) == list(text)
    assert (
        table.suggested.tolist()
        == arrays["suggested"].tolist()
        == dataset.suggested.values.tolist()
    )
    np.testing.assert_array_equal(table[["map_x", "map_y"]], stored.open().map())
