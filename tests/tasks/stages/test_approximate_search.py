import logging

import numpy as np
import pytest

from anlle.lle_ops.blocks.runner import Budget, ThreadRunner
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.search.approximate import find_approximately, recall
from anlle.lle_ops.search.candidates import Candidates, find
from anlle.tasks.output.details import details_text
from anlle.tasks.stages import distances
from support import data
from support.workspace import cached, statuses

RUNNER = ThreadRunner(Budget(workers=2))
SMOOTH = data.rotated(data.gaussian(3000, 5), 150)
CASES = {
    "smooth": SMOOTH,
    "outlier": data.with_outlier(SMOOTH, 1e9),
    "burst": data.with_near_duplicates(SMOOTH, 200),
    "tiny": SMOOTH * 1e-30,
    "far apart": data.far_apart(SMOOTH[:1500], SMOOTH[1500:], 1e5),
    "noise": data.gaussian(2500, 150),
    "ties": np.unique(SMOOTH > 0, axis=0),
    "few": SMOOTH[:20],
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_rows_are_full_sorted_and_mostly_right(case):
    points = CASES[case]
    found, truth = find_approximately(points, 16, RUNNER), find(points, 16, RUNNER)
    assert (found.distances <= truth.distances[:, -1:]).mean() >= 0.95
    assert (np.diff(found.distances) >= 0).all()
    assert (found.indices >= 0).all()
    with_self = np.column_stack([found.indices, np.arange(len(points))])
    assert np.diff(np.sort(with_self)).all()
    gaps = points[found.indices[:, -1]].astype(float) - points
    np.testing.assert_allclose(found.distances[:, -1], np.linalg.norm(gaps, axis=1))


def test_an_index_larger_than_memory_gives_the_same(caplog):
    small = ThreadRunner(Budget(memory=1_000_000, workers=1))
    found = find_approximately(data.OnDisk(SMOOTH), 8, small)
    assert (found.indices == find_approximately(SMOOTH, 8, RUNNER).indices).mean() > 0.999
    assert "exactly" not in caplog.text


def test_recall_counts_what_was_missed():
    found = find(SMOOTH, 10, RUNNER)
    assert recall(SMOOTH, found, RUNNER) == 1
    assert recall(SMOOTH, Candidates(found.distances[:, 2:], found.indices[:, 2:]), RUNNER) == 0.75


@pytest.mark.slow
def test_a_run_reports_its_recall_even_when_cached(workspace):
    for _ in range(2):
        record = workspace.run(SMOOTH, neighbors__search="approximate", embedding__dims=2)
        assert 0.95 <= record.metrics["recall"] < 1
        assert "Recall of the approximate search" in details_text(record)
    assert "distances" in cached(record)


@pytest.mark.slow
def test_low_recall_is_a_warning_and_exact_search_has_its_own_key(workspace, monkeypatch, caplog):
    monkeypatch.setattr("anlle.lle_ops.search.approximate.recall", lambda *_: 0.5)
    monkeypatch.setattr(distances, "MANY_SAMPLES", 50)
    caplog.set_level(logging.WARNING)
    assert "50.0%" in str(workspace.run(SMOOTH[:99], neighbors__search="approximate").warnings)
    assert "neighbors.search=approximate" not in caplog.text
    assert "recall" not in workspace.run(SMOOTH[:99]).metrics
    assert "neighbors.search=approximate" in caplog.text


def test_a_rule_that_needs_every_distance_is_refused(workspace):
    with pytest.raises(InputError, match="every distance"):
        workspace.run("digits", neighbors__search="approximate", neighbors__rule="paper")


@pytest.mark.slow
def test_an_update_builds_on_the_last_search_while_its_recall_holds(workspace, monkeypatch):
    def searched(points):
        record = workspace.run(
            points, neighbors__search="approximate", stages__targets=["findings"]
        )
        view = distances.DistancesView.of(workspace.open())
        truth = find(view.points[:], view.distances.shape[1], RUNNER)
        assert (view.distances[:] <= truth.distances[:, -1:]).mean() >= 0.95
        assert record.metrics["recall"] >= 0.95
        return statuses(record)["distances"]

    nights = SMOOTH[:2970], SMOOTH, SMOOTH[5:], SMOOTH[5:]
    assert [searched(each) for each in nights] == ["computed", "updated", "updated", "cached"]
    measured = iter([0.9, 0.97])
    monkeypatch.setattr("anlle.lle_ops.search.approximate.recall", lambda *_: next(measured))
    assert searched(SMOOTH[4:]) == "computed"


@pytest.mark.slow
def test_a_kept_fit_keeps_a_search_that_was_itself_an_update(workspace):
    settings = {"neighbors__search": "approximate", "embedding__dims": 2, "update__policy": "place"}
    sizes, shares = (300, 303, 305), (0.1, 0.001, 0.1)
    records = [
        workspace.run(SMOOTH[:n], update__refit_share=share, **settings)
        for n, share in zip(sizes, shares, strict=True)
    ]
    assert [statuses(each)["distances"] for each in records] == ["computed", "updated", "cached"]
