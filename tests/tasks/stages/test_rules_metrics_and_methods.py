import numpy as np
import pytest

from anlle import ANLLE
from anlle.lle_ops.errors import InputError
from support.album import IMAGES, LABELS
from support.workspace import cached

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
KEYS = {
    "neighbors": "neighbors__rule",
    "radius": "neighbors__radius",
    "supervision": "neighbors__supervision",
    "metric": "features__metric",
    "method": "embedding__method",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"neighbors": "nle", "metric": "cosine"},
        {"neighbors": "sample-dependent", "method": "npe"},
        {"neighbors": "epsilon", "radius": 550.0, "method": "laplacian"},
        {"supervision": "auto", "metric": "imed"},
        {"supervision": 0.3, "neighbors": "paper"},
        {"method": "ltsa", "metric": "gradients"},
        {"method": "hessian"},
        {"method": "modified", "neighbors": "knn"},
    ],
    ids=str,
)
def test_the_pipeline_fits_and_places_as_the_estimator_does(workspace, settings):
    source, flat = workspace.save(IMAGES[:200], LABELS[:200]), IMAGES.reshape(-1, 64)
    overrides = {KEYS[name]: value for name, value in settings.items()}
    record = workspace.run(source, split__kind="fraction", embedding__dims=[3], **overrides)
    run = workspace.open(record)
    training = np.flatnonzero(run.roles != "held_out")
    for d in (2, 3) if settings.get("method") != "hessian" else (3,):
        model = ANLLE(d, **settings).fit(flat[training], LABELS[training])
        expected = model.transform(flat[:220])
        ours = np.vstack([run.embedding(d), run.embed(IMAGES[200:220], d).embedding])
        np.testing.assert_allclose(ours, expected, atol=1e-5 * np.abs(expected).max())
    assert run.matrix(2).shape == (len(run.graph_ids),) * 2
    assert workspace.anlle("explain", "7", "--json").json["neighbors"]
    for stage in ("features", "matrix", "eigen"):
        assert workspace.anlle("inspect", "--stage", stage, "--json").json["statistics"]
    assert 0.5 < record.metrics["quality"]["3"]["trustworthiness"] <= 1


@pytest.mark.slow
def test_another_method_or_supervision_reuses_the_distances(workspace):
    source = workspace.save(IMAGES[:200], LABELS[:200])
    workspace.run(source)
    assert cached(workspace.run(source, embedding__method="ltsa")) >= {"neighbors", "weights"}
    supervised = workspace.run(source, neighbors__supervision=0.3)
    assert "distances" in cached(supervised)
    assert supervised.metrics["accuracy"] == {}
    assert "supervision has seen every label" in " ".join(supervised.warnings)


@pytest.mark.slow
def test_supervision_never_sees_a_test_label(workspace):
    settings = {"split__kind": "fraction", "neighbors__supervision": "auto"}
    run = workspace.open(workspace.run(workspace.save(IMAGES[:200], LABELS[:200]), **settings))
    held_out = run.ids[run.roles == "held_out"][0]
    assert workspace.anlle("explain", held_out, "--json").json["supervision"] == 0
    lies = np.where(run.roles == "held_out", 77, LABELS[:200])
    other = workspace.elsewhere().embed(workspace.save(IMAGES[:200], lies), **settings)
    np.testing.assert_array_equal(other, run.embedding())


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"features__metric": "imed"}, "needs images"),
        ({"features__metric": "imed", "features__model": "any/model"}, "compares pixels"),
        ({"neighbors__supervision": 1}, "needs labels"),
        ({"neighbors__supervision": "high"}, "neighbors.supervision: give a strength"),
        ({"embedding__method": "ltsa", "neighbors__rule": "paper"}, "large share"),
    ],
)
def test_settings_without_meaning_leave_no_store(workspace, settings, reason):
    with pytest.raises(InputError, match=reason):
        workspace.run(IMAGES[:50].reshape(50, -1), **settings)
    assert not workspace.store.exists()
