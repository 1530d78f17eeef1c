"""The store's promises in a bucket: whole or absent, never zeros, one writer."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from anlle import InputError
from anlle.store import lease
from anlle.store import s3 as requests
from anlle.store.copies import COPIES
from anlle.store.files import remove, size_of, write_text
from anlle.store.groups import DamagedError, Group
from anlle.store.lease import Lease, LostLeaseError
from anlle.store.locations import location
from anlle.store.store import Store, store_path
from anlle.store.zarr_io import write_group
from benchmarks.s3_server import OWNER, READING, WRITING

pytestmark = pytest.mark.xdist_group("bucket store")
VALUES = {"values": ("row", np.arange(1, 9))}


@pytest.fixture
def store(s3):
    return Store(store_path(f"{s3.new_bucket()}/a store"))


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")


@pytest.mark.parametrize("typed", ["s3://b/x/y", "s3://b/x/y/", "S3://b/x/y", "s3:/b/x/y"])
def test_an_address_as_people_type_it(typed):
    assert str(store_path(typed)) == "s3://b/x/y"


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("s3://", "s3://bucket/folder"),
        ("s3://id:se/cret@b/x", "do not belong"),
        ("gs://b", "gs://"),
    ],
)
def test_an_address_that_is_none(typed, message):
    with pytest.raises(InputError, match=message) as refusal:
        store_path(typed)
    assert "cret" not in str(refusal.value)


def test_the_manifest_is_written_last_and_removed_first(s3, store):
    group = write_group(store.stage("eigen", "key").path, VALUES, {})
    written = [line for line in s3.take_log()[0] if line.startswith("PUT") and "/." not in line]
    assert written[-1].endswith("manifest.json")
    s3.set_faults(fault="403 AccessDenied", match="^POST.*delete", after=1)
    with pytest.raises(requests.RefusedError):
        remove(group.path)
    assert set(group.path.entries()) >= {"zarr.json", "values/c/0"}
    assert store.stages() == []


@pytest.mark.usefixtures("impatient")
def test_half_a_group_is_absent_and_the_next_writer_clears_it(s3, store):
    with store.writing():
        s3.set_faults(fault="500 InternalError", match="^PUT.*manifest")
        with pytest.raises(requests.BucketError, match="InternalError"):
            write_group(half := store.stage("eigen", "key").path, VALUES, {})
    s3.set_faults()
    assert half.entries()
    assert store.stages() == []
    with store.writing():
        assert not half.entries()


def test_removing_a_group_spares_those_whose_names_begin_alike(store):
    short, long = (write_group(store.stage("map", key).path, VALUES, {}) for key in ("k", "k2"))
    remove(short.path)
    assert [each.path for each in store.stages()] == [long.path]


@pytest.mark.parametrize("harm", ["flipped", "lost"])
def test_a_listing_tells_of_damage_and_a_read_gives_no_zeros(s3, store, harm):
    path = write_group(store.stage("eigen", "key").path, VALUES, {}).path
    s3.take_log()
    assert Group(path).damage() == []
    assert len(s3.take_log()[0]) == 1
    content = (chunk := path / "values/c/0").read_bytes()
    chunk.write_bytes(b"\xff" + content[1:]) if harm == "flipped" else remove(chunk)
    assert [each.path for each in Group(path).damage()] == [chunk]
    COPIES.clear()
    with pytest.raises(DamagedError):
        Group(path)["values"][:]


def test_a_refused_read_is_not_taken_for_damage(s3, store):
    path = write_group(store.stage("eigen", "key").path, VALUES, {}).path
    s3.set_faults(fault="400 ExpiredToken", match="^GET [^?]*$")
    with pytest.raises(requests.RefusedError, match="credentials"):
        Group(path).damage(thorough=True)
    with pytest.raises(requests.RefusedError, match="credentials"):
        store.runs.read("20260101-000000-000")


def test_of_many_that_ask_at_once_one_gets_the_lease(store):
    rivals = [Lease(store.path / ".lease", 60) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        taken = list(pool.map(Lease.take, rivals))
    assert sum(taken) == 1
    rivals[taken.index(True)].give_up()
    assert rivals[taken.index(False)].take()


def test_a_lease_is_kept_past_its_term_while_its_holder_lives(store, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1.0)
    with store.writing() as writing:
        until = time.monotonic() + 3.5
        while time.monotonic() < until:
            assert not Lease(location(str(store.path / ".lease")), 60).take()
            time.sleep(0.2)
        writing.confirm()


def test_a_silent_holders_lease_expires_and_it_then_changes_nothing(store, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1.0)
    monkeypatch.setattr(lease, "_RENEWALS", 1e-3)
    with store.writing():
        kept = write_group(store.stage("eigen", "kept").path, VALUES, {}).path
        for _ in range(2):  # So that the number after the sleeper's is free again.
            with Store(location(store.path)).writing():
                pass
        for change in (lambda: write_text(store.runs.pointer, "x"), lambda: remove(kept)):
            with pytest.raises(LostLeaseError, match="publishes nothing"):
                change()
    assert store.runs.marked() is None
    assert Group(kept).damage() == []


def test_a_request_for_the_lease_whose_answer_was_lost_still_gets_it(s3, store):
    s3.set_faults(fault="cut", match="^PUT.*lease/0+1$", most=1)
    assert Lease(store.path / ".lease", 60).take()
    assert s3.take_log()[1]["cut"] == 1


def test_a_conflict_is_tried_again_and_loses_no_lease(s3, store):
    with store.writing() as writing:
        s3.set_faults(fault="409 ConditionalRequestConflict", match="^PUT", most=2)
        writing.confirm()
    assert s3.take_log()[1].total() == 2


def test_a_server_that_ignores_the_condition_on_a_write_is_refused(s3, store):
    s3.set_faults(fault="200 Ignored", match="^PUT")
    with pytest.raises(requests.RefusedError, match="ignores If-None-Match"), store.writing():
        pass
    assert not any("lease/0" in line for line in s3.take_log()[0])


def test_a_container_with_the_same_host_name_waits_for_a_live_lease(store):
    container = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if not shutil.which("unshare") or subprocess.run([*container, "true"]).returncode:
        pytest.skip("needs Linux's unshare")
    program = (
        "from anlle.store.lease import Lease; from anlle.store.locations import location; "
        f"print(Lease(location('{store.path}/.lease'), 60).take())"
    )
    with store.writing() as writing:
        taken = subprocess.check_output([*container, sys.executable, "-P", "-c", program])
        assert taken == b"False\n"
        writing.confirm()


def test_the_usual_policy_for_one_folder_suffices(s3, act_as):
    act_as(s3.user("photos", WRITING))
    folder = location(f"{s3.new_bucket()}/photos")
    with pytest.raises(requests.DeniedError):
        requests.listing(folder.bucket, "photos")
    assert not folder.exists()
    with Store(folder).writing():
        pass
    assert (folder.exists(), folder.is_file(), size_of(folder) > 0) == (True, False, True)
    with pytest.raises(InputError, match="may not list"):
        Store(folder.parent / "photos-old")


def test_a_denied_read_means_a_missing_object_only_if_the_listing_agrees(s3, store):
    s3.set_faults(fault="403 AccessDenied", match="^GET [^?]*$")
    assert store.runs.marked() is None
    write_text(store.runs.pointer, "x")
    with pytest.raises(requests.DeniedError):
        store.runs.marked()


def test_renewed_credentials_are_read_again(s3, store, monkeypatch, tmp_path):
    def save(credentials):
        lines = (f"{name.lower()} = {value}" for name, value in credentials.items())
        (tmp_path / "credentials").write_text("\n".join(["[default]", *lines]))

    for name in OWNER:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    save(OWNER | {"AWS_ACCESS_KEY_ID": "revoked"})
    with pytest.raises(requests.RefusedError, match="credentials were refused"):
        write_text(store.runs.pointer, "lost")
    save(s3.user("a store", WRITING))
    write_text(store.runs.pointer, "written")
    assert store.runs.pointer.read_bytes() == b"written"


def test_a_public_bucket_is_read_without_credentials(s3, store, monkeypatch):
    write_text(file := store.path / "file", "open")
    for name in OWNER:
        monkeypatch.delenv(name)
    with pytest.raises(requests.RefusedError, match="No AWS credentials were found"):
        file.exists()
    arn = f"arn:aws:s3:::{file.bucket}"
    rule = {"Effect": "Allow", "Principal": "*", "Resource": [arn, f"{arn}/*"]}
    rule["Action"] = [*READING, "s3:ListBucket"]
    policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
    s3.owner.put_bucket_policy(Bucket=file.bucket, Policy=policy)
    assert file.exists()
    assert file.read_bytes() == b"open"


def versions(s3, store):
    found = s3.owner.list_object_versions(Bucket=store.path.bucket)
    listed = [*found.get("Versions", ()), *found.get("DeleteMarkers", ())]
    return [each["Key"].removeprefix("a store/") for each in listed]


def littered(store):
    with store.writing():
        remove(write_group(store.path / "segments/uint8-8x8/removed", VALUES, {}).path)
        write_group(store.stage("eigen", "unneeded").path, VALUES, {})
        for text in ("earlier", "later"):
            write_text(store.path / "decisions/mine.csv", text)
    return str(store.path)


def test_gc_purges_earlier_versions_but_not_those_of_decisions(s3, store, workspace):
    assert not workspace.anlle("gc", "--store", littered(store), "--json").json["versions_remain"]
    left = versions(s3, store)
    assert not [key for key in left if "removed" in key or "unneeded" in key]
    assert left.count("decisions/mine.csv") == 2
    assert f".lease/{1:012d}" not in left


@pytest.mark.parametrize("versioned", [True, False])
def test_gc_says_so_if_it_may_not_purge_versions(s3, workspace, act_as, versioned):
    act_as(s3.user("a store", WRITING, denied=["s3:DeleteObjectVersion", "s3:ListBucketVersions"]))
    store = Store(location(f"{s3.new_bucket(versioned=versioned)}/a store"))
    done = workspace.anlle("gc", "--store", littered(store))
    assert (done.status, "remains in the bucket" in done.out) == (0, versioned)
    assert any("unneeded" in key for key in versions(s3, store)) == versioned
    assert store.stages() == []


def refusal(workspace, store, status):
    done = workspace.anlle("run", "digits", "--direct", "--store", store)
    assert (done.status, done.err.count("\n")) == (status, 1), done.err
    assert os.environ["AWS_SECRET_ACCESS_KEY"] not in done.err
    return done.err


def test_each_wrong_setting_gets_one_message(s3, workspace, monkeypatch, act_as):
    assert "no bucket 'nowhere'" in refusal(workspace, "s3://nowhere/store", 2)
    store = f"{s3.new_bucket()}/store"
    s3.take_log()
    for wrong in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        act_as(OWNER | {wrong: "mistaken"})
        assert "credentials were refused" in refusal(workspace, store, 2)
        assert len(s3.take_log()[0]) <= 4  # So no time goes into waiting and trying again.
    act_as(s3.user("store", READING))
    assert "read-only" in refusal(workspace, store, 1)
    assert sum(line.startswith("PUT") for line in s3.take_log()[0]) == 1
    act_as(s3.user("store", WRITING))
    write_text(location(store) / "thesis.txt", "mine")
    assert "not an anlle store" in refusal(workspace, store, 2)

    monkeypatch.setattr(requests, "_FIRST_ANSWER_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        endpoint = f"127.0.0.1:{mute.getsockname()[1]}"
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{endpoint}")
        assert f"at {endpoint} does not answer" in refusal(workspace, store, 1)
    monkeypatch.setitem(sys.modules, "botocore", None)
    assert "`cloud` extra" in refusal(workspace, store, 2)
