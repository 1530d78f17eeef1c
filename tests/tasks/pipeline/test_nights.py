"""What goes wrong between scheduled runs, and what it must not cost."""

import json
import shutil
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from anlle.lle_ops.errors import AnlleError, InputError
from anlle.store.store import Store
from anlle.tasks.results.cases import Cases
from benchmarks.clock import clock_off_by
from support.album import IMAGES, LABELS, Album
from support.workspace import computed

KEEP_ONE = {"retention__keep": 1}
FINDINGS_ONLY = KEEP_ONE | {"stages__targets": ["findings"]}
OURS = ("mass_removal", "mass_change", "reading_changed")


@pytest.fixture
def photos(tmp_path):
    """12 images of its own, and 100 on a disk that is mounted at `nas`."""
    album = Album(tmp_path / "photos")
    for i in range(112):
        album.put(f"{'own' if i < 12 else 'nas'}/{i}.png", IMAGES[i])
    return album


@pytest.fixture
def decoded(monkeypatch):
    """The bytes of every image that is looked into."""
    from anlle.tasks.sources.images.decoding import Picture

    seen, start = [], Picture.__init__

    def record(self, data, *rest):
        seen.append(data)
        start(self, data, *rest)

    monkeypatch.setattr(Picture, "__init__", record)
    return seen


def alerts(record):
    return {alert.kind: alert for alert in record.alerts if alert.kind in OURS}


def runs(workspace):
    return Store(workspace.store).runs.ids()


def by_id(run, values):
    return pd.DataFrame(values, index=run.ids.tolist())


def moved(before, after):
    """The median step of the shared rows, as a share of the earlier RMS radius."""
    steps = np.linalg.norm((after - before).dropna(), axis=1)
    return np.median(steps) / np.sqrt(before.var(ddof=0).sum())


def unmount(photos, how="absent"):
    """Returns the function that brings the images back, as copies: their stamps are new."""
    mount, away = photos.path / "nas", photos.path.with_name("away")
    mount.rename(away)
    if how == "empty":
        mount.mkdir()
    elif how == "dangling":
        mount.symlink_to(photos.path.with_name("nowhere"))

    def remount():
        if mount.is_symlink():
            mount.unlink()
        shutil.copytree(away, mount, dirs_exist_ok=True)

    return remount


@pytest.mark.slow
@pytest.mark.parametrize(("how", "policy"), [("empty", "exact"), ("dangling", "place")])
def test_a_missing_disk_raises_one_alert_and_its_return_costs_nothing(
    workspace, photos, decoded, how, policy
):
    settings = KEEP_ONE | {"features__metric": "cosine", "update__policy": policy}
    good = workspace.open(workspace.run(photos.path, **settings))
    embedding, picture = good.embedding(), good.map()
    remount = unmount(photos, how)

    alert = alerts(workspace.run(photos.path, **settings))["mass_removal"]
    assert sorted(alert.ids) == sorted(f"nas/{i}.png" for i in range(12, 112))
    assert "100 of the 112" in alert.message
    assert good.record.run in alert.message
    assert not workspace.run(photos.path, **settings).alerts
    photos.put("own/later.png", IMAGES[200])
    later = workspace.run(photos.path, **settings)
    assert not alerts(later)
    assert any("100 of the 112" in warning for warning in later.warnings)
    assert workspace.anlle("gc", "--keep", 1, "--json").json["held"] == [good.record.run]

    photos.remove("own/later.png")
    remount()
    decoded.clear()
    assert (
        "would run"
        not in workspace.anlle(
            "plan",
            photos.path,
            "--set",
            "features.metric=cosine",
            "--set",
            f"update.policy={policy}",
        ).out
    )
    back = workspace.run(photos.path, **settings)
    assert (decoded, computed(back), back.alerts, back.changes["added"]) == ([], set(), [], 100)
    np.testing.assert_array_equal(workspace.open().embedding(), embedding)
    np.testing.assert_array_equal(workspace.open().map(), picture)
    assert runs(workspace) == [back.run]
    assert len(list(workspace.store.glob("scans/*/*/manifest.json"))) == 1


@pytest.mark.slow
def test_images_that_return_with_newcomers_go_on_from_the_good_map(workspace, photos, decoded):
    good = workspace.open(workspace.run(photos.path, **KEEP_ONE))
    anchors = {name: good.key(name) for name in ("align", "map")}
    remount = unmount(photos)
    workspace.run(photos.path, **KEEP_ONE)
    remount()
    photos.put("nas/new.png", IMAGES[200])
    decoded.clear()
    back = workspace.run(photos.path, **KEEP_ONE)
    assert (len(decoded), back.alerts) == (1, [])
    assert anchors.items() <= {stage.name: stage.aligned_to for stage in back.stages}.items()


