"""The held-out loss of `Auto*` beside other libraries at their defaults, on real tables.

    python -m benchmarks.auto losses.json catboost chimeraboost lightgbm xgboost boosting quick normal best
    python -m benchmarks.auto timed.json --small --folds 1 --time-limit 120 best autogluon

The peers must be installed. Each result is added to the JSON file and not computed again, so the libraries may be run
from different environments. The loss is log loss or RMSE, averaged over three folds.
"""

import argparse
import importlib
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

from benchmarks.auto_tables import CLASSES, HELD_OUT, TUNING, Table
from benchmarks.printing import markdown

_EFFORTS = ("quick", "normal", "best")
_PEERS = {"catboost": "CatBoost", "chimeraboost": "ChimeraBoost", "lightgbm": "LGBM", "xgboost": "XGB"}
_MAX_SMALL_CELLS = 25_000
_MIN_PROBA = 1e-4


def _haogua(name: str, kind: str, X: pd.DataFrame, y: Any, new: pd.DataFrame, time_limit: float | None) -> Any:
    import haogua as hg

    if name in _EFFORTS:
        model = getattr(hg, f"Auto{kind}")(effort=name, time_limit=time_limit)
    else:
        model = getattr(hg, f"GradientBoosting{kind}")(random_state=0)
    return _predicted(model.fit(X, y), kind, new)


def _peer(name: str, kind: str, X: pd.DataFrame, y: Any, new: pd.DataFrame, time_limit: float | None) -> Any:
    model, words = getattr(importlib.import_module(name), _PEERS[name] + kind), list(X.select_dtypes(exclude="number"))
    both = pd.concat([X, new]).fillna(dict.fromkeys(words, "blank"))
    if name in ("lightgbm", "xgboost"):
        both = both.astype(dict.fromkeys(words, "category")).set_axis(list(map(str, range(X.shape[1]))), axis=1)
        model = model(verbose=-1) if name == "lightgbm" else model(enable_categorical=True)
        return _predicted(model.fit(both[: len(X)], y), kind, both[len(X) :])
    both = both.astype(dict.fromkeys(words, object))
    model = model(verbose=0, allow_writing_files=False) if name == "catboost" else model(random_state=0)
    model.fit(both[: len(X)], y, cat_features=[X.columns.get_loc(word) for word in words] or None)
    return _predicted(model, kind, both[len(X) :])


def _autogluon(name: str, kind: str, X: pd.DataFrame, y: Any, new: pd.DataFrame, time_limit: float | None) -> Any:
    from autogluon.tabular import TabularPredictor

    problem = "regression" if kind == "Regressor" else "binary" if y.max() == 1 else "multiclass"
    with tempfile.TemporaryDirectory() as folder:
        model = TabularPredictor("label", problem, "rmse" if kind == "Regressor" else "log_loss", folder, verbosity=0)
        return _predicted(model.fit(X.assign(label=y), presets="best_quality", time_limit=time_limit), kind, new)


def _predicted(model: Any, kind: str, X: pd.DataFrame) -> Any:
    return np.asarray(model.predict(X) if kind == "Regressor" else model.predict_proba(X))


def measure(name: str, table: Table, n_folds: int, time_limit: float | None) -> tuple[float, float]:
    """The mean loss, and the CPU seconds of all the folds."""
    (X, y), kind = table.load(), "Classifier" if table in CLASSES else "Regressor"
    fit = _autogluon if name == "autogluon" else _peer if name in _PEERS else _haogua
    folds = (KFold if kind == "Regressor" else StratifiedKFold)(3, shuffle=True, random_state=0).split(X, y)
    losses, started = [], time.process_time()
    for old, new in list(folds)[:n_folds]:
        predicted = fit(name, kind, X.iloc[old], y[old], X.iloc[new], time_limit)
        if kind == "Regressor":
            losses.append(np.sqrt(np.mean((predicted - y[new]) ** 2)))
        else:
            losses.append(-np.log(predicted[np.arange(len(new)), y[new]].clip(_MIN_PROBA)).mean())
    return float(np.mean(losses)), time.process_time() - started


def summary(results: dict[str, dict[str, list[float]]], names: list[str]) -> str:
    """Each loss divided by that of the table's best peer, and the geometric mean of those."""
    results = {model: own for model, own in results.items() if set(names) <= set(own)}
    losses = pd.DataFrame({model: [own[name][0] for name in names] for model, own in results.items()}, names)
    peers = losses.filter([*_PEERS, "autogluon"])
    ratios = losses.div((peers if len(peers.columns) else losses).min(axis=1), axis=0)
    ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean())
    rows = [[name, *(f"{ratio:.3f}" for ratio in row)] for name, row in ratios.iterrows()]
    seconds = [f"{sum(own[name][1] for name in names):.0f}" for own in results.values()]
    return markdown(["Table", *results], [*rows, ["CPU seconds", *seconds]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("store", type=Path)
    parser.add_argument("models", nargs="*", help=", ".join(["boosting", *_EFFORTS, *_PEERS, "autogluon"]))
    parser.add_argument("--tuning", action="store_true", help="use the tables on which the defaults were set")
    parser.add_argument("--small", action="store_true", help=f"only tables of up to {_MAX_SMALL_CELLS:,} cells")
    parser.add_argument("--folds", type=int, default=3, help="how many of the three folds to score")
    parser.add_argument("--time-limit", type=float, help="seconds for each fit of Auto* and AutoGluon")
    options = parser.parse_intermixed_args()
    tables = TUNING if options.tuning else HELD_OUT
    tables = [table for table in tables if not options.small or table.load()[0].size <= _MAX_SMALL_CELLS]
    results = json.loads(options.store.read_text()) if options.store.exists() else {}
    for name in options.models:
        own = results.setdefault(name, {})
        for table in (table for table in tables if table.name not in own):
            own[table.name] = measure(name, table, options.folds, options.time_limit)
            options.store.write_text(json.dumps(results))
    print(summary(results, [table.name for table in tables]))


if __name__ == "__main__":
    main()
