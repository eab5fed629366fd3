"""What constraints cost in held-out loss on real tables, beside what they cost LightGBM and scikit-learn's forests.

It reads the tables in `$HAOGUA_REFERENCE_DATA/tables`. The loss is log loss for boosted classifiers, the Brier score
for forests, and otherwise the mean squared error, each over three shuffled folds.
"""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn import ensemble, metrics
from sklearn.model_selection import KFold, train_test_split

import haogua as hg
from haogua.algorithms.boosting import defaults
from haogua.algorithms.boosting.losses import SQUARED, Loss

# Each table's target, and the directions that someone who knows the subject would impose.
TABLES = {
    "adult": ("income", {"education_num": 1, "capital_gain": 1, "hours_per_week": 1}),
    "ames": ("Sale_Price", {"Gr_Liv_Area": 1, "Lot_Area": 1, "Year_Built": 1, "Total_Bsmt_SF": 1, "Garage_Area": 1}),
    "california_housing": ("median_house_value", {"median_income": 1, "total_rooms": 1, "population": -1}),
    "concrete": ("compressive_strength", {"cement": 1, "blast_furnace_slag": 1, "water": -1, "age": 1}),
    "credit_data": ("Status", {"Seniority": 1, "Income": 1, "Assets": 1, "Debt": -1, "Amount": -1, "Expenses": -1}),
    "nmes_visits": ("visits", {"chronic": 1, "school": 1}),
    "orange_juice": ("Purchase", {"LoyalCH": -1, "PriceDiff": -1, "SalePriceMM": -1, "SalePriceCH": 1}),
}
LIGHTGBM_DEFAULTS = {
    "n_estimators": 100,
    "learning_rate": 0.1,
    "max_leaf_nodes": 31,
    "min_samples_leaf": 20,
    "l2_regularization": 0.0,
}
SWEPT_ROWS, N_TREES = 20, 30


def read(name: str) -> tuple[pd.DataFrame, np.ndarray, bool]:
    X = pd.read_parquet(Path(os.environ["HAOGUA_REFERENCE_DATA"], "tables", f"{name}.parquet"))
    y = X.pop(TABLES[name][0])
    has_classes = not pd.api.types.is_numeric_dtype(y)
    X = X.astype({column: float if pd.api.types.is_numeric_dtype(X[column]) else "category" for column in X})
    return X, np.unique(y.astype(str), return_inverse=True)[1] if has_classes else y.to_numpy(float), has_classes


def predictions(model: Any, X: pd.DataFrame) -> np.ndarray:
    return model.predict_proba(X)[:, 1] if hasattr(model, "predict_proba") else model.predict(X)


def count_violations(model: Any, X: pd.DataFrame, directions: dict[str, int]) -> int:
    """Move some rows through every value of each constrained column, which crosses every threshold."""
    count = 0
    for column, direction in directions.items():
        values = np.unique(X[column].dropna())
        rows = X.sample(SWEPT_ROWS, random_state=0).iloc[np.repeat(np.arange(SWEPT_ROWS), len(values))]
        with hg.errors.quietly():
            swept = predictions(model, rows.assign(**{column: np.tile(values, SWEPT_ROWS)}))
        count += int((direction * np.diff(swept.reshape(SWEPT_ROWS, -1)) < 0).sum())
    return count


def held_out_loss(model: Any, X: pd.DataFrame, y: np.ndarray, loss: Callable[..., float]) -> float:
    folds = KFold(3, shuffle=True, random_state=0).split(X)
    with hg.errors.quietly():
        return np.mean([loss(y[b], predictions(model.fit(X.iloc[a], y[a]), X.iloc[b])) for a, b in folds])


