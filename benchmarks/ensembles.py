"""Boosters and forests of every library at equal settings, each with the data in the form that it takes."""

from typing import Any

import lightgbm
import xgboost
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

import haogua as hg
from benchmarks.data import Split
from benchmarks.harness import HAS_ONEDAL

_MOST_LEVELS_IN_SCIKIT_LEARN = 255


def boosters(data: Split, rounds: int = 100, leaves: int = 63, subsample: float = 1.0) -> dict[str, tuple[Any, Split]]:
    """At rate 0.1, without stopping, and by default with every row in every tree."""
    shared = {"n_estimators": rounds, "learning_rate": 0.1, "subsample": subsample, "random_state": 0}
    light = {**shared, "num_leaves": leaves, "subsample_freq": int(subsample < 1), "verbose": -1}
    models = {
        "haogua": hg.GradientBoostingClassifier(
            **shared, max_leaf_nodes=leaves, min_samples_leaf=20, max_features=1.0, early_stopping=False
        ),
        "LightGBM quantised": lightgbm.LGBMClassifier(**light, use_quantized_grad=True),
        "LightGBM": lightgbm.LGBMClassifier(**light),
        "XGBoost": xgboost.XGBClassifier(
            **shared, max_leaves=leaves, max_depth=0, grow_policy="lossguide", enable_categorical=True
        ),
    }
    if subsample == 1 and all(data.X[name].nunique() <= _MOST_LEVELS_IN_SCIKIT_LEARN for name in categories_of(data.X)):
        models["scikit-learn"] = HistGradientBoostingClassifier(
            max_iter=rounds, max_leaf_nodes=leaves, early_stopping=False, random_state=0
        )
    return {name: (model, data) for name, model in models.items()}


def forests(data: Split, n_trees: int = 100) -> dict[str, tuple[Any, Split]]:
    """Of full trees. The peers take no categories, so they get codes, and the time for that is free."""
    coded = data._replace(X=as_codes(data.X), X_test=as_codes(data.X_test)) if categories_of(data.X) else data
    entries = {
        "haogua": (hg.RandomForestClassifier(n_trees, random_state=0), data),
        "scikit-learn": (RandomForestClassifier(n_trees, n_jobs=-1, random_state=0), coded),
    }
    if HAS_ONEDAL:
        from sklearnex import ensemble

        entries["oneDAL"] = ensemble.RandomForestClassifier(n_trees, n_jobs=-1, random_state=0), coded
    return entries


def categories_of(X: Any) -> list[str]:
    return list(X.select_dtypes("category")) if hasattr(X, "columns") else []


def as_codes(frame: Any) -> Any:
    return frame.assign(**{name: frame[name].cat.codes for name in categories_of(frame)}).to_numpy("float32")
