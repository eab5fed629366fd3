"""Logistic regression on 5,000 documents of 10,000 words, as counts and as tf-idf.

Each library gets the loosest `tol`, of the powers of ten, that brings it within a millionth of the minimum.
"""

from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import log_loss

import haogua as hg
from benchmarks.harness import Contender, Row

_ROWS, _WORDS, _MEAN_LENGTH = 5000, 10_000, 120
_SLACK = 1e-6


@cache
def documents(values: str, n_classes: int) -> tuple[Any, Any]:
    """Words follow Zipf's law, and each class uses a tenth of them more or less often."""
    random = np.random.default_rng(0)
    y, lengths = random.integers(n_classes, size=_ROWS), 1 + random.geometric(1 / _MEAN_LENGTH, _ROWS)
    rows = np.repeat(np.arange(_ROWS, dtype=np.int32), lengths)
    words = np.empty_like(rows)
    for label in range(n_classes):
        rates = np.exp(random.normal(size=_WORDS) * (random.random(_WORDS) < 0.1) * 0.7) / (np.arange(_WORDS) + 10)
        words[y[rows] == label] = random.choice(_WORDS, (y[rows] == label).sum(), p=rates / rates.sum())
    X = sparse.csr_array((np.ones(len(rows)), (rows, words)), (_ROWS, _WORDS))
    return X if values == "counts" else TfidfTransformer().fit_transform(X), y


def objective(X: Any, y: Any, model: Any) -> float:
    terms = np.r_[model.coef_.ravel(), model.intercept_ * (model.solver == "liblinear")]
    penalty = model.l1_ratio * np.abs(terms).sum() + (1 - model.l1_ratio) * terms @ terms / 2
    return float(log_loss(y, model.predict_proba(X), normalize=False) + penalty)


def _contenders(values: str, n_classes: int, **options: Any) -> dict[str, Contender]:
    X, y = documents(values, n_classes)
    quality, ours = partial(objective, X, y), hg.LogisticRegression(**options)
    enough = quality(ours.fit(X, y)) * (1 + _SLACK)

    def contender(model: Any) -> Contender:
        for tol in 10.0 ** -np.arange(2, 11):
            if quality(model.set_params(tol=tol).fit(X, y)) <= enough:
                break
        return Contender(lambda: clone(model).fit(X, y), quality)

    theirs = linear_model.LogisticRegression(max_iter=10_000, random_state=0, **options)
    return {"haogua": contender(ours), "scikit-learn": contender(theirs)}


_OBJECTIVE: dict[str, Any] = {"measure": "objective", "slack": _SLACK, "lower_is_better": True}
ROWS = [
    *(
        Row(f"logistic regression, sparse {values}, {n} classes", partial(_contenders, values, n), 1, 1.5, **_OBJECTIVE)
        for values in ("counts", "tf-idf")
        for n in (2, 5)
    ),
    *(
        Row(
            f"L1 logistic regression, sparse {values}",
            partial(_contenders, values, 2, l1_ratio=1, solver="liblinear"),
            1,
            1.5,
            **_OBJECTIVE,
        )
        for values in ("counts", "tf-idf")
    ),
]