class StoppedLightGBM:
    """LightGBM with the settings that haogua chooses for a table, and its rounds chosen in the same way."""

    def __init__(self, make: Callable[..., Any], **parameters: Any) -> None:
        self._make = partial(make, **parameters)

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Any:
        chosen = defaults.suggest(len(X), X.shape[1], Loss(SQUARED), tunes_rounds=True)
        self.model = self._make(
            n_estimators=chosen.max_rounds,
            learning_rate=chosen.learning_rate,
            num_leaves=chosen.max_leaf_nodes,
            min_child_samples=chosen.leaf_sizes[0],
            subsample=chosen.subsample,
            subsample_freq=1,
            feature_fraction_bynode=chosen.max_features / X.shape[1],
            reg_lambda=chosen.l2_regularization,
        )
        X_fit, X_val, y_fit, y_val = train_test_split(X, y, test_size=defaults.VALIDATION_FRACTION, random_state=0)
        stopping = lightgbm.early_stopping(defaults.patience(chosen.learning_rate), verbose=False)
        self.model.fit(X_fit, y_fit, eval_X=X_val, eval_y=y_val, callbacks=[stopping])
        return self.model.set_params(n_estimators=round(1.1 * self.model.best_iteration_)).fit(X, y)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)


def contenders(study: str, X: pd.DataFrame, has_classes: bool, directions: dict[str, int]) -> dict[str, Any]:
    """For each name, a function that makes the model, and the parameters that constrain it."""
    kind, listed = "Classifier" if has_classes else "Regressor", [directions.get(column, 0) for column in X]
    if study == "forests":
        shared = {"n_estimators": N_TREES, "max_features": "sqrt" if has_classes else 0.5}
        encoded = [directions.get(column, 0) for column in pd.get_dummies(X)]
        return {
            name: (partial(getattr(library, f"RandomForest{kind}"), **shared), {"monotonic_cst": own})
            for name, library, own in (("haogua", hg, directions), ("scikit-learn", ensemble, encoded))
        }
    boosting, peer = getattr(hg, f"GradientBoosting{kind}"), partial(getattr(lightgbm, f"LGBM{kind}"), verbose=-1)
    if study == "interactions":
        sets = [list(range(first, X.shape[1], 3)) for first in range(3)]
        ours, peers = {"interaction_cst": sets}, {"LightGBM": (peer, {"interaction_constraints": sets})}
    else:
        ours = {"monotonic_cst": directions}
        peers = {
            f"LightGBM, {method}": (peer, {"monotone_constraints": listed, "monotone_constraints_method": method})
            for method in ("basic", "intermediate")
        }
    alike = partial(boosting, **LIGHTGBM_DEFAULTS)
    # When nodes sample features, LightGBM falls back on its basic method.
    stopped = partial(StoppedLightGBM, peer), next(iter(peers.values()))[1]
    return {
        "haogua": (boosting, ours),
        "LightGBM, haogua's settings": stopped,
        "haogua, LightGBM's settings": (alike, ours),
        **peers,
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.constraints", description=__doc__)
    parser.add_argument("study", choices=["monotonic", "interactions", "forests"])
    parser.add_argument("--tables", nargs="+", choices=list(TABLES), default=list(TABLES))
    parser.add_argument("--only", default="", help="run the models whose name contains this")
    options, ratios = parser.parse_args(), {}
    print(f"{'':52}{'free':>11}{'constrained':>12}{'ratio':>7}{'violations':>11}")
    for table in options.tables:
        (X, y, has_classes), directions = read(table), TABLES[table][1]
        loss = metrics.log_loss if has_classes and options.study != "forests" else metrics.mean_squared_error
        for name, (make, constraints) in contenders(options.study, X, has_classes, directions).items():
            if options.only not in name:
                continue
            own = pd.get_dummies(X).fillna(X.median(numeric_only=True)) if name == "scikit-learn" else X
            models = [make(n_jobs=1, random_state=0, **parameters) for parameters in ({}, constraints)]
            free, constrained = (held_out_loss(model, own, y, loss) for model in models)
            violations = "" if options.study == "interactions" else count_violations(models[1], own, directions)
            ratios.setdefault(name, []).append(constrained / free)
            print(
                f"{table:20}{name:32}{free:11.4g}{constrained:12.4g}{constrained / free:7.3f}{violations:11}",
                flush=True,
            )
    for name, own in ratios.items():
        print(f"{'geometric mean':20}{name:55}{np.exp(np.mean(np.log(own))):7.3f}")


if __name__ == "__main__":
    main()
