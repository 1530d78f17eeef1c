"""Whole runs and commands, with the source, the store and the output in a bucket."""

import gzip
import json
import re
import shutil
import struct

import numpy as np
import pandas as pd
import pytest
import xarray
from numpy.testing import assert_allclose
from obstore.store import S3Store
from zarr.storage import ObjectStore

from anlle import InputError, open_run
from anlle.configs.loading import load_config
from anlle.lle_ops.blocks.runner import Budget
from anlle.store import lease
from anlle.store.copies import COPIES
from anlle.store.files import remove, write_text
from anlle.store.locations import location
from anlle.store.s3 import BucketError
from anlle.store.store import Store
from anlle.tasks.decisions.applying import Decided
from anlle.tasks.decisions.keeping import Keeping
from anlle.tasks.pipeline.loop import run_direct
from anlle.tasks.sources.opening import open_source
from anlle.tasks.sources.scanner import Scanner
from benchmarks.s3_server import OWNER, download, upload
from support import data
from support.album import Album
from support.images import noise, numbered, write_archive, write_folder
from support.workspace import computed

pytestmark = [pytest.mark.xdist_group("bucket runs"), pytest.mark.slow]


def run(source, store, progress=lambda *_: None, **settings):
    overrides = {key.replace("__", "."): value for key, value in settings.items()}
    config = load_config(str(source), {"name": "album", "embedding.dims": 4} | overrides)
    return run_direct(config, location(store), progress)


def scan(source, tmp_path, **settings):
    config = load_config(source, {f"source.{key}": value for key, value in settings.items()})
    with (store := Store(tmp_path / "scans")).writing():
        decider = Decided(Keeping(store, config.name, config.source))
        return Scanner(config, store, Budget(), decider=decider).read(lambda *_: None)[0]


def fetched(requests):
    return [line for line in requests if re.match(r"GET [^?]*(/c/|\.png|\.npz)", line)]


def test_two_workers_that_share_no_folder_give_the_local_result(
    s3, start_cluster, tmp_path, caplog
):
    (album := Album(tmp_path / "album")).add(range(1010))
    cluster, bucket = start_cluster(2), s3.new_bucket()
    source, store = f"{s3.new_bucket()}/album", f"{bucket}/store"
    remote = {"compute__scheduler": cluster.address, "output__dir": f"{bucket}/out"}
    upload(album.path, source)
    run(album.path, tmp_path / "local")
    first = run(source, store, **remote)
    ours, local = open_run(store), open_run(tmp_path / "local")
    assert_allclose(ours.embedding(), local.embedding(), atol=1e-8)
    assert_allclose(ours.map(), local.map(), atol=1e-8)
    assert cluster.tasks_done().keys() >= {"ingest", "distances", "weights", "convex"}
    assert re.search(r"Dask dashboard: http://127.0.0.1:\d+/status", caplog.text)
    status = json.loads(location(f"{bucket}/out/status.json").read_bytes())
    assert (status["state"], status["run"]) == ("finished", first.run)
    assert b"<html" in location(f"{bucket}/out/report.html").read_bytes()

    COPIES.clear()  # As in a new process.
    s3.take_log()
    assert run(source, store, **remote).run == first.run
    assert fetched(s3.take_log()[0]) == []

    s3.set_faults(fault="403 AccessDenied", match="continuation-token")
    with pytest.raises(InputError, match="may not list"):
        run(source, store, **remote)
    s3.set_faults()
    assert open_run(store).record.run == first.run

    (more := Album(tmp_path / "more")).add(range(1010, 1030))
    gone, replaced = ours.ids[0], ours.ids[1]
    (more.path / replaced).parent.mkdir(exist_ok=True)
    next(more.path.rglob("*.png")).rename(more.path / replaced)
    upload(more.path, source)
    remove(location(source) / gone)
    shutil.copytree(more.path, album.path, dirs_exist_ok=True)
    (album.path / gone).unlink()
    s3.take_log()
    updated = run(source, store, **remote)
    assert sum(line.endswith(".png") for line in fetched(s3.take_log()[0])) == 20
    assert [updated.changes[each] for each in ("added", "changed", "removed")] == [19, 1, 1]
    run(album.path, tmp_path / "fresh")
    ours, fresh = open_run(store), open_run(tmp_path / "fresh")
    assert (ours.weights() != fresh.weights()).nnz == 0
    assert_allclose(*(r.stage("project")["coordinates_4"][:] for r in (ours, fresh)), atol=1e-5)


