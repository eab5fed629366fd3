"""Fitted attributes mean what they mean in scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs
from sklearn.utils import all_estimators

import haogua as hg

X, Y = make_blobs(80, 4, cluster_std=3, random_state=0)


@pytest.mark.parametrize(
    ("name", "settings", "their_settings", "attributes"),
    [
        ("AgglomerativeClustering", {}, {}, ["children_", "n_leaves_"]),
        ("BaggingClassifier", {"n_estimators": 2}, {}, ["estimators_features_", "n_classes_"]),
        ("GaussianMixture", {}, {}, ["lower_bound_"]),
        ("KNeighborsClassifier", {"algorithm": "ball_tree", "metric": "l1"}, {}, ["n_samples_fit_"]),
        ("LinearDiscriminantAnalysis", {}, {"store_covariance": True}, ["priors_", "scalings_", "covariance_"]),
        ("LocallyLinearEmbedding", {"n_neighbors": 40}, {}, ["reconstruction_error_"]),
        ("PCA", {"n_components": 2}, {}, ["noise_variance_"]),
        ("SVC", {"tol": 1e-6}, {}, ["n_support_"]),
    ],
)
def test_attributes_equal_scikit_learns(name, settings, their_settings, attributes):
    ours = getattr(hg, name)(**settings).fit(X, Y)
    theirs = dict(all_estimators())[name](**settings, **their_settings).fit(X, Y)
    for attribute in attributes:
        assert_allclose(*(np.abs(getattr(own, attribute)) for own in (ours, theirs)), rtol=1e-6, err_msg=attribute)


def test_attributes_that_can_be_counted():
    assert hg.NaiveBayes().fit(X, Y).class_count_.tolist() == np.bincount(Y).tolist()
    assert hg.VotingClassifier([("a", hg.NaiveBayes(alpha=3))]).fit(X, Y).named_estimators_.a.alpha == 3
    assert hg.TSNE(max_iter=3).fit(X[:31]).perplexity_ == 10
    assert hg.LaplacianEigenmaps(1, n_neighbors=1).fit([[0.0], [2.0], [3.0]]).gamma_ == pytest.approx(3 / (4 + 1 + 1))
    with pytest.warns(hg.HaoguaWarning):
        assert hg.Isomap(1).fit([[0.0], [1.0], [8.0], [9.0]]).n_connected_components_ == 2
