"""100 full trees on 100,000 rows."""

from functools import partial
from typing import Any

from sklearn.ensemble import RandomForestClassifier

import haogua as hg
from benchmarks.classifying import AUC, fitting, predicting
from benchmarks.data import Split, dense, flights
from benchmarks.harness import HAS_ONEDAL, Row


def _entries(data: Split) -> dict[str, tuple[Any, Split]]:
    data = coded = data.head(100_000)
    if hasattr(data.X, "columns"):  # the peers take no categories, so they get codes, and the time for that is free
        coded = data._replace(X=_as_codes(data.X), X_test=_as_codes(data.X_test))
    entries = {
        "haogua": (hg.RandomForestClassifier(100, random_state=0), data),
        "scikit-learn": (RandomForestClassifier(100, n_jobs=-1, random_state=0), coded),
    }
    if HAS_ONEDAL:
        from sklearnex import ensemble

        entries["oneDAL"] = ensemble.RandomForestClassifier(100, n_jobs=-1, random_state=0), coded
    return entries


def _as_codes(frame: Any) -> Any:
    codes = {name: frame[name].cat.codes for name in frame.select_dtypes("category")}
    return frame.assign(**codes).to_numpy("float32")


ROWS = [
    Row("forest fit, dense", partial(fitting, lambda: _entries(dense())), 1.2, 3, **AUC),
    Row("forest fit, flights", partial(fitting, lambda: _entries(flights())), 1.2, 3, **AUC),
    Row("forest predict, dense", partial(predicting, lambda: _entries(dense())), 1, 2, **AUC),
    Row("forest predict, flights", partial(predicting, lambda: _entries(flights())), 1, 2, **AUC),
]