def test_a_copied_store_opens_whole_and_every_command_works_on_it(s3, workspace, album, tmp_path):
    store = f"{(bucket := s3.new_bucket())}/store"
    upload(album.path, source := f"{s3.new_bucket()}/my album")
    first = run(source, workspace.store)
    upload(workspace.store, store)
    assert not computed(run(source, store))
    second = run(source, store, embedding__dims=3)
    sample = str(open_run(store).ids[0])

    def anlle(*arguments):
        return workspace.anlle(*arguments, "--store", store, "--json").json

    assert len(anlle("runs")) == 2
    assert anlle("inspect")["run"] == second.run
    assert (
        anlle("plan", source, "--set=name=album", "--set=embedding.dims=3")["stages"][0]["status"]
        == "cached"
    )
    assert anlle("similar", f"{source}/{sample}")["id"] == sample
    for command in (
        ("explain", sample),
        ("diff", first.run, second.run),
        ("report", "-o", "site/"),
    ):
        assert anlle(*command)
    anlle("findings", "-o", "found.csv")
    assert pd.read_csv(tmp_path / "found.csv")["path"][0] == f"{source}/{sample}"
    assert anlle("export", "-o", "all.zarr", "--features")["n_samples"] == 300
    assert anlle("embed", f"{source}/{sample}", "-o", "new.csv")["n_samples"] == 1
    assert "output.dir" in workspace.anlle("export", "-o", f"{bucket}/x.csv").err
    assert anlle("gc", "--keep", "1")["runs"] == [first.run]
    assert anlle("verify")["damage"] == []

    stage = open_run(store).stage("map")
    objects = S3Store.from_url(
        str(stage.path),
        endpoint=s3.environment["AWS_ENDPOINT_URL"],
        client_options={"allow_http": True},
    )
    opened = xarray.open_zarr(ObjectStore(objects, read_only=True))
    assert_allclose(opened["coordinates"], stage["coordinates"][:])

    back = download(store, tmp_path / "back")
    assert workspace.anlle("verify", "--store", back).status == 0
    assert_allclose(open_run(back).embedding(), open_run(store).embedding())
    secret = s3.environment["AWS_SECRET_ACCESS_KEY"].encode()
    assert not any(secret in f.read_bytes() for f in back.rglob("*") if f.is_file())


def test_a_run_that_has_lost_its_lease_publishes_nothing(s3, workspace, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1.0)
    monkeypatch.setattr(lease, "_RENEWALS", 1e-3)
    store, out = f"{s3.new_bucket()}/store", workspace.folder / "out"

    def stall(label, done, total):
        if label == "split":
            with Store(location(store)).writing():
                pass

    with pytest.raises(lease.LostLeaseError):
        run(workspace.save(*data.digits(60)), store, stall, output__dir=str(out))
    assert Store(location(store)).runs.latest() is None
    assert [each.path.parent.name for each in Store(location(store)).stages()] == [
        "catalog",
        "ingest",
        "metadata",
    ]
    assert [file.name for file in out.iterdir()] == ["status.json"]


def test_an_idle_run_fetches_no_chunk_with_a_metric_and_a_kept_fit_either(s3, workspace):
    samples, labels = data.digits(60)
    source = workspace.save(np.vstack([samples, samples[:1] + 1e-6]), np.r_[labels, labels[0]])
    store = f"{s3.new_bucket()}/store"
    settings = {"features__metric": "cosine", "update__policy": "place"}
    first = run(source, store, **settings)
    COPIES.clear()
    s3.take_log()
    idle = run(source, store, **settings)
    assert fetched(s3.take_log()[0]) == []
    assert (idle.warnings, idle.findings, idle.n_samples) == (first.warnings, first.findings, 61)
    assert any("fitted without" in each for each in idle.warnings)


def test_a_refused_first_run_leaves_nothing(s3, workspace):
    store = location(f"{s3.new_bucket()}/store")
    with pytest.raises(InputError, match="dimension"):
        run(workspace.save(*data.digits(20)), store, embedding__dims=50)
    assert all(name.startswith(".lease/") for name in store.entries())


def test_odd_keys_are_read_and_hidden_ones_are_not(s3, tmp_path):
    (album := Album(tmp_path / "album")).add(range(8))
    source = location(f"{s3.new_bucket()}/photos")
    shown = ["a b/1+1.png", "a b/100%.png", "猫/#?.png", "猫/x.PNG"]
    hidden = [".trash/1.png", "store/stages/1.png", "__MACOSX/a/1.png"]
    for name, file in zip(shown + hidden, album.path.rglob("*.png"), strict=False):
        (source / name).write_bytes(file.read_bytes())
    for name in ("store/zarr.json", "empty/"):
        (source / name).write_bytes(b"")
    (source.parent / "photos-old/1.png").write_bytes(b"")
    assert sorted(scan(f"{source}/", tmp_path)["ids"][:]) == sorted(shown)


