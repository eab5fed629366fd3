"""100 trees at rate 0.1 without stopping, and each library at its defaults."""

from functools import partial
from typing import Any

import lightgbm
from sklearn.metrics import log_loss

import haogua as hg
from benchmarks.classifying import AUC, fitting, predicting
from benchmarks.data import dense, flights, reference_table, small_real
from benchmarks.ensembles import boosters
from benchmarks.harness import Contender, Row

# The defaults count only at a log loss of at most 0.394, and LightGBM's reach 0.469.
_MUCH_LOWER_LOSS: dict[str, Any] = {"measure": "log loss", "slack": 0.394 / 0.469 - 1, "lower_is_better": True}
_SMALL_TABLES = [("adult", "income", 12_000), ("lending_club", "Class", 8000), ("credit_data", "Status", 3500)]


def _defaults() -> dict[str, Contender]:
    data = dense()
    models = {"haogua": hg.GradientBoostingClassifier(random_state=0), "LightGBM": lightgbm.LGBMClassifier(verbose=-1)}
    return {
        name: Contender(
            partial(model.fit, data.X, data.y), lambda fitted: log_loss(data.y_test, fitted.predict_proba(data.X_test))
        )
        for name, model in models.items()
    }


def _small(name: str, target: str, n_rows: int) -> Row:
    entries = partial(fitting, lambda: boosters(small_real(name, target, n_rows), leaves=48))
    return Row(f"boosting fit, {name} {n_rows:,}; 48 leaves", entries, 1.2, 2.5, **AUC)


ROWS = [
    Row(
        "boosting fit, dense 500,000; 100 trees of 63 leaves",
        partial(fitting, lambda: boosters(dense())),
        1.5,
        3,
        **AUC,
    ),
    Row(
        "boosting fit, the same with `subsample=0.3`",
        partial(fitting, lambda: boosters(dense(), subsample=0.3)),
        3,
        6,
        **AUC,
    ),
    Row("boosting fit, dense 500,000; each at its defaults", _defaults, 0.5, 1, **_MUCH_LOWER_LOSS),
    Row("boosting fit, flights 227,000", partial(fitting, lambda: boosters(flights())), 1.2, 2.5, **AUC),
    *(_small(*table) for table in _SMALL_TABLES if reference_table(table[0])),
    Row("boosting predict, dense 100,000", partial(predicting, lambda: boosters(dense())), 1.5, 3, **AUC),
    Row("boosting predict, flights 100,000", partial(predicting, lambda: boosters(flights())), 1.5, 3, **AUC),
]
