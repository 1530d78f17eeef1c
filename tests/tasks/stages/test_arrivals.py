"""The `arrivals` stage: whose novelty it gives, against what, and what leaves it alone."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

from anlle.lle_ops.search import candidates
from anlle.tasks.results.arrivals import novelty
from anlle.tasks.stages.arrivals import ArrivalsView
from support.workspace import cached, flip_a_bit

pytestmark = pytest.mark.slow

SAMPLES, LABELS = load_digits(return_X_y=True)
OLD, ALL = 150, 170


def grow_to(workspace, n, labels=LABELS, **settings):
    return workspace.open(workspace.run(workspace.save(SAMPLES[:n], labels[:n]), **settings))


def test_novelty_is_what_embed_said_the_night_before(workspace, monkeypatch):
    first = grow_to(workspace, OLD)
    assert np.isnan(novelty(first)).all()
    # These have only one another among their candidates.
    far = 100 + np.random.default_rng(0).random((40, 64))
    new = np.vstack([SAMPLES[OLD:ALL], far])
    expected = first.embed(new).novelty

    searched, find_for = [], candidates.find_for

    def counting(queries, points, width, *rest, **more):
        searched.extend([queries.shape[0]] if width == 1 else [])
        return find_for(queries, points, width, *rest, **more)

    monkeypatch.setattr(candidates, "find_for", counting)
    source = workspace.save(np.vstack([SAMPLES[:OLD], new]), LABELS[: ALL + len(far)])
    found = novelty(workspace.open(workspace.run(source)))
    assert np.isnan(found[:OLD]).all()
    np.testing.assert_allclose(found[OLD:], expected, rtol=1e-9)
    np.testing.assert_array_equal(
        novelty(workspace.open(workspace.run(source, neighbors__rule="knn", neighbors__k=9))), found
    )
    assert searched == [len(far)]
    shown = workspace.anlle("inspect", "--stage", "arrivals", "--plot", "p.png", "--json").json
    assert shown["statistics"]["most_novel"][0]["id"] == str(np.nanargmax(found))


def test_it_outlasts_reruns_new_labels_and_gc(workspace):
    grow_to(workspace, OLD, retention__keep=1)
    found = novelty(run := grow_to(workspace, ALL, retention__keep=1))
    assert np.isfinite(found).sum() == ALL - OLD
    assert workspace.anlle("gc", "--keep", "1").status == 0
    planned = workspace.anlle("plan", "data.npz", "--json").json["stages"]
    assert {step["status"] for step in planned} == {"cached"}
    again = grow_to(workspace, ALL, retention__keep=1).record
    assert again.stage_keys == run.record.stage_keys
    record = workspace.run(workspace.save(SAMPLES[:ALL][::-1], LABELS[:ALL] % 2))
    assert "arrivals" in cached(record)
    np.testing.assert_array_equal(novelty(workspace.open(record)), found[::-1])
    assert np.isnan(novelty(grow_to(workspace, ALL - 1))).all()


def test_a_damaged_earlier_result_costs_the_novelty_and_not_the_run(workspace):
    first = grow_to(workspace, OLD)
    kept = novelty(second := grow_to(workspace, ALL))
    flip_a_bit(ArrivalsView.of(first).group.path / "zarr.json")
    np.testing.assert_array_equal(novelty(grow_to(workspace, ALL)), kept)
    flip_a_bit(ArrivalsView.of(second).group.path / "zarr.json")
    assert np.isnan(novelty(grow_to(workspace, ALL))).all()


def test_a_collection_that_is_replaced_has_no_arrivals(workspace):
    grow_to(workspace, OLD)
    record = workspace.run(workspace.save(SAMPLES[OLD : 2 * OLD], LABELS[:OLD]))
    assert np.isnan(novelty(workspace.open(record))).all()
