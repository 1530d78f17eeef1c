import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from anlle.tasks.graph import STAGES
from anlle.tasks.pipeline import journal
from support.data import digits
from support.figures import assert_draws_data, dots
from support.workspace import Workspace

VALUES, LABELS = digits(160)
WITHOUT_A_PLOT = ("metadata", "sheet", "map_accuracy")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("inspect"))
    labels = np.where(LABELS == 0, r"_$\nothing$ 猫", LABELS.astype(str))
    for n in (140, 160):  # A first run has no arrivals to draw.
        source = workspace.save(VALUES[:n].reshape(-1, 8, 8), labels[:n])
        workspace.run(source, split__kind="fraction", embedding__dims=[2, 6])
    return workspace


def stage(workspace, name, *arguments):
    return workspace.anlle("inspect", *arguments, "--stage", name, "--json").json


@pytest.mark.slow
@pytest.mark.parametrize("name", STAGES)
def test_every_stage_is_described_and_drawn_and_the_store_stays_as_it_is(finished, figures, name):
    before, found = finished.snapshot(), stage(finished, name)
    assert found["arrays"].keys() == set(finished.open().stage(name))
    assert found["statistics"]
    shown = finished.anlle("inspect", "--stage", name, "--plot", f"{name}.png")
    if name in WITHOUT_A_PLOT:
        assert (shown.status, "has no plot" in shown.err) == (2, True)
    else:
        assert found["key"] in shown.out
        assert Image.open(finished.folder / f"{name}.png").format == "PNG"
        assert_draws_data(*figures)
    assert finished.snapshot() == before


def test_the_statistics_are_those_of_the_stored_matrices(finished):
    run = finished.open()
    weights, ids = run.weights().toarray(), run.graph_ids
    chosen = (weights != 0).sum(axis=0)
    hub = stage(finished, "neighbors")["statistics"]["hubs"][0]
    assert (hub["id"], hub["times_chosen"]) == (ids[chosen.argmax()], chosen.max())
    extreme = stage(finished, "weights")["statistics"]["extreme_weights"][0]
    assert abs(extreme["weight"]) == np.abs(weights).max()
    assert extreme["id"] == ids[np.abs(weights).max(axis=1).argmax()]
    stored = {each["matrix"]: each for each in stage(finished, "matrix")["statistics"]["stored"]}
    assert stored["A"]["entries"] == chosen.sum() + len(ids)
    first, second = np.linalg.eigvalsh(run.matrix().toarray())[1:3]
    spectrum = stage(finished, "eigen")["statistics"]["spectrum"]
    assert spectrum[0]["gap_to_next"] == pytest.approx(second - first)


@pytest.mark.slow
def test_five_unlabelled_rows_under_the_paper_rule_have_statistics_too(workspace):
    workspace.run(VALUES[:5], neighbors__rule="paper")
    found = {name: stage(workspace, name)["statistics"] for name in STAGES}
    assert found["distances"]["candidates"] == 4
    assert found["evaluate"]["scored"] == 0


def test_a_bare_plot_gets_a_default_name_and_shows_the_map(finished, figures):
    assert finished.anlle("inspect", "--plot", "--json").json["plot"] == "anlle-plot.png"
    assert Image.open(finished.folder / "anlle-plot.png").format == "PNG"
    (figure,) = figures
    assert sorted(dots(figure.axes[0]).tolist()) == sorted(finished.open().map().tolist())


@pytest.mark.slow
def test_a_running_and_then_failed_run_shows_its_finished_blocks(workspace):
    source, seen = workspace.save(VALUES, LABELS), []
    good = workspace.run(source)

    def look_and_fail(label, done, total):
        if label == "weights" and done == total > 1:
            run = workspace.anlle("runs", "--json").json[0]["run"]
            seen.extend([run, stage(workspace, "weights", run)])
            raise RuntimeError("out of luck")

    with pytest.raises(RuntimeError):
        workspace.run(source, look_and_fail, weights__reg=0.1, compute__block_rows=40)
    run, running = seen
    assert (running["status"], running["done"], running["total"]) == ("running", 4, 4)
    assert running["settings"] == {"weights.reg": 0.1}
    shown = workspace.anlle("inspect", run).out
    assert "weights: failed, 4 of 4 blocks finished\nNot started: matrix, eigen" in shown
    assert "out of luck" in workspace.anlle("inspect", run, "--stage", "weights").out
    assert stage(workspace, "neighbors", run)["statistics"]["hubs"]
    assert stage(workspace, "eigen", run)["status"] == "not started"
    assert workspace.open().record.run == run  # It has the map and the findings.
    found = workspace.anlle("diff", good.run, run, "--json").json
    assert (found["first_difference"], found["movement"]) == ("weights", None)

    with pytest.raises(RuntimeError):
        workspace.run(
            source,
            look_and_fail,
            weights__reg=0.2,
            compute__block_rows=40,
            stages__targets="embedding",
        )
    assert f"(failed): anlle inspect {seen[2]}" in workspace.anlle("inspect").out


KILLED_RUN = """
import os, signal, sys
from pathlib import Path
from anlle.configs.loading import load_config
from anlle.tasks.pipeline.loop import run_direct

def die(label, done, total):
    if label == "weights" and done == 3:
        os.kill(os.getpid(), signal.SIGKILL)

run_direct(load_config(sys.argv[1], {"compute.block_rows": 10}), Path(sys.argv[2]), die)
"""


@pytest.mark.slow
def test_a_killed_run_shows_the_blocks_that_it_left(workspace):
    command = [sys.executable, "-P", "-c", KILLED_RUN, workspace.save(VALUES), workspace.store]
    assert subprocess.run(command).returncode == -signal.SIGKILL
    left = len(list(workspace.store.glob("blocks/weights/*/*/[0-9]*")))
    assert left >= 3
    assert f"weights: interrupted, {left} of 16 blocks" in workspace.anlle("inspect").out


def test_a_slow_scan_is_on_record_but_leaves_none_if_nothing_changed(workspace, monkeypatch):
    first = workspace.run(VALUES[:30])
    monkeypatch.setattr(journal, "_TRAIL_SECONDS", -1)
    seen = []

    def look(label, done, total):
        seen.append(workspace.anlle("inspect", workspace.open().store.runs.ids()[0]).out)

    workspace.run(VALUES[:30], look)  # Saved again, so read again.
    assert "ingest: running, 100% of the source read" in seen[-1]
    assert workspace.open().store.runs.ids() == [first.run]
