"""Trials, other readings and shared folders between runs, and what they must not cost."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from anlle.lle_ops.errors import AnlleError, InputError
from anlle.tasks.results.cases import Cases
from support.album import IMAGES, LABELS, Album
from support.nights import FINDINGS_ONLY, KEEP_ONE, alerts, by_id, moved, runs, unmount
from support.workspace import computed


@pytest.mark.slow
def test_two_sources_under_one_name_keep_their_own_runs_and_maps(workspace, photos):
    other = Album(workspace.folder / "other")
    other.add(range(200, 260))
    ours = [workspace.run(photos.path, name="photos").run]
    photos.put("own/new.png", IMAGES[300])
    ours.append(workspace.run(photos.path, name="photos").run)
    picture = workspace.open().map()
    theirs = workspace.run(other.path, name="photos", **KEEP_ONE)
    assert any(str(photos.path) in each and str(other.path) in each for each in theirs.warnings)
    assert set(ours) < set(runs(workspace))
    again = workspace.run(photos.path, name="photos", **KEEP_ONE)
    assert (computed(again), again.alerts) == (set(), [])
    assert runs(workspace) == [again.run, theirs.run]
    np.testing.assert_array_equal(workspace.open().map(), picture)


def test_a_source_that_moved_is_the_same_collection(workspace, photos):
    settings = KEEP_ONE | {"name": "photos", "output__dir": workspace.folder / "out"}
    first = workspace.run(photos.path, **settings)
    elsewhere = photos.path.rename(workspace.folder / "elsewhere")
    record = workspace.run(elsewhere, **settings)
    assert record.warnings == first.warnings
    assert not (workspace.folder / "out" / "replaced").exists()
    assert (record.alerts, runs(workspace)) == ([], [record.run])


@pytest.mark.slow
def test_two_names_on_one_output_folder_are_named_and_lose_no_file(workspace, photos, album):
    out = workspace.folder / "out"
    workspace.run(photos.path, name="first", output__dir=out)
    files = {name: (out / name).read_bytes() for name in ("embedding.csv", "report.html")}
    with pytest.raises(InputError):
        workspace.run("collection", name="second", source__path=out / "none", output__dir=out)
    record = workspace.run(album.path, name="second", output__dir=out)
    (warning,) = (each for each in record.warnings if "'first'" in each and "'second'" in each)
    assert "both write" in warning
    (aside,) = (out / "replaced").iterdir()
    assert {name: (aside / name).read_bytes() for name in files} == files
    again = workspace.run(album.path, name="second", output__dir=out)
    assert not any("both write" in each for each in again.warnings)


@pytest.mark.slow
@pytest.mark.parametrize(
    "trial", [{"embedding__dims": [10]}, {"features__metric": "cosine"}, {"source__size": 6}]
)
def test_a_trial_of_other_settings_does_not_move_the_usual_run(workspace, photos, trial):
    workspace.run(photos.path, **KEEP_ONE)
    for i in range(200, 220):
        photos.put(f"nas/{i}.png", IMAGES[i])
    usual = workspace.open(workspace.run(photos.path, **KEEP_ONE))
    embedding, picture = usual.embedding(), usual.map()
    assert not alerts(workspace.run(photos.path, **KEEP_ONE, **trial))
    assert not alerts(workspace.run(photos.path, **KEEP_ONE))
    np.testing.assert_array_equal(workspace.open().embedding(), embedding)
    np.testing.assert_array_equal(workspace.open().map(), picture)


@pytest.mark.slow
def test_a_collection_that_tips_into_colour_alerts_and_is_aligned_by_id(workspace):
    album, red = Album(workspace.folder / "mixed"), np.array([1, 0.9, 0.9])
    settings = KEEP_ONE | {"features__model": "pixels"}
    for i in range(121):
        album.put(f"{i}.png", IMAGES[i] if i < 61 else (IMAGES[i, ..., None] * red).astype("u1"))
    grey = workspace.open(workspace.run(album.path, **settings))
    for i in (121, 122):
        album.put(f"{i}.png", (IMAGES[i, ..., None] * red).astype("u1"))
    colour = workspace.open(workspace.run(album.path, **settings))
    (alert,) = alerts(colour.record).values()
    assert (alert.kind, len(alert.ids)) == ("reading_changed", 121)
    assert "source.color" in alert.message
    assert colour.stage("align").attrs["n_shared"] == 121
    assert colour.stage("arrivals")["arrival"][:].sum() == 2
    assert moved(by_id(grey, grey.map()), by_id(colour, colour.map())) < 0.15
    step = moved(by_id(grey, grey.embedding()), by_id(colour, colour.embedding()))
    assert colour.record.metrics["movement"][str(colour.dims[-1])]["median"] == pytest.approx(step)
    again = workspace.run(album.path, **settings)
    assert (again.run, again.alerts) == (colour.record.run, [])


def test_other_columns_are_another_reading(workspace):
    table = pd.DataFrame(IMAGES[:60].reshape(60, -1)[:, 18:30]).add_prefix("x")
    table.to_csv(path := workspace.folder / "table.csv", index=False)
    workspace.run(path)
    table.drop(columns="x3").to_csv(path, index=False)
    assert "11 values" in alerts(record := workspace.run(path))["reading_changed"].message
    assert "movement" in record.metrics


@pytest.mark.slow
def test_a_small_collection_is_aligned_while_its_dimension_grows(workspace):
    album, dims = Album(workspace.folder / "small"), set()
    album.add(range(3))
    workspace.run(album.path)
    for n in (4, 5, 9, 20, 31):
        album.add(range(n))
        run = workspace.open(workspace.run(album.path))
        assert set(run.record.metrics["movement"]) == {"2", str(run.dims[-1])}
        assert not alerts(run.record)
        dims.add(run.dims[-1])
    assert len(dims) > 2


@pytest.mark.slow
def test_corrected_labels_add_up_to_a_refit_of_a_supervised_fit(workspace):
    settings = KEEP_ONE | {"update__policy": "place", "neighbors__supervision": 0.5}
    labels = np.random.default_rng(0).permutation(LABELS[:200])
    wrong = np.flatnonzero(labels != LABELS[:200])
    workspace.run(workspace.save(IMAGES[:200], labels), **settings)
    actions = []
    for rows in (wrong[:12], wrong[12:24], wrong):
        labels[rows] = LABELS[rows]
        record = workspace.run(source := workspace.save(IMAGES[:200], labels), **settings)
        actions.append((record.update.action, "eigen" in computed(record)))
        assert "relabelled" in record.update.reason
    assert actions == [("place", False), ("refit", True), ("refit", True)]
    fresh = workspace.elsewhere().run(source, **settings)
    assert record.metrics["accuracy"] == fresh.metrics["accuracy"]


def test_a_kept_fit_is_not_recorded_as_a_refit(workspace, photos):
    assert workspace.run(photos.path, update__policy="place").update.action == "refit"
    photos.move("own/0.png", "nas/0.png")
    assert workspace.run(photos.path, update__policy="place").update.action == "place"


def test_a_reader_is_told_that_its_run_was_removed(workspace, photos):
    first = workspace.run(photos.path, **KEEP_ONE)
    fresh, warm = workspace.open(), workspace.open()
    warm.embedding(), warm.images([0])
    photos.remove("own/0.png")
    workspace.run(photos.path, **KEEP_ONE)
    readings = (fresh.embedding, fresh.findings, fresh.map, lambda: warm.images(range(112)))
    for read in (*readings, lambda: warm.embed(IMAGES[200])):
        with pytest.raises(AnlleError, match=f"Run {first.run} was removed"):
            read()


def new_in(workspace):
    run = workspace.open()
    return sorted(run.ids[Cases(run).worst_first("new")].tolist())


@pytest.mark.slow
@pytest.mark.parametrize("trial", [{}, {"features__metric": "cosine"}, {"source__size": 6}])
def test_a_trial_does_not_use_up_the_alerts_of_another_output(workspace, album, trial):
    nightly = FINDINGS_ONLY | {"output__dir": workspace.folder / "out"}
    workspace.run(album.path, **nightly)
    shutil.rmtree(album.path / "7")
    arrived = sorted(album.put(f"blot/{i}.png", 255 - IMAGES[i]) for i in range(5))
    workspace.run(album.path, **nightly | trial | {"output__dir": workspace.folder / "trial"})

    night = workspace.run(album.path, **nightly)
    assert {"mass_removal", "new_class"} <= {alert.kind for alert in night.alerts}
    assert (night.changes["added"], new_in(workspace)) == (5, arrived)
    assert not workspace.run(album.path, **nightly).alerts


@pytest.mark.slow
def test_an_alert_stays_in_the_output_with_its_date(workspace, album):
    settings = FINDINGS_ONLY | {"output__dir": (out := workspace.folder / "out")}
    workspace.run(album.path, **settings)
    shutil.rmtree(album.path / "7")
    saturday = workspace.run(album.path, **settings)
    message = alerts(saturday)["mass_removal"].message
    for arrivals in ([], [300], [301]):
        album.add(arrivals)
        workspace.run(album.path, **settings)
        status = json.loads((out / "status.json").read_text())
        (told,) = (each for each in status["recent_alerts"] if each["kind"] == "mass_removal")
        assert (told["run"], told["message"]) == (saturday.run, message)
        assert told["raised"].startswith(f"{saturday.started:%Y-%m-%d}")
        assert message in (out / "report.html").read_text()


@pytest.mark.slow
def test_only_a_run_s_own_arrivals_are_new(workspace, photos):
    workspace.run(photos.path, **FINDINGS_ONLY)
    photos.put("own/first.png", IMAGES[200])
    workspace.run(photos.path, **FINDINGS_ONLY)
    assert new_in(workspace) == ["own/first.png"]
    photos.move("own/0.png", "nas/0.png")
    workspace.run(photos.path, **FINDINGS_ONLY)
    assert new_in(workspace) == []

    remount = unmount(photos)
    photos.put("other/meanwhile.png", IMAGES[201])
    assert "new_class" in {a.kind for a in workspace.run(photos.path, **FINDINGS_ONLY).alerts}
    remount()
    photos.put("own/last.png", IMAGES[202])
    assert "new_class" not in {a.kind for a in workspace.run(photos.path, **FINDINGS_ONLY).alerts}
    assert new_in(workspace) == ["own/last.png"]


@pytest.mark.slow
def test_files_of_the_user_in_the_output_folder_are_set_aside(workspace, photos):
    settings = FINDINGS_ONLY | {"output__dir": (out := workspace.folder / "out")}
    out.mkdir()
    (out / "report.html").write_text("Mine")
    first = workspace.run(photos.path, **settings)
    edited = (out / "findings.csv").read_text().replace(",own,", ",nas,", 1)
    (out / "findings.csv").write_text(edited)
    workspace.run(photos.path, **settings)
    records = []
    for i in (200, 201):
        photos.put(f"own/{i}.png", IMAGES[i])
        records.append(workspace.run(photos.path, **settings))

    assert {f.relative_to(out).as_posix(): f.read_text() for f in out.glob("replaced/*/*")} == {
        f"replaced/before-{first.run}/report.html": "Mine",
        f"replaced/before-{records[0].run}/findings.csv": edited,
    }
    assert any("anlle correct" in each for each in records[0].warnings)
