"""The two branches of the stage graph, what a key depends on, and how a stage is added."""

import json

import numpy as np
import pytest

from anlle.lle_ops.errors import ConvergenceError, InputError
from anlle.tasks.graph import STAGES
from anlle.tasks.stages.context import Result
from anlle.tasks.stages.convex import ConvexView
from anlle.tasks.stages.fields import Values
from anlle.tasks.stages.stage import Stage
from anlle.tasks.stages.view import View
from support.album import IMAGES, LABELS, Album
from support.workspace import GEOMETRY, computed, statuses

SHARED = {"ingest", "catalog", "metadata", "split", "features", "distances"}
BRANCHES = {
    "findings": {"copies", "convex", "arrivals", "photometry", "suggest", "findings"},
    "map": {"copies", "convex", "sheet", "map", "map_accuracy"},
    "embedding": {*GEOMETRY, "project", "align", "quality", "evaluate"},
}


@pytest.fixture
def source(workspace):
    return workspace.save(IMAGES[:200], LABELS[:200])


@pytest.fixture
def broken_solver(monkeypatch):
    def fail(*arguments, **options):
        raise ConvergenceError("No eigensolver converged.")

    monkeypatch.setattr("anlle.lle_ops.spectrum.find_spectrum", fail)
    return monkeypatch


@pytest.mark.parametrize("target", BRANCHES)
def test_a_target_computes_its_own_branch_and_a_whole_run_only_the_rest(workspace, source, target):
    part = workspace.run(source, stages__targets=target)
    assert set(statuses(part)) == SHARED | BRANCHES[target]
    assert [each for each in BRANCHES if workspace.open().has(each)] == [target]
    whole = workspace.run(source)
    assert computed(whole) == set(STAGES) - set(statuses(part))
    assert whole.metrics == workspace.elsewhere().run(source).metrics


def test_the_map_of_a_sheet_brings_the_embedding_but_its_findings_do_not(workspace):
    assert "eigen" not in statuses(workspace.run("swiss-roll", stages__targets=["findings"]))
    record = workspace.run("swiss-roll", stages__targets=["map"])
    assert record.metrics["map"]["method"] == "embedding"
    assert {"eigen", "evaluate"} & set(statuses(record)) == {"eigen"}


def test_asking_for_a_branch_that_a_run_lacks_gives_the_command_that_adds_it(workspace, source):
    workspace.run(source, stages__targets=["findings"])
    with pytest.raises(InputError, match=r"anlle run .* --set stages\.targets=embedding,map"):
        workspace.open().embedding()
    asked = workspace.anlle("inspect", "--stage", "eigen")
    assert (asked.status, "stages.targets" in asked.err) == (2, True)


def test_a_failed_eigensolver_costs_neither_the_map_nor_the_findings(
    workspace, source, broken_solver
):
    done = workspace.anlle("run", source, "--direct", "--set", "output.dir=out")
    assert done.status == 1
    assert "No eigensolver converged" in done.err
    assert "still has the map and the findings" in done.err
    run = workspace.open()
    assert (len(run.findings()), run.map().shape, run.has("embedding")) == (200, (200, 2), False)
    status = json.loads((workspace.folder / "out/status.json").read_text())
    assert (status["state"], status["run"]) == ("failed", run.record.run)
    assert (workspace.folder / "out/findings.csv").exists()
    broken_solver.undo()
    assert computed(workspace.run(source)) == {"eigen", "project", "align", "quality", "evaluate"}


def test_a_run_that_reaches_no_target_has_failed(workspace, source, broken_solver):
    with pytest.raises(ConvergenceError):
        workspace.run(source, stages__targets=["embedding"])
    assert workspace.open().record.state == "failed"


def test_the_embedding_holds_still_across_a_run_without_it(workspace, album):
    whole = workspace.run(album.path, retention__keep=1)
    album.add(range(300, 310))
    part = workspace.run(album.path, retention__keep=1, stages__targets=["map"])
    album.add(range(310, 320))
    last = workspace.run(album.path, retention__keep=1)
    continued = {stage.name: stage.aligned_to for stage in last.stages}
    assert continued["align"] == whole.stage_keys["align", None]
    assert continued["map"] == part.stage_keys["map", None]


@pytest.mark.parametrize(
    "split",
    [
        {"split__kind": "none"},
        {"split__kind": "fraction"},
        {"split__kind": "source"},
        {"split__kind": "folds", "split__folds": 2, "split__seed": 0},
        {"split__kind": "per_class", "split__train": 5, "split__seed": 0},
    ],
    ids=lambda split: split["split__kind"],
)
def test_a_new_label_or_name_that_changes_no_role_leaves_the_geometry_cached(workspace, split):
    album = Album(workspace.folder / "photos")
    for i in range(150):
        album.put(f"{'train' if i < 120 else 'test'}/{LABELS[i]}/{i}.png", IMAGES[i])
    workspace.run(album.path, **split)
    album.move(f"train/{LABELS[0]}/0.png", f"train/{LABELS[0]}/zero.png")
    for folder in list(album.path.glob("*/3")):
        folder.rename(folder.with_name("three"))
    record = workspace.run(album.path, **split)
    assert computed(record) - {"split"} == {
        "catalog",
        "suggest",
        "findings",
        "map_accuracy",
        "evaluate",
    }
    assert record.metrics == workspace.elsewhere().run(album.path, **split).metrics


def test_a_sample_that_changes_its_role_is_fitted_anew(workspace):
    album = Album(workspace.folder / "photos")
    for i in range(150):
        album.put(f"{'train' if i < 120 else 'test'}/{LABELS[i]}/{i}.png", IMAGES[i])
    workspace.run(album.path, split__kind="source")
    album.move(f"train/{LABELS[0]}/0.png", f"test/{LABELS[0]}/0.png")
    assert computed(workspace.run(album.path, split__kind="source")) > set(GEOMETRY)


def test_a_stage_takes_its_declaration_and_a_line_in_the_graph(workspace, source, monkeypatch):
    class DensityView(View):
        density = Values("sample")

        def tell(self, run):
            run.record.metrics["densest"] = float(self.density[:].max())

        def statistics(self, run):
            return {"rows": len(self.density)}

    def compute(context):
        distances = context.input(ConvexView).distances[:]
        return Result({DensityView.density: 1 / distances.mean(axis=1)})

    DensityView.stage = "density"  # A stage is named after its module.
    stage = Stage(DensityView, compute, 1, [ConvexView], target="findings")
    monkeypatch.setitem(STAGES, stage.name, stage)

    record = workspace.run(source)
    stored = workspace.open().stage("density")["density"][:]
    assert record.metrics["densest"] == np.max(stored) > 0
    assert workspace.anlle("inspect", "--stage", "density", "--json").json["statistics"] == {
        "rows": 200
    }
    planned = workspace.anlle("plan", source, "--json").json["stages"]
    assert {each["name"]: each["status"] for each in planned}["density"] == "cached"
    assert workspace.anlle("gc", "--json").json["stages"] == 0
