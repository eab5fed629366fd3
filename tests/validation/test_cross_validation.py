import datetime as dt

import numpy as np
import polars as pl
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import mean_squared_error, roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from haogua.explain.evaluation.working import cross_validated
from haogua.validation.cross_validation import cross_validate
from haogua.validation.folds import plan_folds


def validated(model, X, y, time=None):
    X, y = pl.DataFrame(X, orient="row"), pl.Series("y", y)
    return cross_validate(model, X, y, plan_folds(X, y, stratify=not y.dtype.is_float(), time=time))


def standing(result):
    return cross_validated(result).figures()["headline"]["standing"]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_pooled_scores_are_those_of_scikit_learns_out_of_fold_predictions(random):
    X = random.normal(size=(103, 3))
    y = X[:, 0] + random.normal(size=103)
    result = validated(LinearRegression(), X, y)
    folds = PredefinedSplit(result.plan.folds)
    expected = mean_squared_error(y, cross_val_predict(LinearRegression(), X, y, cv=folds))
    assert cross_validated(result).metrics["mse"] == pytest.approx(expected)

    labels = np.where(y > 0.5, "a", "b")
    result = validated(LogisticRegression(), X, labels)
    folds = PredefinedSplit(result.plan.folds)
    proba = cross_val_predict(LogisticRegression(), X, labels, cv=folds, method="predict_proba")
    assert cross_validated(result).metrics["auc"] == pytest.approx(roc_auc_score(labels == "a", proba[:, 0]))
    assert standing(result) == "better"


def test_folds_spread_each_class_of_a_sorted_table_and_follow_the_seed():
    X, y = pl.DataFrame({"x": range(100)}), pl.Series("y", ["a"] * 90 + ["b"] * 10)
    first, again, other = (plan_folds(X, y, stratify=True, seed=seed).folds for seed in (0, 0, 1))
    assert np.bincount(first[:90]).tolist() == [18] * 5
    assert np.bincount(first[90:]).tolist() == [2] * 5
    assert (first == again).all()
    assert (first != other).any()


def test_a_large_table_gets_fewer_folds():
    X = pl.DataFrame({"x": np.arange(100_001)})
    assert plan_folds(X, X["x"].rename("y"), stratify=False).count == 3


def test_every_step_of_a_pipeline_is_fitted_inside_the_folds(random):
    X, y = random.normal(size=(100, 300)), np.arange(100) < 10
    chosen_on_all_rows = SelectKBest(k=10).fit_transform(X, y)
    assert cross_validated(validated(GaussianNB(), chosen_on_all_rows, y)).metrics["auc"] > 0.85
    result = validated(make_pipeline(SelectKBest(k=10), GaussianNB()), X, y)
    assert cross_validated(result).metrics["auc"] < 0.7
    assert standing(result) in ("no_better", "unproven")


def test_fifteen_rows_of_noise_never_beat_the_baseline(random):
    for _ in range(10):
        result = validated(KNeighborsClassifier(1), random.normal(size=(15, 2)), random.permutation(15) % 2)
        assert standing(result) in ("no_better", "unproven")
        assert "too few rows (15)" in str(cross_validated(result))


@pytest.mark.parametrize("columns", [1, 4])
def test_duplicates_of_a_row_stay_in_one_fold(random, columns):
    order = random.permutation(450) % 150
    X, y = random.normal(size=(150, columns))[order], random.integers(2, size=150)[order]
    result = validated(KNeighborsClassifier(1), X, y)
    assert result.plan.duplicates == 300
    assert cross_validated(result).metrics["accuracy"] == pytest.approx(0.5, abs=0.12)
    assert standing(result) in ("no_better", "unproven")


def test_rows_that_repeat_by_nature_get_ordinary_folds(random):
    X = random.integers(2, size=(1000, 2))
    result = validated(DecisionTreeClassifier(), X, X[:, 0] ^ X[:, 1])
    assert result.plan.duplicates == 0
    assert cross_validated(result).metrics["accuracy"] == 1


def test_a_class_with_one_row_is_scored_and_named(random):
    y = ["A"] * 8 + ["B"] + ["C"] * 8
    result = validated(DecisionTreeClassifier(), np.c_[[0] * 8 + [50] + [10] * 8] + random.random((17, 1)), y)
    assert cross_validated(result).metrics["accuracy"] == pytest.approx(16 / 17)
    assert 'fewer than 5 each: "B".' in cross_validated(result).to_text(width=500)


@pytest.mark.parametrize("model", [LogisticRegression(), SVC()])
def test_a_fold_may_be_left_with_one_class(random, model):
    result = validated(model, random.normal(size=(10, 2)), ["A"] * 9 + ["B"])
    assert cross_validated(result)["confusion"].row(1) == ("B", 1, 0)


def test_a_drifting_series_is_scored_against_its_latest_level(random):
    days = random.permutation(200) // 2
    dates = pl.Series("day", [dt.date(2024, 1, 1) + dt.timedelta(int(day)) for day in days])
    result = validated(DecisionTreeRegressor(), np.c_[days], days + random.normal(0, 0.1, 200), dates)
    assert result.start == "2024-02-20"
    # Ten days ahead of the last known one, on a slope of 1.
    assert cross_validated(result).metrics["mae"] == pytest.approx(5.5, abs=0.2)
    assert cross_validated(result).baseline["mae"] == pytest.approx(5.5, abs=0.2)
    assert standing(result) != "better"
