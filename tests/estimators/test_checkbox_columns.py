"""A column with a tick in some rows and a blank in the others says yes or no."""

import numpy as np
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline

import haogua as hg

X = pl.DataFrame({"年龄": np.random.default_rng(0).uniform(size=60), "加班": ["√", None, None] * 20})
Y = ["是", "否", "否"] * 20


@pytest.mark.parametrize(
    "model",
    [
        hg.LogisticRegression(),
        hg.SVC(),
        hg.KNeighborsClassifier(),
        hg.KNeighborsClassifier(metric="gower"),
        hg.KNeighborsClassifier(metric="mahalanobis"),
        make_pipeline(hg.MetricLearner("sums"), hg.KNeighborsClassifier()),
        hg.NaiveBayes(),
        hg.MLPClassifier(learning_rate_init=0.01, random_state=0),
        make_pipeline(hg.Relief(1), hg.LogisticRegression()),
    ],
    ids=repr,
)
def test_a_tick_that_decides_the_class_is_learned(model, tmp_path):
    hg.save(model.fit(X[:45], Y[:45]), tmp_path / "model.haogua")
    assert hg.load(tmp_path / "model.haogua").predict(X[45:]).tolist() == Y[45:]


def test_naive_bayes_counts_blanks_until_a_second_level_comes():
    model = hg.NaiveBayes(alpha=0).fit(X.select("加班"), Y)
    assert model.explain()["conditionals"]["class=否"].to_list() == ["0/40", "40/40"]
    assert model.explain_prediction({"加班": None})["factors"]["class=否"].to_list() == ["40/60", "40/40"]
    model.partial_fit({"加班": ["×"]}, ["否"])
    np.testing.assert_allclose(model.predict_proba({"加班": [None]}), [[41 / 61, 20 / 61]])


@pytest.mark.parametrize("metric", ["gower", "euclidean"])
def test_a_blank_differs_from_a_tick_only_where_a_table_shows_it_to_be_one(metric):
    ticked, blank = X.select("加班")[0], X.select("加班")[1]
    assert hg.distance(ticked, blank, metric, among=X.select("加班")) == 1
    assert hg.distance({"色泽": "青绿", "根蒂": "蜷缩"}, {"色泽": None, "根蒂": "蜷缩"}, metric) == 0
