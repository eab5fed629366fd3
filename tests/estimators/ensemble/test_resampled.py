import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import haogua as hg

each_method = pytest.mark.parametrize("method", ["over", "under", "smote"])


class Recorder(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.X_, self.y_, self.classes_ = X, y, np.unique(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.classes_[0])


def given_rows(X, y, **settings):
    """Inside a Pipeline, the classifier gets a frame and not a matrix of indicators."""
    [inner] = hg.ResampledClassifier(make_pipeline(Recorder()), random_state=0, **settings).fit(X, y).estimator_
    return inner.X_, inner.y_


def _rare(seed, n_rows, shift):
    y = np.arange(n_rows) % 10 == 0
    return np.random.default_rng(seed).normal(size=(n_rows, 3)) + shift * y[:, None], y.astype(int)


@pytest.mark.parametrize(
    ("method", "ratio", "after"), [("over", 1, [90, 90]), ("smote", 0.5, [90, 45]), ("under", 0.5, [20, 10])]
)
def test_the_working_shows_the_rows_that_the_classifier_got(method, ratio, after):
    model = hg.ResampledClassifier(Recorder(), method=method, ratio=ratio).fit(*_rare(0, 100, 0))
    counts = model.explain()["classes"]
    assert counts["before"].to_list() == [90, 10]
    assert counts["after"].to_list() == np.bincount(model.estimator_.y_).tolist() == after


def test_smote_of_three_equal_rows_makes_more_of_them():
    X = pl.DataFrame({"x": [*np.linspace(0, 3, 12), 7.0, 7.0, 7.0], "级": ["丁", "甲", "乙"] * 4 + ["丙"] * 3})
    rows, y = given_rows(X, [0] * 12 + [1] * 3)
    assert rows.filter(y == 1).rows() == [(7.0, "丙")] * 12


def test_smote_stays_between_neighbours_in_scaled_mixed_columns():
    rare = {"x": [0.5, 1.5, 10.5, 11.5], "件": [0, 3, 10, None], "级": ["甲", "甲", "乙", "乙"]}
    common = {"x": np.linspace(0, 12, 200), "件": np.arange(200) % 12, "级": ["丙"] * 200}
    X = pl.concat([pl.DataFrame(common), pl.DataFrame(rare)])
    new = given_rows(X, [0] * 200 + [1] * 4, k_neighbors=1)[0][204:]
    low, high = new.filter(级="甲"), new.filter(级="乙")
    assert (low.height, high.height, new["x"].n_unique()) == (98, 98, 196)
    assert low["x"].is_between(0.5, 1.5).all()
    assert high["x"].is_between(10.5, 11.5).all()
    assert set(low["件"]) == {0, 1, 2, 3}
    assert set(high["件"]) == {10, None}


@each_method
def test_resampling_balances_the_class_weights(method):
    X, y = _rare(0, 100, 1)
    model = hg.ResampledClassifier(hg.RandomForestClassifier(5), method=method, random_state=0)
    after = model.fit(X, y, sample_weight=np.where(y, 30, np.tile([0.5, 1.5], 50))).explain()["classes"]["after"]
    assert after[0] == pytest.approx(after[1])
    assert after[1] == pytest.approx(95 if method == "under" else 300)


@each_method
def test_more_of_a_rare_class_is_found(method):
    forest, (X, y) = hg.RandomForestClassifier(30, min_samples_leaf=10, random_state=0), _rare(1, 2000, 0.8)
    plain = recall_score(y, forest.fit(*_rare(0, 600, 0.8)).predict(X))
    model = hg.ResampledClassifier(forest, method=method, random_state=0).fit(*_rare(0, 600, 0.8))
    assert recall_score(y, model.predict(X)) > plain + 0.2


@each_method
def test_noise_scores_near_chance(method):
    model = hg.ResampledClassifier(hg.RandomForestClassifier(20), method=method, random_state=0)
    scores = [
        roc_auc_score(y, cross_val_predict(model, X, y, method="predict_proba")[:, 1])
        for X, y in (_rare(seed, 100, 0) for seed in range(6))
    ]
    assert 0.38 < np.mean(scores) < 0.6


def test_repeated_rows_do_not_inflate_the_out_of_bag_score():
    X, y = _rare(0, 1000, 0)
    model = hg.ResampledClassifier(hg.RandomForestClassifier(60), method="over", random_state=0).fit(X, y)
    predictions = model.estimator_.oob_decision_function_[:, 1]
    assert roc_auc_score(y[~np.isnan(predictions)], predictions[~np.isnan(predictions)]) < 0.6


def test_a_pipeline_inside_it_saves_and_loads(tmp_path):
    X, y = _rare(0, 100, 2)
    model = hg.ResampledClassifier(make_pipeline(hg.Scaler(), hg.RandomForestClassifier(5))).fit(X, y)
    hg.save(model, tmp_path / "model")
    np.testing.assert_array_equal(hg.load(tmp_path / "model").predict_proba(X), model.predict_proba(X))


def test_it_offers_what_its_classifier_offers():
    X, y = _rare(0, 100, 5)
    model = hg.ResampledClassifier(LinearSVC()).fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert not hasattr(model, "explain_prediction")
    np.testing.assert_array_equal(model.decision_function(X) > 0, y)
    with pytest.raises(hg.InputError, match="must be None, or a classifier"):
        hg.ResampledClassifier(hg.RandomForestRegressor()).fit(X, y)


def test_the_classifiers_own_categories_are_not_blended():
    model = hg.ResampledClassifier(hg.RandomForestClassifier(5, categorical=[0]))
    assert model.fit(np.c_[[1, 5, 9] * 4], [0] * 9 + [1] * 3).estimator_.schema_.columns[0].levels == ("1", "5", "9")
