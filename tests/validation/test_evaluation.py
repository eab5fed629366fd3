import json
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics as sk
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from haogua import HaoguaWarning, InputError, Working, evaluate


class GivenChances:
    """A classifier of two classes whose only feature is the chance of the second."""

    def __init__(self, classes=("ok", "sick")):
        self.classes_ = np.array(classes)

    def predict_proba(self, X):
        return np.column_stack([1 - X[:, 0], X[:, 0]])

    def predict(self, X):
        return self.classes_[(X[:, 0] > 0.5).astype(int)]


class GivenNumbers:
    def predict(self, X):
        return X[:, 0]


def column(*values):
    return np.array(values, float).reshape(-1, 1)


# Three of the four sick are found, with two false alarms among the six others.
CHANCES = column(0.9, 0.8, 0.6, 0.3, 0.7, 0.55, 0.4, 0.2, 0.1, 0.1)
HEALTH = ["sick"] * 4 + ["ok"] * 6


def test_two_classes_by_hand():
    result = evaluate(GivenChances(), CHANCES, HEALTH)
    assert isinstance(result, Working)
    assert result.pos_label == "sick"
    assert result.metrics == pytest.approx(
        {
            "accuracy": 7 / 10,
            "precision": 3 / 5,
            "recall": 3 / 4,
            "f1": 6 / 9,
            "f_beta": 15 / 21,
            "tpr": 3 / 4,
            "fpr": 2 / 6,
            "fnr": 1 / 4,
            "tnr": 4 / 6,
            "auc": (6 + 6 + 5 + 3) / 24,
            "average_precision": (1 + 1 + 3 / 4 + 4 / 7) / 4,
            "ks": 3 / 4 - 1 / 6,
            "log_loss": -math.log(0.9 * 0.8 * 0.6 * 0.3 * 0.3 * 0.45 * 0.6 * 0.8 * 0.9 * 0.9) / 10,
        }
    )
    assert result["confusion"].rows() == [("ok", 4, 2), ("sick", 1, 3)]
    assert (2 / 6, 3 / 4) in result["roc"].select("fpr", "tpr").rows()
    assert (0.6, 3 / 4, 3 / 4) in result["precision_recall"].select("threshold", "recall", "precision").rows()


def test_the_baseline_ignores_the_features():
    result = evaluate(GivenChances(), CHANCES, HEALTH)
    assert list(result.baseline) == list(result.metrics) == result["metrics"]["metric"].to_list()
    expected = {"accuracy": 0.6, "recall": 0, "auc": 0.5, "average_precision": 0.4}
    assert {name: result.baseline[name] for name in expected} == pytest.approx(expected)
    assert result.baseline["log_loss"] == pytest.approx(-0.4 * math.log(0.4) - 0.6 * math.log(0.6))
    assert result.baseline["precision"] is None


def test_the_positive_class_is_the_rarer_unless_named_and_is_always_printed():
    rarer_first = evaluate(GivenChances(("sick", "well")), 1 - CHANCES, ["sick"] * 4 + ["well"] * 6)
    assert rarer_first.metrics == pytest.approx(evaluate(GivenChances(), CHANCES, HEALTH).metrics)
    assert 'to be found, is "sick"' in str(rarer_first)

    named = evaluate(GivenChances(), CHANCES, HEALTH, pos_label="ok", beta=0.5)
    assert (named.metrics["precision"], named.metrics["recall"]) == pytest.approx((4 / 5, 4 / 6))
    assert named.metrics["f_beta"] == pytest.approx(1.25 * 4 / (1.25 * 4 + 0.25 * 2 + 1))
    assert "正类（要找出的类别）是“ok”" in named.to_text("zh")


@pytest.fixture(scope="module")
def iris():
    X, y = load_iris(return_X_y=True)
    X, y = X[20:, :2], y[20:]
    return make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y), X, y


def test_many_classes_get_scikit_learns_macro_average(iris):
    model, X, y = iris
    weights = np.random.default_rng(0).uniform(0.1, 2, len(y))
    result = evaluate(model, X, y, sample_weight=weights)
    predicted, proba = model.predict(X), model.predict_proba(X)
    macro = {"average": "macro", "sample_weight": weights}
    expected = {
        "accuracy": sk.accuracy_score(y, predicted, sample_weight=weights),
        "precision": sk.precision_score(y, predicted, **macro),
        "recall": sk.recall_score(y, predicted, **macro),
        "f1": sk.f1_score(y, predicted, **macro),
        "f_beta": sk.fbeta_score(y, predicted, beta=2, **macro),
        "auc": sk.roc_auc_score(y, proba, multi_class="ovr", **macro),
        "average_precision": sk.average_precision_score(y, proba, **macro),
        "log_loss": sk.log_loss(y, proba, sample_weight=weights),
    }
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected)
    each = sk.recall_score(y, predicted, average=None, sample_weight=weights)
    assert result["classes"]["recall"].to_list() == pytest.approx(each)
    assert result.pos_label is None


def test_one_of_many_classes_can_be_the_positive_one(iris):
    model, X, y = iris
    result = evaluate(model, X, y, pos_label="2")
    assert result.metrics["precision"] == pytest.approx(sk.precision_score(y == 2, model.predict(X) == 2))


def test_a_class_that_is_never_predicted_lowers_the_mean_precision(iris):
    _, X, y = iris
    result = evaluate(DummyClassifier().fit(X, y), X, y)
    assert result.metrics["precision"] == pytest.approx(50 / 130 / 3)
    assert result["classes"]["precision"].null_count() == 2


def test_decision_values_give_an_auc_but_no_log_loss(iris):
    _, X, y = iris
    model = SVC().fit(X, y == 2)
    result = evaluate(model, X, y == 2)
    assert result.metrics["auc"] == pytest.approx(sk.roc_auc_score(y == 2, model.decision_function(X)))
    assert result.metrics["log_loss"] is None
    assert "gives no probabilities" in str(result)


