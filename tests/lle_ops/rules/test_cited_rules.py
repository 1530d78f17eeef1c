"""`robust`, `enhanced-supervised` and `cam`, each against its formulas written out in loops."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn.datasets import make_swiss_roll

from anlle import ANLLE, InputError
from anlle.lle_ops.scores.surfaces import sample_surface
from support import data
from support.workspace import computed

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RULES = ("robust", "enhanced-supervised", "cam")
DIGITS, LABELS = data.digits(330)
# No two distances tie.
DIGITS = DIGITS + 0.01 * data.gaussian(*DIGITS.shape)


def distances_within(points):
    return cdist(points, points) + np.diag(np.full(len(points), np.inf))


def neighbor_sets(model):
    return [
        set(row.tolist()) for row in np.split(model.weights_.indices, model.weights_.indptr[1:-1])
    ]


def smallest(values, k):
    return [set(row[:k].tolist()) for row in np.argsort(values, axis=1)]


def slow_reliability(points, dimension):
    patches, weights, thickness = np.argsort(distances_within(points))[:, :15], [], []
    lies_flat = np.zeros(len(points))
    for i, members in enumerate(points[patches]):
        w, spread = np.ones(15), np.linalg.svd(members - members.mean(axis=0))[1] ** 2
        for _ in range(10):
            centred = members - (centre := np.average(members, axis=0, weights=w))
            plane = np.linalg.svd(np.sqrt(w)[:, None] * centred)[2][:dimension]
            errors = np.square(centred - centred @ plane.T @ plane).sum(axis=1)
            w = np.minimum(1, errors.mean() / 2 / errors)
        weights.append(w / w.sum())
        thickness.append(np.sqrt(spread[dimension:].sum() / spread.sum()))
        if thickness[i] <= 0.1:
            height = np.linalg.norm((points[i] - centre) - (points[i] - centre) @ plane.T @ plane)
            lies_flat[i] = 1 - height / np.sqrt(spread.sum() / 15) / 0.4
    first, second = np.zeros((2, len(points)))
    for patch, w in zip(patches, weights, strict=True):
        first[patch] += w
    for i, (patch, w) in enumerate(zip(patches, weights, strict=True)):
        if first[i] >= 0.5 and thickness[i] <= max(0.27, 2 * np.median(thickness)):
            second[patch] += w
    return np.maximum(second / second.mean(), lies_flat)


@pytest.mark.parametrize(
    ("points", "dimension"),
    [(sample_surface("swiss-roll", 600, strays=0.1).points, 2), (DIGITS, 5)],
    ids=["roll", "digits"],
)
def test_reliability_is_the_slow_ones_and_only_the_reliable_are_neighbours(points, dimension):
    model = ANLLE(neighbors="robust").fit(points)
    assert_allclose(model.reliability_, slow_reliability(points, dimension), atol=1e-4)
    assert model.reliability_[model.weights_.indices].min() >= 0.5 > model.reliability_.min()
    assert np.isfinite(model.embedding_).all()


@pytest.mark.slow
@pytest.mark.parametrize("hole", [False, True])
def test_strays_fold_the_default_roll_and_not_the_robust_one(hole):
    roll, angle = make_swiss_roll(1500, random_state=0, hole=hole)
    strays = np.random.default_rng(0).uniform(roll.min(axis=0), roll.max(axis=0), (150, 3))

    def in_order(rule):
        embedding = ANLLE(neighbors=rule).fit_transform(np.vstack([roll, strays]))[:1500]
        return max(abs(spearmanr(column, angle).statistic) for column in embedding.T)

    assert in_order("adaptive") < 0.9
    assert in_order("robust") >= 0.98


def test_on_an_exact_plane_all_are_reliable_whatever_the_rounding():
    flat = np.c_[np.random.default_rng(0).random((300, 2)), np.zeros(300)]
    straight, turned = (ANLLE(neighbors="robust").fit(x) for x in (flat, data.rotated(flat, 9) + 5))
    assert_allclose(turned.reliability_, straight.reliability_, atol=1e-6)
    assert turned.reliability_.min() >= 0.5


@pytest.mark.parametrize("n_features", [1, 2])
def test_data_that_fills_its_dimensions_has_no_strays(n_features):
    points = np.random.default_rng(0).random((300, n_features))
    assert ANLLE(1, neighbors="robust").fit(points).reliability_.min() >= 0.5


@pytest.mark.parametrize("unit", [1, 1e-8])
@pytest.mark.parametrize("classes", [LABELS, np.arange(330) % 40], ids=["digits", "tiny classes"])
def test_enhanced_supervision_chooses_by_its_two_formulas(classes, unit):
    squared = distances_within(DIGITS) ** 2
    ratio = squared / squared[np.isfinite(squared)].mean()
    same = classes[:, None] == classes
    counted = np.where(same, np.sqrt(1 - np.exp(-ratio)), np.sqrt(np.exp(ratio)) - 0.3)
    np.fill_diagonal(counted, np.inf)
    model = ANLLE(5, neighbors="enhanced-supervised").fit(unit * DIGITS, classes)
    assert neighbor_sets(model) == smallest(counted, 12)
    assert neighbor_sets(model) != smallest(squared, 12)


def test_unlabelled_samples_are_placed_as_new_ones_are():
    known = ANLLE(12, neighbors="enhanced-supervised").fit(DIGITS[:250], LABELS[:250])
    mixed = ANLLE(12, neighbors="enhanced-supervised").fit(DIGITS, np.r_[LABELS[:250], [-1] * 80])
    assert_allclose(mixed.embedding_, known.transform(DIGITS), atol=1e-7)


@pytest.mark.parametrize("points", [DIGITS, data.swiss_roll(330)[0]], ids=["digits", "roll"])
def test_cam_chooses_by_its_formula_for_fitted_and_new_samples(points):
    fitted, new = points[:300], points[300:]
    model, within = ANLLE(neighbors="cam", n_neighbors=9).fit(fitted), distances_within(fitted)

    def chosen(x, distances):
        cam = np.full(300, np.inf)
        for j in np.argsort(distances)[:29]:
            around = np.argsort(within[j])[:12]
            scale, g = within[j, around].mean(), (fitted[around] - fitted[j]).mean(axis=0)
            skew = min(model.intrinsic_dimension_ * np.linalg.norm(g) / scale, 0.1)
            cosine = (x - fitted[j]) @ g / distances[j] / np.linalg.norm(g)
            cam[j] = distances[j] / (scale * (1 + skew * cosine))
        return np.argsort(cam)[:9]

    assert neighbor_sets(model) == [set(chosen(*each)) for each in zip(fitted, within, strict=True)]
    assert neighbor_sets(model) != smallest(within, 9)
    for x, placed in zip(new, pickle.loads(pickle.dumps(model)).transform(new), strict=True):
        offsets = fitted[near := chosen(x, cdist([x], fitted)[0])] - x
        gram = offsets @ offsets.T
        w = np.linalg.solve(gram + 1e-3 * np.trace(gram) * np.eye(9), np.ones(9))
        assert_allclose(placed, w @ model.embedding_[near] / w.sum(), atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES)
def test_the_pipeline_agrees_with_the_estimator_and_an_update_with_a_fresh_run(workspace, rule):
    settings = {"name": "n", "neighbors__rule": rule, "embedding__dims": 12}
    settings |= {"compute__block_rows": 70, "compute__memory": "16MB"}
    workspace.run(workspace.save(DIGITS[:300], LABELS[:300]), **settings)
    source = workspace.save(DIGITS[10:], LABELS[10:])
    updated, other = workspace.open(workspace.run(source, **settings)), workspace.elsewhere()
    fresh = other.open(other.run(source, **settings))
    assert updated.key("project") == fresh.key("project")
    assert_allclose(*(r.stage("project")["coordinates_12"][:] for r in (updated, fresh)), atol=1e-6)
    model = ANLLE(12, neighbors=rule).fit(DIGITS[10:], LABELS[10:])
    assert_allclose(fresh.embedding(), model.embedding_, atol=1e-6)
    assert_allclose(fresh.embed(DIGITS[:10]).embedding, model.transform(DIGITS[:10]), atol=1e-6)
    assert not computed(workspace.run(source, **settings))
    for stage in ("neighbors", "project"):
        assert workspace.anlle("inspect", "--stage", stage).status == 0


@pytest.mark.slow
def test_a_held_out_label_changes_no_coordinate(workspace):
    def run(labels):
        source = workspace.save(DIGITS, labels)
        settings = {"neighbors__rule": "enhanced-supervised", "split__kind": "fraction"}
        return workspace.open(workspace.run(source, embedding__dims=12, **settings))

    first = run(LABELS)
    second = run(np.where(first.roles == "held_out", (LABELS + 1) % 10, LABELS))
    assert_allclose(second.embedding(), first.embedding(), atol=1e-6)


@pytest.mark.slow
def test_the_raw_baseline_is_the_same_under_cam(workspace):
    source = workspace.save(DIGITS, np.arange(330))
    knn, cam = (
        workspace.open(
            workspace.run(source, neighbors__rule=rule, neighbors__k=4, split__kind="fraction")
        )
        for rule in ("knn", "cam")
    )
    assert_allclose(*(run.stage("evaluate")["predicted_raw"][:] for run in (knn, cam)))


@pytest.mark.slow
def test_explain_shows_the_reliability_and_why_a_stray_was_set_aside(workspace):
    settings = {"neighbors__rule": "robust", "source__strays": 0.1}
    record = workspace.run("swiss-roll", **settings)
    expected = ANLLE(neighbors="robust").fit(sample_surface("swiss-roll", 1000, strays=0.1).points)
    assert any("unreliable samples (" in each for each in record.warnings)
    for row in (expected.reliability_.argmin(), expected.reliability_.argmax()):
        told = workspace.anlle("explain", row, "--json").json
        assert told["reliability"] == pytest.approx(expected.reliability_[row])
        assert ("unreliable" in told["reason"]) == (told["role"] == "set_aside")
    assert "reliability" in workspace.anlle("explain", row).out


def test_what_has_no_meaning_gets_a_message(workspace):
    def refusal(X=DIGITS, y=LABELS, **parameters):
        with pytest.raises(InputError) as refused:
            ANLLE(**parameters).fit(X, y)
        return str(refused.value)

    supervised = {"neighbors": "enhanced-supervised"}
    assert "requires y" in refusal(y=None, **supervised)
    assert "Give more labels" in refusal(y=np.zeros(330), **supervised)
    assert "into classes" in refusal(y=DIGITS[:, 20], **supervised)
    assert "Unset it" in refusal(supervision=0.3, **supervised)
    assert "Use 'lle'" in refusal(method="ltsa", **supervised)
    assert "Use the 'adaptive' or 'knn'" in refusal(neighbors="cam", supervision=0.3)
    with pytest.raises(InputError, match=r"'enhanced-supervised' rule needs labels.*source.labels"):
        workspace.run(DIGITS, neighbors__rule="enhanced-supervised")
    # Far apart in many dimensions, all have the same few near the centre as their nearest.
    cloud = data.gaussian(300, 400) * np.where(np.arange(300) < 20, 0.1, 1)[:, None]
    assert "only 20 of 300 samples reliable" in refusal(cloud, None, neighbors="robust")
