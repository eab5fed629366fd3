"""Contenders that fit a classifier and predict the test rows, timed together and judged by accuracy."""

from typing import Any

from sklearn.base import clone

from benchmarks.data import Split
from benchmarks.harness import Contender

ACCURACY: dict[str, Any] = {"measure": "accuracy", "slack": 0.005}


def fitting_and_predicting(models: dict[str, Any], data: Split) -> dict[str, Contender]:
    def contender(model: Any) -> Contender:
        return Contender(
            lambda: clone(model).fit(data.X, data.y).predict(data.X_test),
            lambda predicted: (predicted == data.y_test).mean(),
        )

    return {name: contender(model) for name, model in models.items()}