def test_a_loss_that_also_tips_the_reading_costs_nothing_either(workspace, photos, decoded):
    for i in range(12):
        photos.put(f"own/{i}.png", np.kron(IMAGES[i], np.ones((2, 2), np.uint8)))
    workspace.run(photos.path, **KEEP_ONE)
    remount = unmount(photos)
    raised = alerts(workspace.run(photos.path, **KEEP_ONE))
    assert set(raised) == {"mass_removal", "reading_changed"}
    remount()
    decoded.clear()
    back = workspace.run(photos.path, **KEEP_ONE)
    assert (decoded, computed(back), back.alerts) == ([], set(), [])


@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_a_source_that_is_wholly_away_fails_and_changes_nothing(
    workspace, photos, mount_point_stays
):
    settings = KEEP_ONE | {"name": "photos", "source__path": photos.path}
    workspace.run("collection", **settings)
    before = workspace.snapshot()
    photos.path.rename(workspace.folder / "away")
    if mount_point_stays:
        photos.path.mkdir()
    with pytest.raises(InputError, match=r"does not exist|is mounted"):
        workspace.run("collection", **settings)
    assert workspace.anlle("gc", "--keep", 1).status == 0
    assert workspace.snapshot() == before


def test_a_hold_ends_with_its_time_or_on_request(workspace, photos):
    good = workspace.run(photos.path, **KEEP_ONE)
    unmount(photos)
    lost = workspace.run(photos.path, **KEEP_ONE)
    assert lost.holds[0].until - lost.started == timedelta(days=30)
    assert workspace.anlle("gc", "--include-held", "--dry-run", "--json").json["runs"] == [good.run]
    lost.holds[0].until -= timedelta(days=31)
    Store(workspace.store).runs.write(lost)
    photos.put("own/later.png", IMAGES[200])
    assert [workspace.run(photos.path, **KEEP_ONE).run] == runs(workspace)
    assert len(Store(workspace.store).segment_set("uint8-8x8").hashes()) == 13


@pytest.mark.slow
def test_growth_deletions_and_moves_raise_no_alert_but_a_lost_folder_does(workspace, album):
    workspace.run(album.path, **KEEP_ONE)
    for name in album.names[::12]:
        album.remove(name)
    album.add(range(300, 400))
    (album.path / "3").rename(album.path / "three")
    record = workspace.run(album.path, **KEEP_ONE)
    assert (alerts(record), runs(workspace)) == ({}, [record.run])
    shutil.rmtree(album.path / "7")
    assert "all of 7/" in alerts(workspace.run(album.path, **KEEP_ONE))["mass_removal"].message


def test_links_to_files_that_dangle_are_a_loss_however_small_their_share(workspace, album):
    disk = Album(workspace.folder / "disk")
    for name in disk.add(range(300, 315)):
        (album.path / name).symlink_to(disk.path / name)
    workspace.run(album.path)
    shutil.rmtree(disk.path)
    assert len(alerts(workspace.run(album.path))["mass_removal"].ids) == 15


@pytest.mark.slow
def test_max_missing_refuses_changes_nothing_and_says_how_to_go_on(workspace, photos):
    settings = KEEP_ONE | {"output__dir": (out := workspace.folder / "out")}
    workspace.run(photos.path, source__max_missing=0.1, **settings)
    photos.remove("own/0.png")
    good = workspace.run(photos.path, source__max_missing=0.1, **settings)
    before, export = workspace.snapshot(), (out / "embedding.csv").read_bytes()
    unmount(photos)
    photos.put("own/new.png", IMAGES[200])
    for _ in range(2):
        with pytest.raises(InputError, match=r"100 of the 111 .* --set source\.max_missing=1"):
            workspace.run(photos.path, source__max_missing=0.1, **settings)
    status = json.loads((out / "status.json").read_text())
    assert (status["state"], status["run"]) == ("failed", good.run)
    assert "source.max_missing" in status["error"]
    assert (workspace.snapshot(), (out / "embedding.csv").read_bytes()) == (before, export)

    assert "mass_removal" in alerts(workspace.run(photos.path, source__max_missing=1, **settings))
    assert not alerts(workspace.run(photos.path, source__max_missing=0.1, **settings))
    assert good.run in runs(workspace)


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


@pytest.mark.slow
@pytest.mark.parametrize(("n_overwritten", "n_removed"), [(60, 0), (14, 9)])
def test_overwritten_files_count_as_lost(workspace, photos, n_overwritten, n_removed):
    good = workspace.run(photos.path, **KEEP_ONE)
    lost = [f"nas/{12 + i}.png" for i in range(n_overwritten + n_removed)]
    for name in lost[:n_overwritten]:
        photos.put(name, IMAGES[500])
    for name in lost[n_overwritten:]:
        photos.remove(name)

    with pytest.raises(InputError, match=f"{len(lost)} of the 112 .* have other content"):
        workspace.run(photos.path, source__max_missing=0.1, **KEEP_ONE)
    ((kind, alert),) = alerts(workspace.run(photos.path, **KEEP_ONE)).items()

    assert (kind, set(alert.ids)) == ("mass_change", set(lost))
    photos.put("own/new.png", IMAGES[200])
    assert not alerts(workspace.run(photos.path, **KEEP_ONE))
    assert good.run in runs(workspace)


