"""50 stumps on 100,000 rows."""

from functools import partial
from typing import Any

from sklearn.ensemble import AdaBoostClassifier

import haogua as hg
from benchmarks.classifying import AUC, fitting
from benchmarks.data import Split, dense
from benchmarks.harness import Row


def _entries() -> dict[str, tuple[Any, Split]]:
    data = dense("float64").head(100_000)
    return {"haogua": (hg.AdaBoostClassifier(), data), "scikit-learn": (AdaBoostClassifier(), data)}


ROWS = [Row("AdaBoost, dense 100,000; 50 stumps", partial(fitting, _entries), 10, 50, **AUC)]
