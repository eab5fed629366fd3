"""Contenders that fit or apply a classifier, judged on the test rows: by AUC, or with many classes by accuracy."""

from collections.abc import Callable
from typing import Any, TypeAlias

from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from benchmarks.data import Split
from benchmarks.harness import Contender

Entries: TypeAlias = Callable[[], dict[str, tuple[Any, Split]]]
"""By name: a model, and the data in the form that it takes."""

AUC: dict[str, Any] = {"measure": "AUC", "slack": 0.002}


def quality_of(fitted: Any, data: Split) -> float:
    if len(fitted.classes_) > 2:
        return fitted.score(data.X_test, data.y_test)
    return roc_auc_score(data.y_test, fitted.predict_proba(data.X_test)[:, 1])


def fitting(entries: Entries) -> dict[str, Contender]:
    def contender(model: Any, data: Split) -> Contender:
        return Contender(lambda: clone(model).fit(data.X, data.y), lambda fitted: quality_of(fitted, data))

    return {name: contender(*entry) for name, entry in entries().items()}


def predicting(entries: Entries) -> dict[str, Contender]:
    def contender(model: Any, data: Split) -> Contender:
        return Contender(
            lambda: model.predict_proba(data.X_test),
            lambda answer: roc_auc_score(data.y_test, answer[:, 1]),
            set_up=lambda: model.fit(data.X, data.y),
        )

    return {name: contender(*entry) for name, entry in entries().items()}
