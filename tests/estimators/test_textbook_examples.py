"""The figures that a student checks are in the workings. They are from Li Hang's 统计学习方法."""

import numpy as np
from numpy.testing import assert_allclose

import haogua as hg


def test_adaboost_shows_each_stump_and_every_weight():
    y = [1, 1, 1, -1, -1, -1, 1, 1, 1, -1]
    working = hg.AdaBoostClassifier(n_estimators=3).fit({"x": range(10)}, y).explain()
    stumps = working["stumps"].select("test", "if_so").rows()
    assert stumps == [("x ≤ 2.5", "1"), ("x ≤ 8.5", "1"), ("x ≤ 5.5", "-1")]
    assert_allclose(working["rounds"]["half_say"], [0.4236, 0.6496, 0.7514], atol=1e-3)
    assert_allclose(working["weights"]["round_3"], np.repeat([0.0455, 0.1667, 0.1060, 0.0455], [3, 3, 3, 1]), atol=1e-4)


def test_cart_shows_the_gini_index_of_every_level():
    loan = hg.datasets.load("loan")
    X, y = loan.select("信贷情况"), loan["类别"]
    levels = hg.DecisionTreeClassifier().fit(X, y).explain(X, y)["branches"]
    figures = dict(levels.select("level", "against_the_rest").rows())
    assert_allclose([figures[level] for level in ("非常好", "好", "一般")], [0.36, 0.47, 0.32], atol=0.005)


def test_standardised_components_show_the_eigenvalues_of_the_correlation_matrix():
    X = np.array([[2, 3, 3, 4, 5, 7], [2, 4, 5, 5, 6, 8]]).T
    shown = hg.PCA(scale=True).fit(X).explain()["eigenvalues"]["of_correlation"]
    assert_allclose(shown, np.linalg.eigvalsh(np.corrcoef(X.T))[::-1])


def test_clusters_show_round_centres_and_the_rows_that_merge():
    X = [[0, 2], [0, 0], [1, 0], [5, 0], [5, 2]]
    assert hg.KMeans(2, init=X[:2]).fit(X).explain()["centres"]["cluster_1"][1] == 0
    merges = hg.AgglomerativeClustering(linkage="single").fit(X).explain()["merges"]["members"]
    assert (merges[0], merges[-1]) == ("{1, 2, 3} + {4, 5}", "{2} + {3}")
