"""Programs written against a release keep working, and what it stored still opens."""

import json
import tarfile

import numpy as np
import pytest
from compatibility import release

from anlle import open_run
from anlle.store.store import FORMAT
from anlle.tasks.graph import STAGES


def test_no_public_name_flag_key_or_field_has_gone(workspace):
    release.fill(workspace)
    pinned = set((release.HERE / "surface.txt").read_text().splitlines())
    offered = release.surface(workspace)
    assert sorted(pinned - offered) == []
    assert sorted(offered - pinned) == [], "pin these: python tests/compatibility/release.py"


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_released_store_opens_whole_and_can_be_built_on(workspace, version):
    with tarfile.open(release.HERE / f"format-{version}.tar.xz") as archive:
        archive.extractall(workspace.store, filter="data")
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
        for stage in STAGES.keys() & {stage.name for stage in opened.record.stages}:
            assert all(len(array[:]) == len(array) for array in opened.stage(stage).values())
    assert workspace.anlle("report", "grown", "-o", "report.html").status == 0

    source = workspace.save(release.IMAGES[1:], release.LABELS[1:])
    record = workspace.run(source, name="grown", embedding__dims=[3])
    assert (record.changes["removed"], "movement" in record.metrics) == (1, True)
