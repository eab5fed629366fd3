"""One tree, grown in full on 200,000 rows."""

from functools import partial
from typing import Any

from sklearn.tree import DecisionTreeClassifier

import haogua as hg
from benchmarks.classifying import AUC, fitting
from benchmarks.data import Split, dense
from benchmarks.harness import Row


def _entries() -> dict[str, tuple[Any, Split]]:
    data = dense("float64").head(200_000)
    return {
        "haogua": (hg.DecisionTreeClassifier(), data),
        "scikit-learn": (DecisionTreeClassifier(random_state=0), data),
    }


ROWS = [Row("CART in full, dense 200,000", partial(fitting, _entries), 4, 10, **AUC)]
