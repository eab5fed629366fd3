"""Neighbours, naive Bayes, support vector machines and networks on real tables."""

import json
from fractions import Fraction
from functools import cache

import numpy as np
import polars as pl
import pytest
from sklearn import naive_bayes, neighbors, neural_network, svm
from sklearn.base import clone
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import haogua as hg

TARGETS = {"letter": "lettr", "spam": "type"}
# A few thousand rows and a few dozen epochs keep the peers quick.
MOST_TRAINING_ROWS = 5000
BRISK = {"max_iter": 60, "learning_rate_init": 0.005, "random_state": 0}
TWINS = {
    "knn": (hg.KNeighborsClassifier(scale=True), neighbors.KNeighborsClassifier(algorithm="brute")),
    "naive-bayes": (hg.NaiveBayes(), naive_bayes.GaussianNB()),
    "svm": (hg.SVC(scale=True), svm.SVC()),
    "mlp": (hg.MLPClassifier(**BRISK), neural_network.MLPClassifier(**BRISK)),
}


@cache
def split(folder, name):
    table = pl.read_parquet(folder / "tables" / f"{name}.parquet")
    X, y = table.drop(TARGETS[name]).to_numpy().astype(float), table[TARGETS[name]].cast(pl.String).to_numpy()
    size = min(MOST_TRAINING_ROWS, len(y) // 2)
    X, X_test, y, y_test = train_test_split(X, y, train_size=size, stratify=y, random_state=0)
    return (X, y), (X_test[:6000], y_test[:6000])


def accuracy(model, training, test):
    """A network's is the mean over three seeds, since one seed against another can differ by half a point."""
    seeded = [key for key, value in model.get_params().items() if key.endswith("random_state") and value is not None]
    runs = [dict.fromkeys(seeded, seed) for seed in range(3 if seeded else 1)]
    return np.mean([model.set_params(**run).fit(*training).score(*test) for run in runs])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize("family", TWINS)
def test_accuracy_is_within_half_a_point_of_the_twin(reference_data, family, name):
    (training, test), (ours, twin) = split(reference_data, name), map(clone, TWINS[family])
    twin = twin if family == "naive-bayes" else make_pipeline(StandardScaler(), twin)
    assert accuracy(ours, training, test) >= accuracy(twin, training, test) - 0.005


@pytest.mark.parametrize(("method", "least_gain"), [("lmnn", 0.02), ("sums", 0.005)])
def test_metric_learning_raises_the_accuracy_of_neighbours_on_letter(reference_data, method, least_gain):
    training, test = split(reference_data, "letter")
    plain = max(hg.KNeighborsClassifier(scale=scale).fit(*training).score(*test) for scale in (False, True))
    learned = make_pipeline(hg.MetricLearner(method, random_state=0), hg.KNeighborsClassifier())
    assert learned.fit(*training).score(*test) > plain + least_gain


def test_the_watermelon_example_of_naive_bayes(reference_data):
    folder = reference_data / "reference" / "watermelon"
    book = json.loads((folder / "figures.json").read_text("utf-8"))["naive_bayes_3.0"]
    table, row = pl.read_csv(folder / "watermelon-3.0.csv"), book["test_row"]
    plain, smoothed, by_n = (
        hg.NaiveBayes(alpha, ddof=ddof).fit(table.drop("编号", "好瓜"), table["好瓜"])
        for alpha, ddof in [(0, 1), (1, 1), (0, 0)]
    )
    assert plain.predict([row]).tolist() == [book["prediction"]]
    for position, label in enumerate(plain.classes_):
        own, working = book[label], plain.explain_prediction(row)
        factors = dict(working["factors"].select("column", f"class={label}").rows())
        assert {column: factors[column] for column in own["counts"]} == own["counts"]
        assert working["posterior"]["product"][position] == pytest.approx(own["score"]["computed"])
        product = by_n.explain_prediction(row)["posterior"]["product"][position]
        assert product == pytest.approx(own["score_if_variance_divides_by_n"])
        for column, figures in own["gaussian"].items():
            bell = plain.explain()["gaussians"].filter(pl.col("class") == label, column=column)
            expected = [figures["mean"]["computed"], figures["sd"]["computed"]]
            np.testing.assert_allclose(bell.select("mean", "deviation").row(0), expected)
            assert float(factors[column]) == pytest.approx(figures["density"]["computed"], rel=5e-4)
        assert smoothed.class_prior_[position] == pytest.approx(own["laplace_prior"]["computed"])
        fractions = smoothed.explain_prediction(row)["factors"][f"class={label}"][1:7]
        assert [float(Fraction(text)) for text in fractions] == pytest.approx(
            list(own["laplace_conditionals"].values())
        )
