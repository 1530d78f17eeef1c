"""A check is one class and its registration. The page's part is in test_page_targets.py."""

import re

import numpy as np
import pytest

from anlle.flows.artifacts import as_text, finding_rows
from anlle.tasks.checks.collection import Collection
from anlle.tasks.checks.registry import CHECKS, check_settings
from anlle.tasks.output.summary import summary_text
from support.data import digits
from support.toy_check import Heavy
from support.workspace import computed

VALUES, LABELS = digits(60)
HEAVIEST = [str(each) for each in np.argsort(-VALUES.sum(axis=1), kind="stable")[:3]]


def test_a_registered_check_is_in_the_table_the_commands_and_the_artifact(workspace, monkeypatch):
    source = workspace.save(VALUES, LABELS)
    earlier = workspace.run(source, embedding__dims=[2])
    monkeypatch.setitem(CHECKS, "heavy", Heavy())

    record = workspace.run(source, embedding__dims=[2])

    run = workspace.open(record)
    assert computed(record) == {"findings"}
    assert run.findings().columns[-1] == "ink"
    np.testing.assert_allclose(run.findings().ink, VALUES.sum(axis=1))
    assert re.search("^Heavy inputs +3 samples$", summary_text(record), re.MULTILINE)
    listed = workspace.anlle("findings", "--kind", "heavy", "--json").json["worst"]["heavy"]
    assert [row["id"] for (row,) in listed] == HEAVIEST
    assert "Heavy inputs: It has" in workspace.anlle("explain", HEAVIEST[0]).out
    in_artifact = [row["id"] for row in finding_rows(run) if row["kind"] == "heavy"]
    assert in_artifact == list(map(as_text, HEAVIEST))

    assert workspace.open(earlier).findings().ink.isna().all()
    told = workspace.anlle("findings", earlier.run, "--json").json
    assert (told["counts"]["heavy"], told["worst"]["heavy"]) == (0, [])
    assert "older than this check" in told["unjudged"]["heavy"]
    assert workspace.anlle("explain", HEAVIEST[0], "--run", earlier.run).status == 0


def test_a_new_version_of_a_check_enters_the_key(monkeypatch):
    before = check_settings()
    monkeypatch.setattr(type(CHECKS["leaks"]), "version", 99)
    assert check_settings() != before


def test_an_unknown_kind_is_refused_with_a_hint(workspace):
    refused = workspace.anlle("findings", "--kind", "leeks")
    assert (refused.status, "'leaks'" in refused.err) == (2, True)


@pytest.mark.parametrize("kind", CHECKS)
def test_a_check_computes_what_it_declares_from_arrays_alone(kind):
    from anlle.lle_ops.blocks.runner import ThreadRunner
    from anlle.lle_ops.neighbors.convex import CANDIDATES, convex_graph
    from anlle.lle_ops.search.candidates import find

    candidates, n = find(VALUES, CANDIDATES, ThreadRunner()), len(VALUES) + 1
    rows = np.arange(n) % len(VALUES)
    collection = Collection(
        points=VALUES,
        candidates=candidates,
        graph=convex_graph(VALUES, candidates, ThreadRunner()),
        first_copy=np.arange(len(VALUES)),
        rows=rows,
        labels=LABELS[rows],
        parts=np.arange(n) // 50,
        suggested=LABELS[rows],
        confidence=np.ones(n),
        is_confirmed=np.zeros(n, bool),
        photometry=np.ones((n, 4)),
    )
    check = CHECKS[kind]

    found = check.compute(collection)

    assert check.why_unjudged(collection) is None
    assert sorted(found) == sorted(check.computed())
    assert {np.shape(values) for values in found.values()} <= {(n,), ()}
