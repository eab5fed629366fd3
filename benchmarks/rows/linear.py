"""Least squares and logistic regression on 500,000 rows."""

from functools import partial
from typing import Any

from sklearn import linear_model

import haogua as hg
from benchmarks.classifying import AUC, fitting
from benchmarks.data import dense
from benchmarks.harness import HAS_ONEDAL, Contender, Row


def _models(name: str) -> dict[str, Any]:
    libraries = {"haogua": hg, "scikit-learn": linear_model}
    if HAS_ONEDAL:
        from sklearnex import linear_model as onedal

        libraries["oneDAL"] = onedal
    return {label: getattr(library, name)() for label, library in libraries.items()}


def _least_squares() -> dict[str, Contender]:
    data = dense("float64")
    y = data.y.astype(float)
    return {
        label: Contender(partial(model.fit, data.X, y), lambda fitted: fitted.score(data.X_test, data.y_test))
        for label, model in _models("LinearRegression").items()
    }


def _logistic() -> dict[str, Contender]:
    return fitting(lambda: {label: (model, dense("float64")) for label, model in _models("LogisticRegression").items()})


ROWS = [
    Row("least squares, dense 500,000", _least_squares, 0.3, 1, measure="R²", slack=1e-9),
    Row("logistic regression, dense 500,000", _logistic, 0.7, 1.5, **AUC),
]
