"""A user's grid, through the command line."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA, FastICA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import VarianceThreshold
from sklearn.manifold import Isomap
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from anlle.store.store import Store
from anlle.tasks.graph import STAGES
from support.figures import assert_draws_data
from support.workspace import Workspace, computed

DIGITS = """
preset = "digits"
split = {train = 12, test = 15}
embedding.dims = [3, 8]
output.dir = "export"

[grid]
neighbors.rule = ["adaptive", "knn"]
"neighbors.k" = [6, 500]
baselines = ["raw", "pca", "lda", "ica", "isomap"]
"""
SAME_RUN = {"split__train": 12, "split__test": 15, "embedding__dims": [3, 8]}
ROLL = 'preset = "swiss-roll"\nsource.samples = 60\n[grid]\n'


def study(workspace, text, *arguments):
    (workspace.folder / "grid.toml").write_text(text, encoding="utf-8-sig")
    return workspace.anlle("study", "grid.toml", "--direct", *arguments)


def column(results, name, **cells):
    return [row[name] for row in results["rows"] if cells.items() <= row.items()]


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    """A study that followed a run of one of its trials."""
    workspace = Workspace(tmp_path_factory.mktemp("grid"))
    record = workspace.run("digits", **SAME_RUN)
    return workspace, record, study(workspace, DIGITS, "--json").json


def test_a_trial_shares_the_stages_and_the_accuracy_of_a_run(studied):
    _, record, results = studied
    accuracy = column(results, "accuracy", **{"neighbors.rule": "adaptive", "neighbors.k": None})

    assert (results["trials"], results["cached"]) == (3 + 5, 1)
    assert accuracy == pytest.approx([100 * each for each in record.metrics["accuracy"].values()])


def test_a_refused_combination_gets_a_row_with_the_reason(studied):
    with Path(studied[2]["table"]).open(encoding="utf-8") as file:
        (refused,) = (row for row in csv.DictReader(file) if row["error"])

    assert (refused["neighbors.k"], refused["accuracy"]) == ("500", "")
    assert "between 1 and 119" in refused["error"]


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("raw", "passthrough"),
        ("pca", PCA(3)),
        ("lda", LinearDiscriminantAnalysis(n_components=3)),
        # FastICA's whitening multiplies each axis by the sign of its first entry. For a constant
        # first pixel that entry is rounding noise, and where it is exactly 0 the axis is lost.
        ("ica", make_pipeline(VarianceThreshold(), FastICA(3, random_state=0))),
        ("isomap", Isomap(n_neighbors=12, n_components=3)),
    ],
)
def test_a_baseline_equals_scikit_learn_used_directly(studied, name, model):
    images, labels = load_digits(return_X_y=True)
    rank = np.array([(labels[:i] == label).sum() for i, label in enumerate(labels)])
    train, test = rank < 12, (rank >= 12) & (rank < 27)
    direct = make_pipeline(model, KNeighborsClassifier(1)).fit(images[train], labels[train])

    accuracy = column(studied[2], "accuracy", baseline=name, dims=3)

    assert accuracy == pytest.approx([100 * direct.score(images[test], labels[test])])


def test_a_repeat_is_cached_and_keeps_the_training_times(studied):
    workspace, _, first = studied
    before = workspace.snapshot()

    again = study(workspace, DIGITS, "--json").json

    assert again["cached"] == again["trials"] - 1
    assert again["rows"] == first["rows"]
    assert workspace.snapshot() == before


def test_a_study_is_no_run_and_gc_frees_it(studied):
    workspace, record, _ = studied
    store = Store(workspace.store)

    gone = workspace.anlle("gc", "--dry-run", "--json").json

    assert store.runs.ids() == [store.runs.latest().run] == [record.run]
    assert not (workspace.folder / "export").exists()
    assert gone["stages"] == len(store.stages()) - len(record.stages) > 0


@pytest.mark.slow
def test_users_text_stays_text_and_folds_are_scored_as_a_run_does(workspace, figures):
    images, labels = load_digits(return_X_y=True)
    name = "=$^$[bold]"
    path = workspace.save(images[:60], labels[:60], name)
    text = f"""
        split = {{kind = "folds", folds = 2}}
        embedding.dims = 4
        grid = {{source.path = ["{name}.npz"], baselines = ["pca"]}}
    """

    done = study(workspace, text, "-o", "out")

    record = workspace.run(path, split__kind="folds", split__folds=2, embedding__dims=4)
    ours, pca = csv.DictReader((workspace.folder / "out/results.csv").read_text().splitlines())
    assert name in done.out
    assert ours["source.path"] == f"'{name}.npz"
    assert Image.open(workspace.folder / "out/grid.png").format == "PNG"
    assert_draws_data(*figures)
    assert computed(record) == set(
        list(STAGES)[list(STAGES).index("copies") : list(STAGES).index("neighbors")]
    )
    assert float(pca["accuracy"]) == pytest.approx(100 * record.metrics["baselines"]["pca"]["4"])
    right = workspace.open(record).predictions() == labels[:60].astype(str)
    first = workspace.open(record).roles == "held_out"
    spread = np.std([right[first].mean(), right[~first].mean()], ddof=1)
    assert float(ours["fold_sd"]) == pytest.approx(100 * spread)


def test_baselines_that_would_cheat_or_not_fit_are_refused(workspace):
    path = workspace.save(np.random.default_rng(0).random((750, 2)), np.arange(750) % 2)
    text = f"""
        source.path = {json.dumps(str(path))}
        neighbors = {{rule = "knn", k = 750}}
        compute.memory = "16MB"
        grid.baselines = ["raw", "lda", "isomap"]
    """

    _, raw, lda, isomap = column(study(workspace, text, "--json").json, "error")

    assert raw is None
    assert "the very labels" in lda
    assert "Raise compute.memory" in isomap


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('preset = "digits"', "needs a [grid] table"),
        ("[grid", "Cannot read"),
        (ROLL + "neighbours.k = [5]", "Did you mean 'neighbors.k'"),
        (ROLL + "weights.reg = 0.1", "must be a list"),
        (ROLL + "weights.reg = []", "must be a list"),
        (ROLL + 'neighbors.rule = ["knn", "adaptiv"]', "Did you mean 'adaptive'"),
        (ROLL + "source.seed = [0, 1]\nweights.reg = [0.1, -1]", "grid.weights.reg = -1"),
        (ROLL + "neighbors.k = [5, 8]", "no effect unless neighbors.rule is 'knn'"),
        (ROLL + "compute.workers = [1, 2]", "changes no result"),
        (ROLL + 'baselines = ["PCA"]', "Did you mean 'pca'"),
        (ROLL + 'source.dataset = ["s-curve", "twinpeaks"]', "Did you mean 'twin-peaks'"),
        (ROLL + f"source.seed = {list(range(1001))}", "the limit is 1,000"),
        (ROLL + "embedding.dims = [60]", "No trial gave a result"),
        ('grid.baselines = ["pca"]', "set source.path"),
        ('source.path = "gone"\ngrid.weights.reg = [0.1]', "does not exist"),
        ('source.path = "."\ngrid.weights.reg = [0.1]', "would be read as a sample"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_wrong_grid_is_refused_and_leaves_nothing(workspace, text, message):
    done = study(workspace, text)

    assert done.status == 2
    assert message in done.err
    assert [path.name for path in workspace.folder.iterdir()] == ["grid.toml"]


@pytest.mark.parametrize(
    ("folder", "message"), [("grid.toml/out", "no writable folder"), ("anlle-store", "the store")]
)
def test_a_useless_output_folder_is_refused_before_any_work(workspace, folder, message):
    done = study(workspace, ROLL + "source.seed = [0]", "-o", folder)

    assert (done.status, workspace.store.exists()) == (2, False)
    assert message in done.err
