"""Damage outside the stages of the current run: nothing more is lost, and it can be cleared."""

import json

import pytest

from support.workspace import flip_a_bit


@pytest.mark.slow
@pytest.mark.parametrize("content", ["null", "[]", "{}", ""])
def test_retention_leaves_a_damaged_record_and_its_stages_to_gc(workspace, album, content):
    other = workspace.open(workspace.run("swiss-roll"))
    (record := other.store.runs.file(other.record.run)).write_text(content)

    workspace.run(album.path, retention__keep=1, output__dir=str(workspace.folder / "map"))

    assert record.exists()
    assert not other.stage("eigen").damage()
    status = json.loads((workspace.folder / "map/status.json").read_text())
    assert any(str(record) in warning for warning in status["warnings"])
    assert workspace.anlle("verify").status == 1
    assert workspace.anlle("gc", "--json").json["runs"] == [other.record.run]
    assert workspace.anlle("verify").status == 0


@pytest.mark.slow
def test_a_damaged_record_is_not_passed_over_in_silence(workspace):
    record = workspace.run("swiss-roll")
    flip_a_bit(workspace.store / "runs" / f"{record.run}.json")
    assert f"{record.run}.json is damaged" in workspace.anlle("runs").err


@pytest.mark.slow
def test_another_names_damaged_stage_stops_no_retention_and_costs_no_sample(workspace, album):
    other = workspace.open(workspace.run("swiss-roll"))
    (other.stage("ingest").path / "manifest.json").unlink()
    for numbers in ([], [300]):
        album.add(numbers)
        workspace.run(album.path, retention__keep=1)
    assert len(workspace.anlle("runs", "--json").json) == 2
    assert workspace.anlle("gc").status == 0
    assert other.store.segment_set("float64-3").holds(other.stage("project").hashes).all()


@pytest.mark.slow
def test_gc_clears_a_damaged_map_that_the_latest_was_aligned_to(workspace, album):
    first = workspace.open(workspace.run(album.path))
    album.add([300])
    expected = workspace.embed(album.path)
    (first.stage("align").path / "manifest.json").unlink()
    workspace.anlle("gc", "--keep", 1)
    assert workspace.anlle("verify").status == 0
    assert (workspace.embed(album.path) == expected).all()


@pytest.mark.slow
def test_verify_names_a_pointer_to_no_record(workspace):
    record = workspace.run("swiss-roll")
    (workspace.store / "runs" / f"{record.run}.json").unlink()
    assert "latest names a run that has no record" in workspace.anlle("verify").out
    workspace.run("swiss-roll")
    assert workspace.anlle("verify").status == 0


@pytest.mark.slow
@pytest.mark.parametrize("damage", [lambda file: file.unlink(), lambda file: file.write_text("")])
def test_a_lost_format_marker_gets_a_remedy_that_works(workspace, damage):
    workspace.run("swiss-roll")
    damage(marker := workspace.store / "zarr.json")
    ended = workspace.anlle("verify")
    assert ended.status == 1
    marker.write_text(ended.err.partition("put this in it: ")[2])
    assert workspace.anlle("verify").status == 0


def test_a_run_of_a_rule_that_is_gone_does_not_stop_gc(workspace):
    run = workspace.open(workspace.run("swiss-roll"))
    run.record.config["neighbors"]["rule"] = "mine"
    run.store.runs.write(run.record)
    assert workspace.anlle("gc").status == 0
    assert "Unknown neighbour rule" in workspace.anlle("embed", "a.npy", "-o", "a.csv").err
