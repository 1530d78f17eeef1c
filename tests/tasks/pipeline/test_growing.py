import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from anlle.lle_ops.errors import InputError
from support.album import IMAGES, LABELS
from support.workspace import GEOMETRY, cached, computed, flip_a_bit, statuses

PLACE = {"update__policy": "place"}


def by_id(run, dims=None):
    return pd.DataFrame(run.embedding(dims), index=run.ids.tolist())


def edit_at_random(album, rng, unused):
    for action in rng.choice(["add", "change", "rename", "remove"], size=rng.integers(1, 6)):
        name = rng.choice(album.names)
        if action == "add":
            album.add(next(unused) for _ in range(rng.integers(1, 30)))
        elif action == "change":
            album.put(name, IMAGES[next(unused)])
        elif action == "rename":
            album.move(name, f"{rng.integers(10)}/moved-{next(unused)}.png")
        else:
            album.remove(name)


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "rule"), list(enumerate(["adaptive", "knn", "paper"])))
def test_any_history_gives_the_result_of_a_fresh_run(workspace, album, seed, rule):
    rng, unused = np.random.default_rng(seed), iter(range(300, 1700))
    settings = {"neighbors__rule": rule, "embedding__dims": [5]}
    workspace.run(album.path, **settings)
    seen = set()
    for turn in range(4):
        edit_at_random(album, rng, unused)
        elsewhere = workspace.elsewhere(f"fresh-{turn}")
        ours = workspace.open(workspace.run(album.path, **settings))
        fresh = elsewhere.open(elsewhere.run(album.path, **settings))
        seen.add((statuses(ours.record)["distances"], statuses(ours.record)["eigen"]))
        assert ours.stage("evaluate").key == fresh.stage("evaluate").key
        np.testing.assert_array_equal(*(run.stage("neighbors")["indices"] for run in (ours, fresh)))
        unaligned, expected = (run.stage("project")["coordinates_5"][:] for run in (ours, fresh))
        np.testing.assert_allclose(unaligned, expected, atol=1e-6 * np.abs(expected).max())
        np.testing.assert_allclose(pdist(ours.embedding()), pdist(fresh.embedding()), rtol=1e-5)
        np.testing.assert_array_equal(ours.predictions(), fresh.predictions())
        assert ours.record.metrics["baselines"] == fresh.record.metrics["baselines"]
    assert ("updated", "updated") in seen


@pytest.mark.slow
def test_changes_are_told_apart_by_content(workspace, album):
    assert workspace.run(album.path).changes is None
    names = album.names
    album.add([300, 301, 302])
    album.put(names[0], IMAGES[303])
    album.remove(names[1])
    album.remove(names[2])
    album.move(names[3], "0/other-name.png")
    album.move(names[4], "9/other-label.png")
    assert workspace.run(album.path).changes == {
        "added": 3,
        "changed": 1,
        "removed": 2,
        "renamed": 2,
        "relabelled": 1,
    }


def test_a_rename_or_a_new_label_recomputes_no_geometry(workspace, album):
    before = by_id(workspace.open(workspace.run(album.path)))
    album.move(name := album.names[0], "7/moved.png")
    record = workspace.run(album.path)
    assert computed(record) == {"catalog", "evaluate", "suggest", "findings", "map_accuracy"}
    np.testing.assert_array_equal(by_id(workspace.open()).loc["7/moved.png"], before.loc[name])


@pytest.mark.slow
def test_an_unchanged_collection_adds_nothing(workspace, album):
    workspace.run(album.path)
    album.add(range(300, 305))
    grown, before = workspace.run(album.path), workspace.snapshot()
    again = workspace.run(album.path)
    assert (again.run, computed(again)) == (grown.run, set())
    assert workspace.snapshot() == before


@pytest.mark.slow
def test_stored_samples_grow_only_by_what_was_added(workspace, album):
    workspace.run(album.path)
    before = {k: v for k, v in workspace.snapshot().items() if "segments" in k.parts}
    album.add(range(300, 307))
    (segment_set,) = workspace.open(workspace.run(album.path)).store.segment_sets()
    assert sorted(len(segment.hashes) for segment in segment_set.segments()) == [7, 300]
    assert before.items() <= workspace.snapshot().items()


