import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.datasets import load_iris
from sklearn.preprocessing import scale

import haogua as hg

X, TRUTH = load_iris(return_X_y=True)


def test_scores_equal_scikit_learns():
    model = hg.KMeans(4, random_state=0).fit(X)
    labels, left = model.labels_, model.inertia_ / (150 * X.var(axis=0).sum())
    assert hg.evaluate_clusters(X, labels, TRUTH).metrics == pytest.approx(
        {
            "silhouette": metrics.silhouette_score(X, labels),
            "calinski_harabasz": metrics.calinski_harabasz_score(X, labels),
            "r2": 1 - left,
            "adjusted_r2": 1 - left * 149 / 146,
            "purity": sum(np.bincount(TRUTH[labels == own]).max() for own in range(4)) / 150,
            "nmi": metrics.normalized_mutual_info_score(TRUTH, labels),
            "rand": metrics.rand_score(TRUTH, labels),
            "adjusted_rand": metrics.adjusted_rand_score(TRUTH, labels),
        }
    )
    scaled = hg.evaluate_clusters(X * 1e6, labels, scale=True).metrics
    assert list(scaled) == ["silhouette", "calinski_harabasz", "r2", "adjusted_r2"]
    assert scaled["silhouette"] == pytest.approx(metrics.silhouette_score(scale(X), labels))


def test_labels_and_classes_may_be_text():
    truth, labels = list("xxxxxo" + "xoooo◇" + "xx◇◇◇"), ["甲"] * 6 + ["乙"] * 6 + ["丙"] * 5
    scores = hg.evaluate_clusters(np.arange(17.0)[:, None], labels, truth).metrics
    assert [round(scores[name], 2) for name in ("purity", "nmi", "rand")] == [0.71, 0.36, 0.68]


def test_noise_and_unknown_classes_are_left_out_where_they_have_no_meaning():
    labels, truth = np.where(np.arange(150) < 10, -1, TRUTH), pd.Series(TRUTH).where(np.arange(150) >= 5)
    working = hg.evaluate_clusters(X, labels, truth)
    assert working.metrics["silhouette"] == pytest.approx(metrics.silhouette_score(X[10:], TRUTH[10:]))
    assert working.metrics["rand"] == pytest.approx(metrics.rand_score(TRUTH[5:], labels[5:]))
    assert working["contingency"].row(0) == ("noise", 5, 0, 0)


def test_undefined_scores_are_none():
    assert hg.evaluate_clusters(X, np.zeros(150)).metrics == {
        "silhouette": None,
        "calinski_harabasz": None,
        "r2": pytest.approx(0),
        "adjusted_r2": pytest.approx(0),
    }
    assert set(hg.evaluate_clusters(X, np.full(150, -1)).metrics.values()) == {None}
    assert hg.evaluate_clusters(X, np.arange(150)).metrics["adjusted_r2"] is None


def test_labels_of_another_length_are_refused():
    with pytest.raises(hg.InputError, match="truth must have one value for each row"):
        hg.evaluate_clusters(X, TRUTH, TRUTH[1:])
