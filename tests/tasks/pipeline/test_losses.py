"""Inputs that go missing or are overwritten: the alerts, the held runs and the return."""

import json
import shutil
from datetime import timedelta

import numpy as np
import pytest

from anlle.lle_ops.errors import InputError
from anlle.store.store import Store
from benchmarks.clock import clock_off_by
from support.album import IMAGES, LABELS, Album
from support.nights import FINDINGS_ONLY, KEEP_ONE, alerts, runs, unmount
from support.workspace import computed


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