@pytest.mark.slow
def test_the_map_holds_still_and_the_run_says_how_still(workspace, album):
    album.add(range(300, 1000))
    before = by_id(workspace.open(first := workspace.run(album.path)), 2)
    new = album.add(range(1000, 1010))
    run = workspace.open(workspace.run(album.path))
    steps = np.linalg.norm(by_id(run, 2).loc[before.index] - before, axis=1)
    share = np.median(steps) / np.sqrt(before.var(ddof=0).sum())
    assert run.record.metrics["movement"]["2"]["median"] == pytest.approx(share)
    unaligned, earlier = (r.stage("project") for r in (run, workspace.open(first)))
    shared = np.isin(unaligned.hashes, earlier.hashes)
    jumps = np.linalg.norm(unaligned["coordinates_2"][shared] - earlier["coordinates_2"][:], axis=1)
    assert 0 < np.square(steps).sum() < np.square(jumps).sum()
    assert run.stage("arrivals").attrs["runs"] == [first.run, run.record.run]
    assert run.stage("arrivals")["arrival"][:].sum() == len(new)


def test_a_map_is_aligned_only_to_one_of_the_same_settings(workspace, album):
    workspace.run(album.path)
    assert "movement" not in workspace.run(album.path, neighbors__rule="knn").metrics
    assert computed(workspace.run(album.path)) == set()


def test_a_damaged_alignment_is_made_again_as_it_was(workspace, album):
    workspace.run(album.path)
    album.add(range(300, 320))
    run = workspace.open(workspace.run(album.path))
    expected = run.embedding()
    flip_a_bit(run.stage("align").path / "zarr.json")
    assert computed(workspace.run(album.path)) == {"align"}
    np.testing.assert_array_equal(workspace.open().embedding(), expected)


def test_unlabelled_images_get_predicted_labels(workspace, album):
    names = [album.put(f"{i}.png", IMAGES[i]) for i in range(300, 340)]
    run = workspace.open(workspace.run(album.path))
    predicted = pd.Series(run.predictions().tolist(), run.ids.tolist())[names]
    assert (predicted == LABELS[300:340].astype(str)).mean() > 0.85
    assert run.record.metrics["n_scored"] == 300


@pytest.mark.slow
def test_placing_keeps_the_fit_until_the_stated_share_is_new(workspace, album):
    first = workspace.open(workspace.run(album.path, **PLACE))
    assert first.record.update.action == "refit"
    new = album.add(range(300, 320))
    album.remove(gone := first.ids[0])
    placed = workspace.open(workspace.run(album.path, **PLACE))
    assert placed.record.update.action == "place"
    assert "6.6%" in placed.record.update.reason
    assert cached(placed.record) >= set(GEOMETRY)
    assert set(placed.ids[placed.roles == "placed"].tolist()) == set(new)
    old = by_id(first).drop(gone)
    np.testing.assert_allclose(by_id(placed).loc[old.index], old, atol=1e-9)
    np.testing.assert_allclose(by_id(placed).loc[new], first.embed(IMAGES[300:320]).embedding)
    assert workspace.run(album.path, **PLACE).run == placed.record.run

    album.add(range(320, 340))
    refitted = workspace.run(album.path, **PLACE)
    assert (refitted.update.action, "refit_share" in refitted.update.reason) == ("refit", True)
    assert "placed" not in workspace.open().roles


@pytest.mark.slow
def test_placing_refits_when_the_new_images_are_of_another_kind(workspace, album):
    workspace.run(album.path, **PLACE)
    for i in range(20):
        album.put(f"negatives/{i}.png", 255 - IMAGES[i])
    update = workspace.run(album.path, **PLACE).update
    assert (update.action, "refit_drift" in update.reason) == ("refit", True)


