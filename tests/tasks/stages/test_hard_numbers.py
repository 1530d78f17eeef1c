"""The estimator's tests pin what is right for hard inputs; here the pipeline must agree with it."""

import warnings

import numpy as np
import pytest

from anlle import ANLLE
from support import data

ROLL = data.swiss_roll(500)[0]
WITH_NAN, WITH_INFINITY = ROLL.copy(), ROLL.copy()
WITH_NAN[17, 1], WITH_INFINITY[499, 0] = np.nan, -np.inf


@pytest.mark.slow
@pytest.mark.parametrize(
    ("points", "rule", "warning"),
    [
        pytest.param(data.with_copies(ROLL, 13), "knn", None, id="copies"),
        pytest.param(data.with_near_duplicates(ROLL), "adaptive", "fitted without", id="burst"),
        pytest.param(data.far_apart(ROLL, ROLL[:300]), "adaptive", "2 components", id="groups"),
        pytest.param(data.with_outlier(ROLL), "adaptive", "samples (500)", id="outlier"),
        pytest.param(data.near_ten_thousand(300, 20), "knn", None, id="float32"),
        pytest.param(ROLL * 1e-8, "adaptive", None, id="tiny"),
        pytest.param(ROLL * 1e8, "paper", None, id="huge"),
        pytest.param(data.full_range_bytes(200, 30), "adaptive", None, id="uint8"),
        pytest.param(data.full_range_bytes(200, 30).astype(">i2"), "knn", None, id="big-endian"),
        pytest.param(data.grid(15, n_features=12), "adaptive", None, id="grid"),
    ],
)
def test_the_pipeline_embeds_a_hard_input_as_the_estimator_does(workspace, points, rule, warning):
    settings = {"neighbors__rule": rule, "embedding__dims": [2]}
    record = workspace.run(points, compute__block_rows=130, compute__workers=3, **settings)
    with warnings.catch_warnings(action="ignore"):
        expected = ANLLE(neighbors=rule).fit_transform(points)
    np.testing.assert_allclose(workspace.open().embedding(), expected, atol=1e-5 * expected.std())
    assert warning is None or warning in " ".join(record.warnings)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("points", "settings", "message"),
    [
        (np.ones((20, 3)), [], "All 20 samples are identical"),
        (ROLL[:0], [], "at least 3"),
        (ROLL[:1], [], "at least 3"),
        (ROLL[:2], [], "at least 3"),
        (WITH_NAN, [], "Row 17 of"),
        (WITH_INFINITY, [], "Row 499 of"),
        (ROLL[:, 0], [], "shape (500,)"),
        (ROLL.astype(complex), [], "not real numbers"),
        (ROLL, ["neighbors.rule=knn", "neighbors.k=500"], "between 1 and 499"),
        (ROLL, ["embedding.dims=[500]"], "between 1 and 499"),
        (ROLL, ["split.kind=folds"], "needs labels"),
        (data.gaussian(60_000, 3), ["neighbors.rule=paper"], "use the 'adaptive' rule"),
    ],
)
@pytest.mark.parametrize("used_store", [False, True])
def test_wrong_input_gets_one_message_and_leaves_the_store_as_it_was(
    workspace, points, settings, message, used_store
):
    if used_store:
        workspace.run(ROLL[:30])
    before = workspace.snapshot()
    sets = [word for setting in settings for word in ("--set", setting)]
    result = workspace.anlle("run", workspace.save(points), "--direct", *sets)
    assert (result.status, result.out, len(result.err.splitlines())) == (2, "", 1)
    assert message in result.err
    assert workspace.snapshot() == before
    assert workspace.store.exists() == used_store


def test_five_samples_get_the_dimensions_that_five_allow(workspace):
    record = workspace.run(data.gaussian(5, 100))
    assert workspace.open().embedding().shape == (5, 4)
    assert "allow only 4 dimensions" in record.warnings[0]
