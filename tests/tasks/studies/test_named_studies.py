"""The studies that come with the package, cut down to a few trials."""

from dataclasses import replace
from pathlib import Path

import pytest

from anlle.configs.loading import load_config
from anlle.tasks.pipeline.loop import Pipeline
from anlle.tasks.sources.datasets.named import surface_of
from anlle.tasks.studies import manifolds, published, stability, strays
from anlle.tasks.studies.opening import STUDIES, open_study
from anlle.tasks.studies.results import write_results
from anlle.tasks.studies.running import run_trials
from anlle.tasks.studies.study import Outcome, values


def run(workspace, study):
    return write_results(study, run_trials(study, workspace.store), workspace.folder / "out")


@pytest.mark.parametrize("name", STUDIES)
def test_every_trial_is_a_valid_config_with_a_label_of_its_own(name):
    trials = open_study(name).trials

    assert trials
    assert all(trial.config() for trial in trials)
    assert len({trial.label for trial in trials}) == len(trials)


@pytest.mark.slow
def test_the_papers_table_has_means_spreads_and_the_published_values(tmp_path):
    study = open_study("usps")

    def made_up(trial):
        accuracy = 80 + trial.cells["seed"] + (trial.cells["k"] == 15)
        scores = [{"dims": d, "accuracy": accuracy, "train_seconds": 2.0} for d in (30, 40)]
        failed = trial.cells["method"] == "ICA"
        return Outcome(trial, error="It failed.") if failed else Outcome(trial, scores)

    results = write_results(study, list(map(made_up, study.trials)), tmp_path)

    summary = {row.pop("method"): list(row.values()) for row in results.summary}
    assert summary["ANLLE"] == ["82.00 ± 1.58", "82.00 ± 1.58", "86.95 / -", 2.0]
    assert summary["LLE, best k"] == ["81.00", "81.00", "75.9 / 77.25", 2.0]
    assert summary["LLE, k = 25"][0] == "82.00 ± 1.58"
    assert summary["NLE"][2] == "83.15 at best"
    assert values(results.rows, "published", k=20) == [77.25]
    assert "No result for 5 trials: It failed." in results.text()
    assert [Path(path).exists() for path in results.figures] == [True] * 3


def test_the_papers_trials_follow_its_protocols():
    def configs(experiment, method):
        trials = published.study_of(experiment).trials
        return [trial.config() for trial in trials if trial.cells["method"] == method]

    assert configs(published.ORL, "ANLLE") == [load_config("orl")]
    assert configs(published.USPS, "ANLLE") == [
        load_config("usps", {"split.seed": seed}) for seed in range(5)
    ]


@pytest.mark.slow
def test_lle_on_the_tall_roll_scores_as_scikit_learns(workspace):
    study = manifolds.study_of(manifolds.Manifolds(surfaces=[], methods=["lle"]))

    results = run(workspace, study)

    r2 = {row["neighbors"]: row["r2"] for row in results.rows}
    assert r2["k = 30"] == pytest.approx(r2["k = 30, scikit-learn"], abs=1e-6)
    assert [Path(path).name for path in results.figures] == ["tall-roll.png"]


@pytest.mark.slow
def test_stability_sets_fixed_k_against_adaptive(workspace):
    plan = stability.Stability(["lle"], ks=[8, 200], sizes=[150], size=150)

    results = run(workspace, stability.study_of(replace(plan, n_seeds=1)))

    fixed, too_many, adaptive = results.summary
    (r2,) = values(results.rows, "r2", neighbors="adaptive")
    assert adaptive["N = 150"] == f"{r2:.3f} ({r2:.3f})" != fixed["N = 150"]
    assert too_many["N = 150"] is None


def test_noise_and_height_reach_the_samples(workspace):
    keys = set()
    for change in ({}, {"source.noise": 0.1}, {"source.height": 83}):
        config = load_config("swiss-roll", {"source.samples": 20, **change})
        with Pipeline(config, workspace.store, lambda *_: None) as pipeline:
            pipeline.compute([])
            keys.add(pipeline.record.stages[0].key)

    assert len(keys) == 3
    assert surface_of(config.source).points[:, 1].max() > 21


@pytest.mark.slow
def test_the_study_of_strays_has_a_table_and_a_picture(workspace):
    results = run(workspace, strays.study_of(strays.Strays(["swiss-roll"], (0, 0.1), n_seeds=1)))

    scores = {
        row["rule"]: [float(row[s].split()[0]) for s in ("0%", "10%")] for row in results.summary
    }
    assert min(*scores["robust"], scores["adaptive"][0]) > 0.98 > scores["adaptive"][1]
    assert [Path(path).name for path in results.figures] == ["strays.png"]
