import numpy as np
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.datasets import make_blobs

import haogua as hg


def test_the_updates_are_those_of_li_hangs_example():
    model = hg.Perceptron(shuffle=False).fit([[3, 3], [4, 3], [1, 1]], [1, 1, -1])
    assert model.explain()["updates"].drop("update").rows() == [
        (1, 3, 3, 1),
        (3, 2, 2, 0),
        (3, 1, 1, -1),
        (3, 0, 0, -2),
        (1, 3, 3, -1),
        (3, 2, 2, -2),
        (3, 1, 1, -3),
    ]
    assert model.explain_prediction([4, 3])["scores"]["score"].to_list() == [4]
    assert not hasattr(model, "predict_proba")


def test_separable_classes_get_scikit_learns_hyperplanes():
    X, y = make_blobs(90, centers=[[0, 9], [9, 0], [-9, -9]], random_state=0)
    weights = 1 + np.arange(90) % 3
    ours = hg.Perceptron(eta0=0.5, shuffle=False).fit(X, y, weights)
    theirs = linear_model.Perceptron(eta0=0.5, shuffle=False, tol=None).fit(X, y, sample_weight=weights)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X))


def test_of_classes_that_overlap_the_best_plane_is_kept():
    X, y = make_blobs(200, centers=[[0, 0], [2, 0]], random_state=0)
    model = hg.Perceptron(max_iter=50).fit(X, y)
    errors = model.explain()["errors"]["wrong"]
    assert errors[-1] > errors.min() > 0
    assert_allclose(1 - model.score(X, y), errors.min())
