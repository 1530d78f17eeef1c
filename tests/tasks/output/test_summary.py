"""What a run prints when it ends."""

import contextlib
import shlex

import numpy as np
import pytest

from anlle.configs.loading import flatten, load_config
from anlle.tasks.output.summary import summary_text
from support.data import digits
from support.workspace import Workspace

VALUES, LABELS = digits(150)
BURST = VALUES[3] + np.random.default_rng(0).normal(0, 0.01, (40, 64))


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    """Two runs. The second has a burst of near-copies, and a label that is given once."""
    workspace = Workspace(tmp_path_factory.mktemp("summary"))
    workspace.run(workspace.save(VALUES[:149], LABELS[:149].astype(str)))
    labels = [*LABELS[:149].astype(str), "lone", *[str(LABELS[3])] * 40]
    workspace.run(workspace.save(np.vstack([VALUES, BURST]), labels))
    return workspace


def summary_in(folder, record, **options):
    with contextlib.chdir(folder):
        return summary_text(record, **options)


def test_a_collection_fits_one_screen_and_leads_with_the_findings(collection):
    record = collection.open().record
    lines = summary_in(collection.folder, record).splitlines()
    assert len(lines) <= 24, "\n".join(lines)
    assert max(map(len, lines)) <= 100
    assert lines[0].startswith(f"{record.name}: 190 samples")
    assert lines[2].startswith("Likely wrong labels")
    words = " ".join(" ".join(lines).split())
    assert "Duplicates 41 samples in 1 group " in words
    assert "Leaks between parts not judged: the source has no parts" in words
    assert "Alert (new_class): 1 input has a label" in words
    assert "Since the last run: 41 added" in words
    assert f"{record.metrics['suggested_accuracy']:.1%} of the distinct labelled samples" in words
    assert "Warning: 1 label is given only once" in words


def test_the_embeddings_figures_and_warnings_are_left_to_inspect(collection):
    record = collection.open().record
    summary, details = summary_text(record), collection.anlle("inspect").out
    for text in (record.stages[-1].key, "trustworthiness", "PCA", "fitted without 40"):
        assert text in details
        assert text not in summary


def test_a_run_for_the_embedding_alone_prints_its_figures_and_warnings(collection):
    other = collection.elsewhere()
    summary = summary_text(other.run(collection.folder / "data.npz", stages__targets="embedding"))
    for text in ("trustworthiness", "PCA", "fitted without 40"):
        assert text in summary


def test_the_commands_name_only_what_the_defaults_would_not_find(collection, tmp_path):
    latest, earlier = collection.open().store.runs
    store = ["--store", str(collection.store)]

    def arguments(folder, record, **options):
        last = summary_in(folder, record, **options).splitlines()[-1]
        return shlex.split(last.partition(": anlle report")[2])[:-2]

    assert arguments(collection.folder, latest) == []
    assert arguments(collection.folder, earlier) == [earlier.run]
    assert arguments(tmp_path, latest) == store
    assert arguments(collection.folder, latest, for_log=True) == [latest.run, *store]


@pytest.mark.parametrize(
    ("preset", "overrides", "lead"),
    [
        ("usps", {}, "The embedding's accuracy is 30.00% at d = 30. The published one is 86.95%."),
        ("orl", {}, "The embedding's accuracy is 40.00% at d = 40. The published one is 96.50%."),
        ("usps", {"neighbors.rule": "adaptive"}, "1-NN accuracy (%) of the embedding"),
        ("usps", {"split.seed": 1}, "1-NN accuracy (%) of the embedding"),
        ("digits", {}, "1-NN accuracy (%) of the embedding"),
    ],
)
def test_a_named_data_set_leads_with_the_embedding(collection, preset, overrides, lead):
    """The record is given the preset's settings, since the paper's data sets are a download.

    It keeps whatever a real run decides for the settings that are left open, such as the model.
    """
    record, accuracy = collection.open().record, {"30": 0.3, "40": 0.4}
    left_open = load_config(str(collection.folder / "data.npz")).model_dump(mode="json")
    recorded = flatten(record.config)
    decided = {
        key: recorded[key] for key, was in flatten(left_open).items() if was != recorded[key]
    }
    record.config = load_config(preset, decided | overrides).model_dump(mode="json")
    record.metrics |= {"accuracy": accuracy, "baselines": {"raw": 0.5, "pca": accuracy}}
    summary = summary_text(record)
    assert summary.splitlines()[2].startswith(lead)
    assert ("published" in summary) == ("published" in lead)
