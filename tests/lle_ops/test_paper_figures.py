import numpy as np
from numpy.testing import assert_allclose
from sklearn.neighbors import KNeighborsClassifier

from anlle import ANLLE
from support import data


def accuracy(fitted, labels, placed, truth):
    return 100 * KNeighborsClassifier(1).fit(fitted, labels).score(placed, truth)


def adaptive_accuracy(splits, dimension):
    scores = []
    for train, labels, test, truth in splits:
        model = ANLLE(dimension).fit(train)
        assert model.neighbor_counts_.max() <= 256
        scores.append(accuracy(model.embedding_, labels, model.transform(test), truth))
    return np.mean(scores)


def test_the_paper_rule_gives_the_known_graph_spectrum_and_accuracy_on_usps(real_data):
    train, labels, test, truth = data.usps_split(data.usps(real_data))
    model = ANLLE(60, neighbors="paper").fit(train)
    counts = model.neighbor_counts_
    assert (counts.sum(), counts.min(), counts.max()) == (419_439, 252, 524)
    values = [1.005121e-4, 4.943423e-4, 2.846647e-2, 1.094312e-1]
    assert_allclose(model.eigenvalues_[[0, 1, 29, 59]], values, rtol=1e-6)
    fitted, placed = model.embedding_, model.transform(test)
    scores = [accuracy(fitted[:, :d], labels, placed[:, :d], truth) for d in (30, 40, 50, 60)]
    assert_allclose(scores, [86.85, 84.15, 82.10, 78.80], atol=0.051)


def test_the_default_rule_reaches_the_best_published_accuracy_on_usps(real_data):
    images = data.usps(real_data)
    assert adaptive_accuracy((data.usps_split(images, seed) for seed in range(5)), 60) >= 86.95


def test_the_default_rule_reaches_the_best_published_accuracy_on_orl(real_data):
    images = data.orl(real_data)
    assert adaptive_accuracy((data.orl_fold(images, fold) for fold in range(10)), 60) >= 96.5
