"""`anlle.audit` and `run.plot`, the findings for those who work in Python."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from anlle import InputError, audit
from support.data import digits
from support.figures import dots

VALUES, LABELS = digits(400)
# A wrong label in row 0, an identical and a near copy, and an outlier.
X = np.vstack([VALUES, VALUES[1], VALUES[2] + 0.05, 40 - 2 * VALUES[3]])
Y = np.append([(LABELS[0] + 5) % 10], [*LABELS[1:], *LABELS[1:4]])


def test_it_finds_what_a_run_finds_and_writes_nothing(workspace, monkeypatch):
    monkeypatch.chdir(workspace.folder)
    table = audit(X, Y.astype(str))
    assert list(workspace.folder.iterdir()) == []
    assert (table.is_mislabel[0], table.suggested[0]) == (True, str(LABELS[0]))
    assert np.flatnonzero(table.duplicate_group >= 0).tolist() == [1, 2, 400, 401]
    assert table.is_outlier[402]
    stored = workspace.open(
        workspace.run(workspace.save(X, Y), stages__targets="findings")
    ).findings()
    pd.testing.assert_frame_equal(table, stored[list(table)], check_dtype=False)


def test_labels_keep_their_type_a_frame_its_index_and_parts_show_leaks():
    index = [f"row {number}" for number in range(len(X))]
    table = audit(pd.DataFrame(X, index), Y, parts=["train"] * 401 + ["test"] * 2)
    assert table.suggested["row 0"] == LABELS[0]
    assert table.index[table.is_leak].tolist() == ["row 2", "row 401"]


def test_without_labels_or_with_too_few_rows_it_says_what_it_could_not_judge():
    table = audit(X)
    assert (table.is_outlier[402], table.is_mislabel.any(), set(table.suggested)) == (
        True,
        False,
        {""},
    )
    assert {"mislabels", "leaks"} <= table.attrs["unjudged"].keys()
    assert "outliers" in audit(X[:5], Y[:5]).attrs["unjudged"]
    with pytest.raises(InputError, match=r"`parts` has the shape \(2,\), but X has 403 rows"):
        audit(X, parts=["train", "test"])


def test_a_run_plots_its_map_by_any_column(workspace):
    run = workspace.open(workspace.run(workspace.save(X, Y), stages__targets=["map", "findings"]))
    legends = {}
    for color in (None, "suggested", "is_mislabel", "outlier_score", "novelty"):
        axes = run.plot(color, Figure().subplots())
        assert sorted(dots(axes).tolist()) == sorted(run.map().tolist())
        legends[color] = axes.get_legend() and [text.get_text() for text in axes.get_legend().texts]
    assert legends[None] == legends["suggested"] == list("0123456789")
    assert (legends["is_mislabel"], legends["outlier_score"]) == (["wrong label"], None)
    with pytest.raises(InputError, match="Did you mean 'label'"):
        run.plot("lable")


@pytest.mark.parametrize("given", ["photos", ["a.jpg", "b.jpg"], np.zeros((20, 8, 8))])
def test_files_and_stacks_of_images_are_told_where_to_go(given):
    with pytest.raises(InputError, match="anlle run FOLDER"):
        audit(given)
