"""A mixture's given starts, its precisions and its samples."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics, mixture

import haogua as hg

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

MEANS = np.array([[0, 0], [5, 1], [1, 6.0]])
y = np.arange(300) % 3
X = np.random.default_rng(0).normal(size=(300, 2)) @ [[1, 0.5], [0, 0.7]] + MEANS[y]
TILTED = np.array([[2, 0.3], [0.3, 1]])
PRECISIONS = {"full": [TILTED, np.eye(2), 2 * TILTED], "tied": TILTED, "diag": MEANS + 1, "spherical": [1, 2, 3.0]}


@pytest.mark.parametrize("shape", PRECISIONS)
def test_steps_from_a_given_start_equal_scikit_learns(shape, tmp_path):
    start = {"weights_init": [0.2, 0.3, 0.5], "means_init": MEANS + 1, "precisions_init": PRECISIONS[shape]}
    model, peer = (
        kind(3, covariance_type=shape, reg_covar=0, max_iter=2, **start).fit(X)
        for kind in (hg.GaussianMixture, mixture.GaussianMixture)
    )
    hg.save(model, tmp_path / "model.haogua")
    again = hg.load(tmp_path / "model.haogua").fit(X)
    for name in "weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_", "lower_bounds_":
        assert_allclose(getattr(again, name), getattr(peer, name), rtol=1e-8)


def test_given_means_alone_number_the_components():
    assert (hg.GaussianMixture(3, means_init=MEANS[::-1]).fit_predict(X) == 2 - y).mean() > 0.98


def test_every_way_to_draw_a_start_finds_the_groups():
    settings, starts = {"n_init": 5, "tol": 1e-6, "max_iter": 300, "random_state": 0}, set()
    for name in "kmeans", "k-means++", "random_from_data", "random":
        model = hg.GaussianMixture(3, init_params=name, **settings).fit(X)
        assert metrics.adjusted_rand_score(y, model.labels_) > 0.95
        starts.add(model.lower_bounds_[0])
    assert len(starts) == 4


def test_warm_steps_add_up_even_if_the_scaling_changes():
    settings = {"init_params": "random", "reg_covar": 0, "tol": 0, "random_state": 0}
    model = hg.GaussianMixture(3, max_iter=3, warm_start=True, scale=True, **settings).fit(X)
    model.set_params(scale=False).fit(X)
    assert_allclose(model.means_, hg.GaussianMixture(3, max_iter=6, **settings).fit(X).means_)
    with pytest.raises(hg.InputError, match="warm_start"):
        model.fit(X[:, :1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"weights_init": [0.5, 0.6]}, "sum to 1"),
        ({"means_init": MEANS}, r"shape \(2, 2\)"),
        ({"precisions_init": [TILTED, -TILTED]}, "positive-definite"),
        ({"precisions_init": [TILTED, np.triu(TILTED)]}, "symmetric"),
        ({"precisions_init": [1, 0], "covariance_type": "spherical"}, "positive"),
        ({"means_init": MEANS, "n_components": "auto"}, "their number"),
        ({"reg_covar": 0}, "collapsed"),
    ],
)
def test_an_unusable_start_is_refused(settings, message):
    with pytest.raises(hg.InputError, match=message):
        hg.GaussianMixture(**{"n_components": 2} | settings).fit(np.c_[X[:, 0], np.full(300, 0.1)])


def test_samples_have_the_tables_moments_and_levels():
    table = pl.DataFrame({"a": X[:, 0], "kind": np.where(y, "common", "rare"), "b": X[:, 1]})
    model = hg.GaussianMixture(3, scale=True, random_state=0).fit(table)
    rows, labels = model.sample(20_000)
    assert_allclose(np.cov(rows[:, [0, 3]].T), np.cov(X.T), atol=0.15)
    assert_allclose(rows.mean(axis=0), [X[:, 0].mean(), 2 / 3, 1 / 3, X[:, 1].mean()], atol=0.06)
    assert (rows[:, 1:3].sum(axis=1) == 1).all()
    assert_allclose(np.bincount(labels) / 20_000, model.weights_, atol=0.02)


def test_an_unregularised_component_on_a_line_is_refused_as_in_scikit_learn():
    rows, settings = np.r_[X, [[100, 100], [102, 102]]], {"means_init": [[0, 0], [101, 101]], "reg_covar": 0}
    with pytest.raises(ValueError, match="ill-defined"):
        mixture.GaussianMixture(2, **settings).fit(rows)
    with pytest.raises(hg.InputError, match="collapsed"):
        hg.GaussianMixture(2, **settings).fit(rows)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_of_means_is_matched_by_name(frame):
    table = frame({"a": X[:, 0], "kind": np.where(y, "common", "rare"), "b": X[:, 1]})
    model = hg.GaussianMixture(3, means_init=frame({"b": MEANS[:, 1], "a": MEANS[:, 0]})).fit(table)
    assert_allclose(model.means_, MEANS, atol=0.3)
    with pytest.raises(hg.InputError, match='"a", "b"'):
        model.set_params(means_init=frame({"b": MEANS[:, 1], "c": MEANS[:, 0]})).fit(table)
