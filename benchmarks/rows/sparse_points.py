"""PCA and k-means on a sparse table like the tf-idf of 20,000 texts, in 20 topics, over 50,000 words."""

from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import cluster, decomposition
from sklearn.feature_extraction.text import TfidfTransformer

import haogua as hg
from benchmarks.harness import Contender, Row


@cache
def texts(n_rows: int = 20_000, n_words: int = 50_000, length: int = 120) -> Any:
    """Words follow Zipf's law. A third of a text's words come from its topic's own ranking of them."""
    random = np.random.default_rng(0)
    ranks = (n_words ** random.random((n_rows, length))).astype(np.int32) - 1
    shifts = random.integers(n_words, size=20, dtype=np.int32)[random.integers(20, size=(n_rows, 1))]
    words = (ranks + shifts * (random.random(ranks.shape) < 1 / 3)) % n_words
    rows = np.repeat(np.arange(n_rows, dtype=np.int32), length)
    counts = sparse.csr_array((np.ones(words.size), (rows, words.ravel())), (n_rows, n_words))
    return TfidfTransformer().fit_transform(counts)


def _pca() -> dict[str, Contender]:
    def fitting(kind: Any) -> Contender:
        model, X = kind(50, random_state=0), texts()
        return Contender(lambda: model.fit(X), lambda fitted: fitted.explained_variance_ratio_.sum())

    return {"haogua": fitting(hg.PCA), "scikit-learn": fitting(decomposition.PCA)}


def _kmeans() -> dict[str, Contender]:
    X = texts()
    start = np.array([X[own::20].mean(axis=0) for own in range(20)]).reshape(20, -1)

    def fitting(kind: Any) -> Contender:
        model = kind(20, init=start, n_init=1, tol=0)
        return Contender(lambda: model.fit(X), lambda fitted: fitted.inertia_)

    return {"haogua": fitting(hg.KMeans), "scikit-learn": fitting(cluster.KMeans)}


ROWS = [
    Row("PCA, sparse 20,000 × 50,000; 50 components", _pca, 1, 1, "share of the variance", 1e-9),
    Row("k-means, sparse 20,000 × 50,000; k = 20", _kmeans, 1, 1, "inertia", 1e-9, lower_is_better=True),
]