@pytest.mark.slow
def test_replacing_the_placeholders_is_no_second_loss(workspace, photos):
    workspace.run(photos.path, **KEEP_ONE)
    originals = {file: file.read_bytes() for file in sorted(photos.path.glob("nas/*"))[:60]}
    for file in originals:
        photos.put(f"nas/{file.name}", IMAGES[500])
    assert "mass_change" in alerts(workspace.run(photos.path, **KEEP_ONE))
    for file, content in originals.items():
        file.write_bytes(content)

    restored = workspace.run(photos.path, source__max_missing=0.1, **KEEP_ONE)
    assert not alerts(restored)
    assert not restored.holds


@pytest.mark.slow
def test_an_excluded_image_that_takes_a_lost_ones_name_hides_no_loss(workspace, photos, tmp_path):
    workspace.run(photos.path, **FINDINGS_ONLY)
    (table := tmp_path / "decided.csv").write_text("id,exclude\nown/0.png,true\n")
    assert workspace.anlle("correct", table).status == 0
    workspace.run(photos.path, **FINDINGS_ONLY)
    lost = [f"nas/{12 + i}.png" for i in range(30)]
    for name in lost:
        photos.remove(name)
    photos.move("own/0.png", lost[0])

    alert = alerts(workspace.run(photos.path, **FINDINGS_ONLY))["mass_removal"]
    assert set(alert.ids) == set(lost)


@pytest.mark.slow
@pytest.mark.parametrize("days", [-90, 90])
def test_a_wrong_clock_costs_no_run(workspace, photos, days):
    with clock_off_by(days):
        good = workspace.run(photos.path, **FINDINGS_ONLY)
        unmount(photos)
        assert "mass_removal" in alerts(workspace.run(photos.path, **FINDINGS_ONLY))
    for night, error in enumerate((0, days)):
        photos.put(f"own/new-{night}.png", IMAGES[200 + night])
        with clock_off_by(error):
            latest = workspace.run(photos.path, **FINDINGS_ONLY)
            assert workspace.anlle("gc").status == 0
        assert runs(workspace) == [latest.run, good.run]


def lose(album, names, how):
    for name in names:
        album.remove(name) if how == "remove" else album.put(name, IMAGES[1000])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "nightly", "alerted", "held"),
    [("remove", 54, 2, 0), ("overwrite", 54, 2, 0), ("remove", 21, 3, 1)],
)
def test_slow_losses_add_up(workspace, album, how, nightly, alerted, held):
    names = np.random.default_rng(0).permutation(album.names).tolist()
    records = [workspace.run(album.path, **FINDINGS_ONLY)]
    for night in range(alerted):
        lose(album, names[night * nightly : (night + 1) * nightly], how)
        records.append(workspace.run(album.path, **FINDINGS_ONLY))
    assert [len(alerts(each)) for each in records] == [0] * alerted + [1]
    alert = alerts(records[-1])["mass_removal" if how == "remove" else "mass_change"]
    assert sorted(alert.ids) == sorted(names[: alerted * nightly])
    assert records[held].run in alert.message

    lose(album, names[-1:], how)
    latest = workspace.run(album.path, **FINDINGS_ONLY)
    assert (alerts(latest), runs(workspace)[-1]) == ({}, records[held].run)
    assert len(workspace.open(records[held]).findings()) == len(names) - held * nightly


@pytest.mark.slow
def test_max_missing_counts_slow_losses_until_the_user_lets_them_through(workspace, album):
    names, settings = album.names[::6], FINDINGS_ONLY | {"source__max_missing": 0.1}
    workspace.run(album.path, **settings)
    lose(album, names[:20], "remove")
    workspace.run(album.path, **settings)
    lose(album, names[20:40], "remove")
    with pytest.raises(InputError, match="40 of the 300"):
        workspace.run(album.path, **settings)
    workspace.run(album.path, **settings | {"source__max_missing": 1})
    lose(album, names[40:], "remove")
    assert not alerts(workspace.run(album.path, **settings))


@pytest.mark.slow
def test_a_rolling_collection_loses_nothing(workspace, album):
    settings = FINDINGS_ONLY | {"source__max_missing": 0.15}
    for night in range(4):
        record = workspace.run(album.path, **settings)
        assert (alerts(record), runs(workspace)) == ({}, [record.run])
        lose(album, [f"{LABELS[i]}/{i}.png" for i in range(30 * night, 30 * night + 30)], "remove")
        album.add(range(300 + 30 * night, 330 + 30 * night))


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