@pytest.mark.slow
def test_recalled_predictions_are_those_that_would_be_computed(workspace, album):
    workspace.run(album.path, **PLACE)
    album.add(range(300, 320))
    run = workspace.open(workspace.run(album.path, **PLACE))
    assert statuses(run.record)["evaluate"] == "updated"
    recalled = {name: array[:] for name, array in run.stage("evaluate").items()}
    (run.stage("evaluate").path / "manifest.json").unlink()
    assert statuses(workspace.run(album.path, **PLACE))["evaluate"] == "computed"
    assert "predicted" in recalled
    fresh = {name: array[:] for name, array in workspace.open().stage("evaluate").items()}
    np.testing.assert_equal(fresh, recalled)


def test_placing_is_refused_where_it_could_test_fitted_samples(workspace, album):
    with pytest.raises(InputError, match="'none' or, without groups, 'fraction'"):
        workspace.run(album.path, split__kind="folds", **PLACE)


@pytest.mark.slow
def test_the_output_folder_keeps_the_last_export_and_tells_of_failure(workspace, album):
    out = workspace.folder / "out"

    def state():
        return json.loads((out / "status.json").read_text()), len(
            pd.read_csv(out / "embedding.csv")
        )

    workspace.run(album.path, output__dir=out)
    album.add([300])
    good = workspace.run(album.path, output__dir=out)
    status, n_rows = state()
    assert (status["state"], status["run"], n_rows) == ("finished", good.run, 301)

    hidden = album.path.rename(workspace.folder / "unmounted")
    with pytest.raises(InputError, match="does not exist"):
        workspace.run("collection", name=good.name, source__path=album.path, output__dir=out)
    status, n_rows = state()
    assert (status["state"], status["run"], n_rows) == ("failed", good.run, 301)
    assert "does not exist" in status["error"]

    hidden.rename(album.path)
    (out / "embedding.npz").unlink()
    assert workspace.run(album.path, output__dir=out).run == good.run
    assert (state()[0]["state"], state()[0]["error"]) == ("finished", None)
    assert len(np.load(out / "embedding.npz")["ids"]) == 301


@pytest.mark.slow
@pytest.mark.parametrize("split", [{}, {"split__kind": "fraction"}])
def test_labels_search_only_where_a_vote_came_or_went(workspace, monkeypatch, split):
    labels = LABELS[:200].astype(str)
    labels[::7] = ""
    workspace.run(workspace.save(IMAGES[:200], labels), **split)
    for rows, label in (([1, 2], "9"), ([7, 14, 21], "3"), ([3, 4, 5], "")):
        labels[rows] = label
        with monkeypatch.context() as patch:
            if label == "9" and not split:
                patch.setattr("anlle.tasks.stages.evaluate._Spaces._points", None)
            ours = workspace.open(
                workspace.run(source := workspace.save(IMAGES[:200], labels), **split)
            )
        other = workspace.elsewhere(f"fresh-{label}")
        fresh = other.open(other.run(source, stages__targets=["embedding"], **split))
        assert split or statuses(ours.record)["evaluate"] == "updated"
        for name in ("predicted", "predicted_raw", "predicted_pca", "nearest"):
            np.testing.assert_array_equal(*(run.stage("evaluate")[name] for run in (ours, fresh)))


def test_the_pca_baseline_of_a_large_collection_is_scored_on_labelled_samples(
    workspace, monkeypatch
):
    monkeypatch.setattr("anlle.tasks.stages.evaluate._MOST_FOR_PCA", 50)
    labels = np.where(np.arange(200) % 2, LABELS[:200].astype(str), "")
    record = workspace.run(workspace.save(IMAGES[:200], labels), stages__targets=["embedding"])
    evaluate = workspace.open().stage("evaluate")
    predicted, truth = evaluate["predicted_pca"][:, 0], evaluate["truth"][:]
    assert (predicted >= 0).sum() == ((predicted >= 0) & (truth >= 0)).sum() == 50
    assert (
        record.metrics["baselines"]["pca"]["30"] == ((predicted == truth) & (truth >= 0)).sum() / 50
    )
    assert workspace.anlle("explain", "0", "--json").json["predictions"][0]["PCA"] is None
