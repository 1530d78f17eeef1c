import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

from anlle import ANLLE
from anlle.lle_ops.errors import InputError
from anlle.tasks.stages.matrix import MatrixView
from anlle.tasks.stages.weights import WeightsView
from support.data import digits, gaussian

POINTS, LABELS = digits(400)
POINTS = POINTS + 0.01 * gaussian(400, 64)  # No ties, so that any 1-NN gives the same answer.


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["adaptive", "knn", "paper"])
@pytest.mark.parametrize(
    "split",
    [
        {"split__kind": "per_class", "split__train": 20, "split__seed": 1},
        {"split__kind": "fraction"},
    ],
)
def test_the_pipeline_gives_what_the_estimator_and_scikit_learn_give(workspace, rule, split):
    source = workspace.save(POINTS, LABELS)
    record = workspace.run(source, neighbors__rule=rule, embedding__dims=[3, 8], **split)
    run = workspace.open()
    test = run.roles == "held_out"

    def accuracy(features):
        model = KNeighborsClassifier(1).fit(features[~test], LABELS[~test])
        return pytest.approx(model.score(features[test], LABELS[test]))

    assert record.metrics["baselines"]["raw"] == accuracy(POINTS)
    for d in (3, 8):
        expected = ANLLE(d, neighbors=rule).fit(POINTS[~test]).transform(POINTS)
        np.testing.assert_allclose(run.embedding(d), expected, atol=1e-6 * expected.std())
        assert record.metrics["accuracy"][str(d)] == accuracy(expected)
        scores = PCA(d, svd_solver="full").fit(POINTS[~test]).transform(POINTS)
        assert record.metrics["baselines"]["pca"][str(d)] == accuracy(scores)


@pytest.mark.slow
def test_a_fold_equals_a_fit_of_its_own_rows(workspace):
    workspace.run(workspace.save(POINTS, LABELS), split__kind="folds", split__folds=2)
    run = workspace.open(fold=2)
    expected = ANLLE(30).fit(POINTS[run.roles != "held_out"]).transform(POINTS)
    np.testing.assert_allclose(run.embedding(), expected, atol=1e-6 * expected.std())


@pytest.mark.slow
def test_without_a_split_labels_are_scored_by_leave_one_out(workspace):
    record = workspace.run(workspace.save(POINTS, LABELS))
    run = workspace.open()
    nearest = NearestNeighbors(n_neighbors=1).fit(run.embedding()).kneighbors()[1][:, 0]
    assert run.predictions().tolist() == LABELS[nearest].astype(str).tolist()
    assert record.metrics["accuracy"]["30"] == (LABELS[nearest] == LABELS).mean()
    confusion = run.stage("evaluate")["confusion"][0]
    assert (confusion.trace(), confusion.sum()) == ((LABELS[nearest] == LABELS).sum(), 400)


@pytest.mark.slow
def test_a_sample_stays_on_its_side_of_a_fraction_split_as_others_arrive(workspace):
    few = workspace.open(workspace.run(POINTS[:200], split__kind="fraction")).roles
    many = workspace.open(workspace.run(POINTS, split__kind="fraction")).roles
    assert few.tolist() == many[:200].tolist()
    assert 0.15 < (many == "held_out").mean() < 0.25


@pytest.mark.slow
def test_the_stored_matrices_are_those_of_the_formula(workspace):
    run = workspace.open(workspace.run(POINTS))
    w = WeightsView.of(run).W.load().toarray()
    a, m = MatrixView.of(run).A.load().toarray(), run.matrix().toarray()
    np.testing.assert_allclose(a, np.eye(400) - w)
    np.testing.assert_allclose(m, a.T @ a, atol=1e-12)


@pytest.mark.slow
def test_one_sample_under_two_labels_or_on_both_sides_is_reported(workspace):
    source = workspace.save(np.vstack([POINTS, POINTS[0]]), np.append(LABELS, (LABELS[0] + 1) % 10))
    warnings = " ".join(workspace.run(source, split__kind="per_class", split__train=20).warnings)
    assert f"different labels, such as 0 ({LABELS[0]}) and 400" in warnings
    assert "both the training and the test set, such as 0," in warnings


def test_a_class_too_small_for_the_split_is_named(workspace):
    with pytest.raises(InputError, match=r"Class '0' has \d+ samples"):
        workspace.run(workspace.save(POINTS, LABELS), split__kind="per_class")


def test_usps_reproduces_the_paper(workspace, real_data):
    record = workspace.run("usps")
    run = workspace.open()
    assert record.n_samples == 3000
    assert list(record.metrics["accuracy"].values()) == pytest.approx(
        [0.8685, 0.8415, 0.8210, 0.7880], abs=0.003
    )
    assert record.metrics["baselines"]["raw"] == 0.8735
    assert run.stage("neighbors").attrs["edges"] == 419_439
    assert run.stage("eigen")["values"][0][[0, 1, 29, 59]] == pytest.approx(
        [1.005121e-4, 4.943423e-4, 2.846647e-2, 1.094312e-1], rel=1e-6
    )


def test_orl_reproduces_the_paper(workspace, real_data):
    metrics = workspace.run("orl").metrics
    assert list(metrics["accuracy"].values()) == pytest.approx(
        [0.9675, 0.9700, 0.9675, 0.9575], abs=0.005
    )
    assert (metrics["baselines"]["raw"], metrics["baselines"]["pca"]["30"]) == (0.9775, 0.9825)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["none", "folds"])
def test_long_labels_score_as_short_ones_do(workspace, kind):
    long = [f"a label of more than fifteen bytes: {label}" for label in LABELS]
    short, long = (
        each.run(each.save(POINTS, labels), split__kind=kind, split__folds=2).metrics
        for each, labels in ((workspace, LABELS), (workspace.elsewhere(), long))
    )
    assert long == short


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["adaptive", "knn", "nle", "paper"])
@pytest.mark.parametrize("unlabelled", [0, 60])
def test_the_raw_baseline_is_plain_nearest_neighbour(workspace, rule, unlabelled):
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(300, 12))
    samples[:40] = samples[0] + rng.normal(0, 1e-3, (40, 12))  # Set aside, yet they vote.
    labels = rng.integers(5, size=300).astype(str)
    labels[300 - unlabelled :] = ""
    source = workspace.save(samples, labels)
    run = workspace.open(workspace.run(source, split__kind="fraction", neighbors__rule=rule))

    tested = run.roles == "held_out"
    voters = ~tested & (labels != "")
    expected = labels[voters][cdist(samples[tested], samples[voters]).argmin(axis=1)]
    evaluate = run.stage("evaluate")
    assert (
        evaluate["classes"][:][evaluate["predicted_raw"][:][tested]].tolist() == expected.tolist()
    )
