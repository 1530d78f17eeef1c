"""Programs written against a release keep working, and what it stored still opens."""

import json
import lzma
import pickle
import tarfile
from pkgutil import resolve_name

import numpy as np
import pytest
from compatibility import release
from sklearn.base import clone

from anlle import open_run
from anlle.store.store import FORMAT
from support.serving import Terminal
from support.workspace import GEOMETRY


def unpack(version, workspace):
    with tarfile.open(release.HERE / f"format-{version}.tar.xz") as archive:
        archive.extractall(workspace.store, filter="data")


def test_no_documented_name_flag_key_or_field_has_gone(workspace):
    release.fill(workspace)
    pinned = set((release.HERE / "surface.txt").read_text().splitlines())
    assert pinned
    assert sorted(pinned - release.surface(workspace)) == []


@pytest.mark.slow
@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_released_store_opens_whole_and_can_be_built_on(workspace, version):
    unpack(version, workspace)
    assert workspace.anlle("verify").status == 0
    expected = json.loads((workspace.store / "expected.json").read_text())
    assert len(expected) == len(workspace.anlle("runs", "--json").json) > 0
    for run, stored in expected.items():
        found = release.results(opened := open_run(workspace.store, run))
        for name, values in stored.items():
            if name == "placed":
                np.testing.assert_allclose(found[name], values, rtol=1e-5, atol=1e-7)
            else:
                assert found[name] == values
        stages = {stage.name for stage in opened.record.stages}
        assert stages >= {"ingest", *GEOMETRY, "align", "evaluate"}
        for stage in stages:
            assert all(len(array[:]) == len(array) for array in opened.stage(stage).values())
    assert workspace.anlle("report", "grown", "-o", "report.html").status == 0

    source = workspace.save(release.IMAGES[1:], release.LABELS[1:])
    record = workspace.run(source, name="grown", embedding__dims=[3])
    assert (record.changes["removed"], "movement" in record.metrics) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize(("n", "settings"), release.RUNS[1:], ids=lambda each: str(each)[:20])
def test_the_samples_and_the_search_of_a_released_run_stay_cached(workspace, n, settings):
    unpack(1, workspace)
    stored = open_run(workspace.store, settings["name"]).record.stage_keys
    source = workspace.save(release.IMAGES[:n], release.LABELS[:n])
    again = workspace.run(source, embedding__dims=[3], **settings)
    cached = {(each.name, each.fold): each.key for each in again.stages if each.status == "cached"}
    kept = [(name, None) for name in ("ingest", "catalog", "split", "features", "distances")]
    if "update__policy" in settings:  # Its fit is of an earlier version, and so is not kept.
        kept.pop()
    assert [cached.get(each) for each in kept] == [stored[each] for each in kept]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("number", range(len(release.ESTIMATORS)))
def test_a_released_estimator_unpickles_answers_as_it_did_and_fits_again(number):
    pickled = lzma.decompress((release.HERE / "estimators-1.pickle.xz").read_bytes())
    model, expected = pickle.loads(pickled)[number]
    assert release.ESTIMATORS[number].items() <= model.get_params().items()
    for each in (model, clone(model).fit(release.ROWS, release.LABELS)):
        for name, values in release.answers(each).items():
            np.testing.assert_allclose(values, expected[name], rtol=1e-4, atol=1e-5, err_msg=name)


def test_the_released_flows_keep_their_names():
    from anlle.flows.study import study_flow

    assert resolve_name("anlle.flows.flow:anlle_flow").name == "anlle-flow"
    assert study_flow.name == "anlle-study"


@pytest.mark.xdist_group("prefect")
def test_a_deployment_that_a_release_registered_still_runs(prefect_url, workspace):
    from prefect.client.orchestration import get_client
    from prefect.settings import temporary_settings

    registered = json.loads((release.HERE / "deployment-1.json").read_text())
    with temporary_settings({"api.url": prefect_url}), get_client(sync_client=True) as client:
        flow = client.create_flow_from_name("anlle-flow")
        deployment = client.create_deployment(flow, "released", **registered)
        parameters = {"store": str(workspace.store)}
        run = client.create_flow_run_from_deployment(deployment, parameters=parameters)
        terminal = Terminal(workspace.folder, {"PREFECT_API_URL": prefect_url})
        done = terminal.run("prefect", "flow-run", "execute", str(run.id))
        assert client.read_flow_run(run.id).state.is_completed(), done.stdout + done.stderr
        client.delete_deployment(deployment)
    assert workspace.open().embedding().shape == (1000, 2)
