"""100 rounds of k-means with 100 centres, from one start."""

from typing import Any

from sklearn.cluster import KMeans

import haogua as hg
from benchmarks.data import fashion
from benchmarks.harness import HAS_ONEDAL, Contender, Row


def _contenders() -> dict[str, Contender]:
    X = fashion().X

    def fitting(kind: Any) -> Contender:
        model = kind(100, init=X[:100], n_init=1, max_iter=100, tol=0)
        return Contender(lambda: model.fit(X), lambda fitted: fitted.inertia_)

    contenders = {"haogua": fitting(hg.KMeans), "scikit-learn": fitting(KMeans)}
    if HAS_ONEDAL:
        from sklearnex import cluster

        contenders["oneDAL"] = fitting(cluster.KMeans)
    return contenders


ROWS = [Row("k-means, fashion 60,000; k = 100", _contenders, 1, 2, "inertia", 1e-9, lower_is_better=True)]
