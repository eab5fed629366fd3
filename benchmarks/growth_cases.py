"""The work whose growth is measured. Models have their default settings, unless the name says otherwise."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from sklearn.pipeline import make_pipeline

import haogua as hg
from benchmarks.data import normal_table


class Shape(NamedTuple):
    rows: int
    columns: int = 20
    levels: int = 0
    """Of one more column, a category."""


Prepare: TypeAlias = Callable[[Shape, str], Callable[[], Any]]
"""Given a shape and an empty folder, it returns the work."""


class Case(NamedTuple):
    name: str
    prepare: Prepare
    shape: Shape
    needs: str = "n"
    grows: Literal["rows", "columns", "levels"] = "rows"


LARGE_BOOSTING = Shape(5_000_000, 28)


def large_boosting(form: str, n_rows: int) -> Callable[[], Any]:
    """One column of the pandas frame is a category. The polars frame is in chunks, as when read from a file."""
    X, y = normal_table(n_rows, LARGE_BOOSTING.columns)
    if form == "pandas":
        import pandas as pd

        X = pd.DataFrame(X).add_prefix("x").assign(x27=pd.Categorical.from_codes(np.arange(n_rows) % 3, list("abc")))
    elif form == "polars":
        X = pl.concat([pl.DataFrame(part, orient="row") for part in np.array_split(X, 20)], rechunk=False)
    return partial(hg.GradientBoostingClassifier(10, max_leaf_nodes=63, random_state=0).fit, X, y)


def _table(shape: Shape) -> tuple[pl.DataFrame, Any]:
    X, y = normal_table(shape.rows, shape.columns)
    frame = pl.DataFrame(X.astype(np.float64), orient="row")
    if shape.levels:
        names = pl.Series([f"level {number}" for number in range(shape.levels)])
        frame = frame.with_columns(kind=names.gather(np.random.default_rng(0).integers(len(names), size=shape.rows)))
    return frame, y


def _fitting(make: Callable[[], Any], *, predicts: bool = False) -> Prepare:
    def prepare(shape: Shape, _: str) -> Callable[[], Any]:
        (X, y), model = _table(shape), make()
        if "random_state" in model.get_params():
            model.set_params(random_state=0)
        return (lambda: model.fit(X, y).predict(X)) if predicts else partial(model.fit, X, y)

    return prepare


def _dbscan(shape: Shape, _: str) -> Callable[[], Any]:
    points = np.random.default_rng(0).random((shape.rows, 2))
    return partial(hg.DBSCAN(2 / shape.rows**0.5).fit, points)


def _preparing(shape: Shape, _: str) -> Callable[[], Any]:
    X, y = _table(shape)
    X = X.with_columns(pl.when(pl.col(name) < 2).then(name) for name in X.select(pl.col(pl.Float64)).columns)
    return partial(make_pipeline(hg.Imputer(), hg.OutlierSmoother(), hg.Scaler(), hg.Discretizer()).fit_transform, X, y)


def _reading(shape: Shape, folder: str, *, separator: str = ",", **style: Any) -> Callable[[], Any]:
    path = Path(folder, "table.csv")
    _table(shape)[0].write_csv(path, separator=separator, float_precision=6, **style)
    return partial(hg.read_table, path)


def _reading_timestamps(shape: Shape, folder: str) -> Callable[[], Any]:
    path, seconds = Path(folder, "table.csv"), np.random.default_rng(0).integers(2**31, size=shape[:2])
    pl.DataFrame(seconds * 1000).cast(pl.Datetime("ms")).write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
    return partial(hg.read_table, path)


def _describing(shape: Shape, _: str) -> Callable[[], Any]:
    X, y = _table(shape)
    return lambda: hg.describe(X.with_columns(y=y), "y").to_html()


def _reporting(shape: Shape, _: str) -> Callable[[], Any]:
    X, y = _table(shape)
    return lambda: hg.report(hg.GradientBoostingClassifier(30), X, y).to_html()


_BOOSTING = "boosting, 50 rounds", _fitting(lambda: hg.GradientBoostingClassifier(50, max_leaf_nodes=31))
_FOREST = "forest, 20 trees", _fitting(lambda: hg.RandomForestClassifier(20))
_CART = "CART", _fitting(lambda: hg.DecisionTreeClassifier())
_LOGISTIC = "logistic regression", _fitting(lambda: hg.LogisticRegression())

CASES = [
    Case(*_BOOSTING, Shape(50_000)),
    Case(*_FOREST, Shape(20_000), "n log n"),
    Case(*_CART, Shape(20_000), "n log n"),
    Case("ID3", _fitting(lambda: hg.ID3Classifier()), Shape(5000), "n log n"),
    Case("C4.5", _fitting(lambda: hg.C45Classifier()), Shape(5000), "n log n"),
    Case("AdaBoost", _fitting(lambda: hg.AdaBoostClassifier()), Shape(20_000), "n log n"),
    Case("bagging", _fitting(lambda: hg.BaggingClassifier()), Shape(5000), "n log n"),
    Case("least squares", _fitting(lambda: hg.LinearRegression()), Shape(100_000)),
    Case("lasso", _fitting(lambda: hg.Lasso(0.01)), Shape(100_000)),
    Case(*_LOGISTIC, Shape(100_000)),
    Case("Bayesian regression", _fitting(lambda: hg.BayesianLinearRegression()), Shape(100_000)),
    Case("naive Bayes", _fitting(lambda: hg.NaiveBayes(), predicts=True), Shape(100_000)),
    Case("kNN, every row a query", _fitting(lambda: hg.KNeighborsClassifier(), predicts=True), Shape(5000), "n²"),
    Case("SVC", _fitting(lambda: hg.SVC()), Shape(2000), "n²"),
    Case("network, 10 epochs", _fitting(lambda: hg.MLPClassifier(max_iter=10)), Shape(20_000)),
    Case("PCA", _fitting(lambda: hg.PCA()), Shape(100_000)),
    Case("LDA", _fitting(lambda: hg.LinearDiscriminantAnalysis()), Shape(100_000)),
    Case("k-means, 20 rounds", _fitting(lambda: hg.KMeans(8, n_init=1, max_iter=20, tol=0)), Shape(50_000)),
    Case("mixture, 10 rounds", _fitting(lambda: hg.GaussianMixture(4, max_iter=10, tol=0)), Shape(10_000)),
    Case("DBSCAN, two columns", _dbscan, Shape(50_000), "n log n"),
    Case("agglomerative", _fitting(lambda: hg.AgglomerativeClustering()), Shape(1000), "n²"),
    Case("t-SNE", _fitting(lambda: hg.TSNE()), Shape(1000), "n, and n² for neighbours"),
    Case("Isomap", _fitting(lambda: hg.Isomap()), Shape(500), "n² log n"),
    Case("MDS", _fitting(lambda: hg.MDS()), Shape(300), "n²"),
    Case("Relief", _fitting(lambda: hg.Relief()), Shape(2000), "n²"),
    Case("selection by a model", _fitting(lambda: hg.EmbeddedSelector()), Shape(5000)),
    Case("preparing: fill, clip, scale, cut", _preparing, Shape(50_000), "n log n"),
    Case("Auto", _fitting(lambda: hg.AutoClassifier()), Shape(1000), "n log n"),
    Case("reading numbers", _reading, Shape(50_000)),
    Case("reading decimal commas", partial(_reading, separator=";", decimal_comma=True), Shape(10_000)),
    Case("reading timestamps", _reading_timestamps, Shape(20_000, 5)),
    Case("describe", _describing, Shape(50_000, levels=30), "n log n"),
    Case("report on boosting", _reporting, Shape(10_000, levels=30)),
    Case(*_BOOSTING, Shape(5000, 50), grows="columns"),
    Case(*_FOREST, Shape(5000, 100), grows="columns"),
    Case(*_LOGISTIC, Shape(10_000, 100), "n²", "columns"),
    Case("reading numbers", _reading, Shape(50, 5000), grows="columns"),
    Case("describe", _describing, Shape(2000, 100), grows="columns"),
    Case(*_BOOSTING, Shape(50_000, levels=400), grows="levels"),
    Case(*_FOREST, Shape(50_000, levels=400), grows="levels"),
    Case(*_CART, Shape(50_000, levels=400), grows="levels"),
]
