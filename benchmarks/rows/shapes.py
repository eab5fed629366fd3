"""Other shapes than the headline rows have: wide, of many classes, of many levels, small, and a single row."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import haogua as hg
from benchmarks.accuracy import ACCURACY
from benchmarks.classifying import AUC, fitting, quality_of
from benchmarks.data import Split, dense, flights, letter, many_levels, reference_table, wide
from benchmarks.ensembles import as_codes, boosters, categories_of, forests
from benchmarks.harness import Contender, Row

_ROWS_BEHIND_ONE_PREDICTION = 20_000


def _fits(shape: str, data: Callable[[], Split], rounds: int, n_trees: int, judged: dict[str, Any]) -> list[Row]:
    entries = {
        f"boosting fit, {shape}; {rounds} rounds of 31 leaves": lambda: boosters(data(), rounds, 31),
        f"forest fit, {shape}; {n_trees} full trees": lambda: forests(data(), n_trees),
    }
    return [Row(name, partial(fitting, own), 1, 1, **judged) for name, own in entries.items()]


def _logistic(data: Split) -> dict[str, tuple[Any, Split]]:
    peer = LogisticRegression(max_iter=1000)
    if categories := categories_of(data.X):
        one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        peer = make_pipeline(make_column_transformer((one_hot, categories), remainder=StandardScaler()), peer)
    return {"haogua": (hg.LogisticRegression(), data), "scikit-learn": (peer, data)}


def _quickest_call(name: str, model: Any, row: Any) -> Callable[[], Any]:
    """As a service would ask: through the library's own interface where it has one, without joblib's threads."""
    if name.startswith("LightGBM"):
        return partial(model.booster_.predict, row, num_threads=1)
    if name == "XGBoost":
        return partial(model.get_booster().inplace_predict, row)
    if name == "scikit-learn" and hasattr(model, "estimators_"):
        model.set_params(n_jobs=1)
    if name != "haogua" and hasattr(model, "n_estimators") and categories_of(row):  # a forest that takes only codes
        return lambda: model.predict_proba(as_codes(row))
    return partial(model.predict_proba, row)


def _one_row(entries: Callable[[Split], dict[str, Any]], table: Callable[[], Split]) -> dict[str, Contender]:
    def contender(name: str, model: Any, data: Split) -> Contender:
        calls = []
        return Contender(
            lambda: calls[0](),
            lambda _: quality_of(model, data),
            set_up=lambda: calls.append(_quickest_call(name, model.fit(data.X, data.y), table().X_test[:1].copy())),
        )

    return {name: contender(name, *own) for name, own in entries(table().head(_ROWS_BEHIND_ONE_PREDICTION)).items()}


ROWS = [
    *_fits("wide 5,000 × 2,000", wide, 20, 50, AUC),
    *(_fits("letter 16,000, 26 classes", letter, 30, 100, ACCURACY) if reference_table("letter") else []),
    *_fits("100,000 with a category of 4,000 levels", many_levels, 100, 30, AUC),
    *_fits("small 500", lambda: dense().head(500), 100, 100, AUC),
    *(
        Row(f"{family} predict, one row of {form}", partial(_one_row, entries, table), 1, 1, **AUC)
        for family, entries in {"boosting": boosters, "forest": forests, "logistic": _logistic}.items()
        for form, table in {"an array (dense)": dense, "a pandas frame (flights)": flights}.items()
    ),
]