def test_numbers_by_hand():
    result = evaluate(GivenNumbers(), column(2, 2, 5, 6, 10), [1, 2, 4, 8, 10])
    r2 = 1 - 6 / 60
    expected = {"mae": 0.8, "mse": 1.2, "rmse": 1.2**0.5, "mape": 1.5 / 5, "r2": r2, "adjusted_r2": 1 - 0.1 * 4 / 3}
    assert result.metrics == pytest.approx(expected)
    assert (result.baseline["mae"], result.baseline["mse"], result.baseline["r2"]) == pytest.approx((3.2, 12, 0))


@pytest.mark.parametrize(
    ("model", "X", "y", "undefined", "reason"),
    [
        (GivenNumbers(), column(1, 2, 3), [0, 2, 4], {"mape"}, "divides by the true value"),
        (GivenNumbers(), column(1, 2, 3), [2, 2, 2], {"r2", "adjusted_r2"}, "all the same"),
        (GivenNumbers(), column(1), [2], {"r2", "adjusted_r2"}, "all the same"),
        (GivenNumbers(), column(1, 2), [1, 3], {"adjusted_r2"}, "two more rows"),
        (GivenChances(), column(0.1, 0.2), ["ok", "sick"], {"precision"}, 'never predicts "sick"'),
        (
            GivenChances(),
            column(0.1, 0.9),
            ["ok", "ok"],
            {"recall", "tpr", "fnr", "auc", "average_precision", "ks"},
            'no row is really "sick"',
        ),
    ],
)
def test_an_undefined_metric_is_none_and_the_working_says_why(model, X, y, undefined, reason):
    result = evaluate(model, X, y)
    assert {name for name, value in result.metrics.items() if value is None} == undefined
    assert reason in result.to_text(width=500)
    assert "没有定义" in result.to_html("zh")
    assert json.loads(json.dumps(result.figures(), allow_nan=False))["metrics"] == result.metrics


@pytest.mark.parametrize("model", [GivenChances((0, 1)), GivenNumbers()])
def test_a_weight_of_two_is_the_row_twice(model):
    y, weights = np.array([1] * 4 + [0] * 6), np.array([2, 1, 0, 1, 3, 1, 1, 2, 1, 1])
    weighted = evaluate(model, CHANCES, y, sample_weight=weights)
    repeated = evaluate(model, CHANCES.repeat(weights, axis=0), y.repeat(weights))
    assert weighted.metrics == pytest.approx(repeated.metrics)
    assert weighted.baseline == pytest.approx(repeated.baseline)


def test_weights_that_sum_to_one_change_nothing():
    y = np.arange(10) + 1
    weighted, plain = (evaluate(GivenNumbers(), CHANCES, y, sample_weight=w) for w in (np.full(10, 0.1), None))
    assert weighted.metrics == pytest.approx(plain.metrics)
    assert weighted.figures()["headline"]["interval"] == pytest.approx(plain.figures()["headline"]["interval"])


@pytest.mark.parametrize(
    "y",
    [
        [1, None, 0, float("nan"), 0],
        ["1", pd.NA, "0", None, "0"],
        np.array([1, np.nan, 0, np.nan, 0]),
        pd.Series([1, None, 0, None, 0], dtype="Int64", index=[9, 8, 7, 6, 5]),
        pd.Series(["1", None, "0", None, "0"], dtype="category"),
        pl.Series([1, None, 0, None, 0]),
        pl.DataFrame({"y": ["1", None, "0", None, "0"]}),
        pa.array([1, None, 0, None, 0]),
    ],
)
def test_labels_match_by_value_and_missing_ones_are_left_out(y):
    with pytest.warns(HaoguaWarning, match="missing: 2"):
        result = evaluate(GivenChances((0, 1)), column(0.9, 0.9, 0.9, 0.9, 0.1), y)
    assert result["confusion"].rows() == [("0", 1, 1), ("1", 0, 1)]


def test_a_label_that_the_model_never_saw_counts_as_a_mistake():
    with pytest.warns(HaoguaWarning, match='never saw "dead"'):
        result = evaluate(GivenChances(), column(0.9, 0.1, 0.9, 0.1), ["sick", "ok", "dead", "ok"])
    assert result.metrics["accuracy"] == 0.75
    assert result["confusion"].row(2) == ("dead", 0, 1, 0)


@pytest.mark.parametrize(
    ("model", "y", "options", "message"),
    [
        (GivenChances(), HEALTH[:9], {}, "length of y is 9"),
        (GivenChances(), [None] * 10, {}, "No row has a true value"),
        (GivenChances(), list("ababababab"), {}, "not the classes that the model knows"),
        (GivenChances(), np.ones((10, 2)), {}, "one column"),
        (GivenChances(), "sick", {}, "one column"),
        (GivenChances(), HEALTH, {"pos_label": "ill"}, 'Choose from "ok", "sick"'),
        (GivenChances(), HEALTH, {"beta": 0}, "beta must be"),
        (GivenChances(), HEALTH, {"sample_weight": [-1] * 10}, "negative"),
        (GivenChances(), HEALTH, {"sample_weight": [1] * 3}, "one weight for each"),
        (GivenNumbers(), HEALTH, {}, 'has "sick"'),
        (GivenNumbers(), [np.inf] * 10, {}, "infinity"),
        (GivenNumbers(), range(10), {"pos_label": 1}, "predicts numbers"),
        (LinearRegression().fit(CHANCES, np.ones((10, 2))), range(10), {}, "several targets"),
    ],
)
def test_bad_input_is_refused_with_its_cause(model, y, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(model, CHANCES, y, **options)