def test_a_folders_marker_needs_no_slash(s3, tmp_path, act_as):
    act_as(OWNER)
    names = (album := Album(tmp_path / "album")).add(range(8))
    upload(album.path, source := f"{s3.new_bucket()}/photos")
    (location(source) / "odd.png/1.png").write_bytes((album.path / names[0]).read_bytes())
    s3.set_faults(markers=["photos", "photos/odd.png"])
    found = scan(source, tmp_path)
    assert sorted(found["ids"][:]) == sorted([*names, "odd.png/1.png"])
    assert found.attrs["skipped"] == []


def test_an_archived_image_is_skipped_until_it_is_restored(s3, tmp_path):
    names = (album := Album(tmp_path / "album")).add(range(70))
    upload(album.path, source := f"{s3.new_bucket()}/photos")
    s3.set_faults(fault="403 InvalidObjectState", match=names[3])
    found = scan(source, tmp_path)
    assert found.attrs["skipped"] == [
        {"id": names[3], "reason": "it is archived, and must be restored"}
    ]
    s3.set_faults()
    assert sorted(scan(source, tmp_path)["ids"][:]) == sorted(names)


def test_a_fault_while_reading_is_an_error_and_no_smaller_collection(
    s3, tmp_path, monkeypatch, act_as
):
    act_as(OWNER)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    (small := Album(tmp_path / "small")).add(range(20))
    upload(small.path, source := s3.new_bucket())
    for request, fault in ((r"/3\.png", "500 InternalError"), ("list-type=2&prefix=&enc", "cut")):
        s3.set_faults(fault=fault, match=request)
        with pytest.raises(BucketError):
            scan(source, tmp_path)


def test_other_formats_and_tables_of_labels_are_read_from_a_copy(s3, tmp_path):
    bucket, (samples, labels) = location(f"{s3.new_bucket()}/data"), data.digits(30)
    np.save(tmp_path / "x.npy", samples)
    (bucket / "x.npy").write_bytes((tmp_path / "x.npy").read_bytes())
    write_text(bucket / "y.csv", "label\n" + "\n".join(map(str, labels)))
    write_text(bucket / "fix.csv", "id,label\n0,7\n")
    found = scan(
        f"{bucket}/x.npy", tmp_path, labels=f"{bucket}/y.csv", corrections=f"{bucket}/fix.csv"
    )
    assert found["labels"][:].tolist() == ["7", *map(str, labels[1:])]
    assert (found.hashes == scan(str(tmp_path / "x.npy"), tmp_path).hashes).all()

    write_text(bucket / "bad.npy", "no array")
    with pytest.raises(InputError, match=f"{bucket}/bad.npy"):
        scan(f"{bucket}/bad.npy", tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        scan(f"{bucket}/x", tmp_path)


@pytest.mark.parametrize("folder", ["", "/mnist"])
def test_idx_images_keep_the_labels_beside_them(s3, tmp_path, folder, act_as):
    act_as({} if folder else OWNER)
    home = location(s3.new_bucket() + folder)
    images = home / "train-images-idx3-ubyte"
    images.write_bytes(struct.pack(">4I", 0x803, 12, 8, 8) + noise(0, (12, 8, 8)).tobytes())
    assert set(scan(str(images), tmp_path)["labels"][:]) == {""}
    for labels in ([0, 1, 2] * 4, [3, 4] * 6):
        content = gzip.compress(struct.pack(">2I", 0x801, 12) + bytes(labels))
        (home / "train-labels-idx1-ubyte.gz").write_bytes(content)
        assert scan(str(images), tmp_path)["labels"][:].tolist() == list(map(str, labels))


def test_a_stray_picture_does_not_hide_the_shards(s3, tmp_path):
    folder = write_folder(tmp_path / "set", numbered(1))
    write_archive(folder / "train.tar", numbered(12))
    upload(folder, source := f"{s3.new_bucket()}/set")
    found = scan(source, tmp_path)
    assert found.attrs["read_as"] == scan(str(folder), tmp_path).attrs["read_as"]
    assert "1 image file beside the shards left out" in str(found.attrs["read_as"])
    files = dict(open_source(load_config(source, {})).read_files(["train.tar/3.png"]))
    assert files == {"train.tar/3.png": numbered(12)["3.png"]}


def test_new_rows_in_a_bucket_are_matched_to_the_runs_columns_by_name(s3, workspace, tmp_path):
    table = pd.DataFrame(data.digits(60)[0].reshape(60, -1)).add_prefix("pixel ")
    table.to_csv(tmp_path / "all.csv", index=False)
    run(tmp_path / "all.csv", workspace.store)
    write_text(
        new := location(s3.new_bucket()) / "rows/new.csv", table.iloc[:5, ::-1].to_csv(index=False)
    )
    workspace.anlle("embed", str(new), "-o", "new.npz")
    placed = np.load(tmp_path / "new.npz")["embedding"]
    assert_allclose(placed, open_run(workspace.store).embedding()[:5], atol=1e-6)
