"""Exact searches for a few neighbours: by brute force in 50 dimensions, and by kd-tree in three or four."""

from functools import partial
from typing import Any

import numpy as np
from scipy import spatial
from sklearn.neighbors import KNeighborsClassifier

import haogua as hg
from benchmarks.accuracy import ACCURACY, fitting_and_predicting
from benchmarks.data import dense, fashion
from benchmarks.harness import HAS_ONEDAL, Contender, Row

K = 5


def _classifiers(metric: str) -> dict[str, Contender]:
    models = {
        "haogua": hg.KNeighborsClassifier(K, metric=metric),
        "scikit-learn": KNeighborsClassifier(K, metric=metric, n_jobs=-1),
    }
    if HAS_ONEDAL:
        from sklearnex import neighbors

        models["oneDAL"] = neighbors.KNeighborsClassifier(K, metric=metric, n_jobs=-1)
    return fitting_and_predicting(models, fashion().head(50_000))


def _tree_classifiers() -> dict[str, Contender]:
    models = {
        "haogua": hg.KNeighborsClassifier(7),
        "scikit-learn": KNeighborsClassifier(7, algorithm="kd_tree", n_jobs=-1),
    }
    if HAS_ONEDAL:
        from sklearnex import neighbors

        models["oneDAL"] = neighbors.KNeighborsClassifier(7, algorithm="kd_tree", n_jobs=-1)
    data = dense("float64").head(250_000)
    X, X_test = np.ascontiguousarray(data.X[:, :3]), np.ascontiguousarray(data.X_test[:, :3])
    return fitting_and_predicting(models, data._replace(X=X, X_test=X_test))


def _trees() -> dict[str, Contender]:
    data = dense("float64")
    points, queries = np.ascontiguousarray(data.X[:, :4]), np.ascontiguousarray(data.X_test[:, :4])
    searches: dict[str, Any] = {
        "haogua": lambda: hg.KDTree(points).query(queries, K),
        "SciPy": lambda: spatial.KDTree(points).query(queries, K, workers=-1),
    }
    if HAS_ONEDAL:
        from sklearnex.neighbors import NearestNeighbors

        searches["oneDAL"] = lambda: NearestNeighbors(algorithm="kd_tree", n_jobs=-1).fit(points).kneighbors(queries, K)
    return {name: Contender(search, lambda found: found[0].mean()) for name, search in searches.items()}


ROWS = [
    Row("kNN, Euclidean, fashion 50,000 with 10,000 queries", partial(_classifiers, "euclidean"), 0.8, 2, **ACCURACY),
    Row("kNN, Manhattan, the same rows", partial(_classifiers, "manhattan"), 0.8, 2, **ACCURACY),
    Row(
        "kNN, kd-tree, 500,000 × 4 with 100,000 queries",
        _trees,
        0.7,
        1.5,
        "mean distance",
        slack=1e-9,
        lower_is_better=True,
    ),
    Row("kNN classifier, kd-tree, 250,000 × 3 with 100,000 predictions", _tree_classifiers, 1, 1.5, **ACCURACY),
]
