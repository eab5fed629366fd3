"""ReliefF with 10 neighbours on 5,000 rows."""

from functools import partial
from typing import Any

import numpy as np

import haogua as hg
from benchmarks.data import dense
from benchmarks.harness import Contender, Row

_REAL_COLUMNS = 17


def _share_found(fitted: Any) -> float:
    """Of the highest-scoring columns, the share on which the class depends."""
    return float(np.mean(np.argsort(-fitted.feature_importances_)[:_REAL_COLUMNS] < _REAL_COLUMNS))


def _relief() -> dict[str, Contender]:
    from skrebate import ReliefF

    data = dense("float64").head(5000)
    models = {"haogua": hg.Relief(n_neighbors=10), "skrebate": ReliefF(n_neighbors=10, n_jobs=-1)}
    return {name: Contender(partial(model.fit, data.X, data.y), _share_found) for name, model in models.items()}


ROWS = [Row("Relief, dense 5,000", _relief, 20, 100, measure="real columns found")]
