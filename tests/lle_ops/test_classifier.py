import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import load_digits
from sklearn.utils.estimator_checks import parametrize_with_checks

from anlle import ANLLEClassifier, InputError
from anlle.lle_ops import estimator_inputs
from anlle.tasks.stages.suggest import SuggestView

X, Y = (each[:400] for each in load_digits(return_X_y=True))
FEW = np.where(np.arange(400) < 40, Y, -1)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([ANLLEClassifier()])
def test_scikit_learn_conventions_hold(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_the_suggestions_are_those_of_a_run(workspace):
    rows = np.concatenate([X, X[:3]])
    labels = np.append(np.where(FEW < 0, "", Y.astype(str)), ["", "1", "7"])
    record = workspace.run(workspace.save(rows, labels))
    key = next(stage.key for stage in record.stages if stage.name == "suggest")
    stage = SuggestView.at(workspace.open(record).store, key)
    model = ANLLEClassifier().fit(rows, labels)
    assert model.suggested_.tolist() == stage.classes[:][stage.suggested[:]].tolist()
    # Only a run looks for outliers, whose suggestions it trusts no more than a guess.
    is_outlier = workspace.open(record).findings().is_outlier
    guess = np.minimum(model.confidence_, 1 / len(model.classes_))
    assert_array_equal(np.where(is_outlier, guess, model.confidence_), stage.confidence[:])


def test_a_few_labels_reach_fitted_and_new_rows(monkeypatch):
    model = ANLLEClassifier().fit(X[:300], FEW[:300])
    assert_array_equal(model.transduction_, np.append(Y[:40], model.suggested_[40:]))
    predicted, probabilities = model.predict(X), model.predict_proba(X)
    assert_array_equal(predicted[:300], model.transduction_)
    assert_array_equal(predicted, probabilities.argmax(axis=1))
    assert_allclose(probabilities[40:300].max(axis=1), model.confidence_[40:])
    assert (predicted == Y)[300:].mean() > 0.8
    monkeypatch.setattr(estimator_inputs, "_BATCH_VALUES", 64 * 7)
    assert_allclose(model.predict_proba(X), probabilities)


def test_a_wrong_label_is_kept_and_shared_with_a_copy_but_not_suggested():
    model = ANLLEClassifier().fit(np.concatenate([X, X[:1]]), [5, *Y[1:], -1])
    assert model.transduction_[[0, -1]].tolist() == [5, 5]
    assert model.suggested_[[0, -1]].tolist() == [0, 0]
    assert model.predict(X[:1]) == 5


@pytest.mark.parametrize("none", [-1, np.nan, None, "", pd.NA])
def test_every_way_to_give_no_label(none):
    model = ANLLEClassifier().fit(X[:60], ["abcdefghij"[c] if c >= 0 else none for c in FEW[:60]])
    assert model.classes_.tolist() == list("abcdefghij")
    assert np.isin(model.transduction_, model.classes_).all()


def test_minus_one_is_a_class_only_beside_one_alone():
    with pytest.warns(UserWarning, match="-1 is taken as a class"):
        assert ANLLEClassifier().fit(X[:4], [-1, 1, 1, -1]).classes_.tolist() == [-1, 1]
    assert ANLLEClassifier().fit(X[:4], [-1, 1, 1, np.nan]).classes_.tolist() == [1]


@pytest.mark.parametrize(("classes", "none"), [([3, 4], -1), (["a", "b"], "")])
def test_a_component_with_no_label_gets_no_suggestion(classes, none):
    rows = np.concatenate([X[:50], X[50:100] + 1000])
    with pytest.warns(UserWarning, match="No label reaches 50 row"):
        model = ANLLEClassifier().fit(rows, classes * 25 + [none] * 50)
    assert set(model.transduction_[50:]) == set(model.suggested_[50:]) == {none}
    assert not model.confidence_[50:].any()
    asked = [rows[-1], rows[-1] + 1]
    assert_array_equal(model.predict_proba(asked), 0.5)
    assert model.predict(asked).tolist() == [classes[0]] * 2


@pytest.mark.parametrize("labels", [[0, 1, 2], [7, 7, 7], [7, -1, -1], [0] * 30 + [1]])
def test_few_samples_one_class_and_a_class_of_one(labels):
    model = ANLLEClassifier().fit(X[: len(labels)], labels)
    assert model.transduction_.tolist() == [7 if each < 0 else each for each in labels]
    assert_array_equal(model.predict(X[: len(labels)] + 0.01), model.transduction_)
    assert_allclose(model.predict_proba(X[:50]).sum(axis=1), 1)


@pytest.mark.slow
def test_five_thousand_classes():
    rng = np.random.default_rng(0)
    centres, labels = rng.normal(size=(5000, 16)), np.arange(5000)
    unlabelled, new = centres + 0.05 * rng.normal(size=(2, 5000, 16))
    model = ANLLEClassifier().fit(np.concatenate([centres, unlabelled]), [*labels, *[-1] * 5000])
    assert (model.transduction_[5000:] == labels).mean() > 0.99
    assert model.score(new, labels) > 0.99


@pytest.mark.parametrize("container", [csr_array, pd.DataFrame])
def test_the_fit_survives_set_params_and_pickling_in_any_container(container):
    expected = ANLLEClassifier(metric="imed").fit(X[:100], FEW[:100]).predict_proba(X)
    model = ANLLEClassifier(metric="imed").fit(container(X[:100]), pd.Series(FEW[:100]))
    model.set_params(metric="cosine", image_shape=(4, 16))
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(container(X)), expected)


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (np.ones((4, 2)), [0, 1, 0, 1], "All 4 samples are identical"),
        (X[:4], [-1] * 4, "y has no label"),
        (X[:4], [0, 1], "2 labels for 4 samples"),
        (X[:4], [0.5, 1, 2, 3], "whole numbers or text"),
    ],
)
def test_bad_input_is_refused(rows, labels, message):
    with pytest.raises(InputError, match=message):
        ANLLEClassifier().fit(rows, labels)
