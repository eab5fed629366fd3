"""100 trees of 63 leaves at rate 0.1, without sampling or stopping."""

from functools import partial
from typing import Any

import lightgbm
import xgboost
from sklearn.ensemble import HistGradientBoostingClassifier

import haogua as hg
from benchmarks.classifying import AUC, fitting, predicting
from benchmarks.data import Split, dense, flights
from benchmarks.harness import Row


def _entries(data: Split) -> dict[str, tuple[Any, Split]]:
    shared = {"n_estimators": 100, "learning_rate": 0.1, "random_state": 0}
    models = {
        "haogua": hg.GradientBoostingClassifier(
            **shared, max_leaf_nodes=63, min_samples_leaf=20, subsample=1.0, max_features=1.0, early_stopping=False
        ),
        "LightGBM quantised": lightgbm.LGBMClassifier(**shared, num_leaves=63, use_quantized_grad=True, verbose=-1),
        "LightGBM": lightgbm.LGBMClassifier(**shared, num_leaves=63, verbose=-1),
        "XGBoost": xgboost.XGBClassifier(
            **shared, max_leaves=63, max_depth=0, grow_policy="lossguide", enable_categorical=True
        ),
        "scikit-learn": HistGradientBoostingClassifier(max_leaf_nodes=63, early_stopping=False, random_state=0),
    }
    return {name: (model, data) for name, model in models.items()}


ROWS = [
    Row("boosting fit, dense", partial(fitting, lambda: _entries(dense())), 1.5, 3, **AUC),
    Row("boosting fit, flights", partial(fitting, lambda: _entries(flights())), 1.2, 2.5, **AUC),
    Row("boosting predict, dense", partial(predicting, lambda: _entries(dense())), 1.5, 3, **AUC),
    Row("boosting predict, flights", partial(predicting, lambda: _entries(flights())), 1.5, 3, **AUC),
]
