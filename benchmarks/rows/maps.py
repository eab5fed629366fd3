"""t-SNE, Isomap and MDS. Each map is judged from its coordinates, and not by what its library reports."""

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist, pdist
from sklearn import manifold
from sklearn.neighbors import kneighbors_graph

import haogua as hg
from benchmarks.data import fashion
from benchmarks.harness import Contender, Row


def _tsne() -> dict[str, Contender]:
    import openTSNE

    X = fashion().X[:20_000]
    p = openTSNE.affinity.PerplexityBasedNN(X, 30, method="exact", n_jobs=-1).P.tocoo()

    def divergence(places: np.ndarray) -> float:
        blocks = np.array_split(places, 50)
        total = sum((1 / (1 + cdist(block, places, "sqeuclidean"))).sum() for block in blocks) - len(places)
        return float(p.data @ np.log(p.data * total * (1 + ((places[p.row] - places[p.col]) ** 2).sum(axis=1))))

    return {
        "haogua": Contender(lambda: hg.TSNE(random_state=0).fit(X).embedding_, divergence),
        "openTSNE": Contender(lambda: np.asarray(openTSNE.TSNE(n_jobs=-1, random_state=0).fit(X)), divergence),
    }


def _isomap() -> dict[str, Contender]:
    X = fashion().X[:5000]
    paths = dijkstra(kneighbors_graph(X, 10, mode="distance"), directed=False, indices=np.arange(200))

    def residual_variance(places: np.ndarray) -> float:
        return float(1 - np.corrcoef(paths.ravel(), cdist(places[:200], places).ravel())[0, 1] ** 2)

    return {
        "haogua": Contender(lambda: hg.Isomap(10).fit(X).embedding_, residual_variance),
        "scikit-learn": Contender(
            lambda: manifold.Isomap(n_neighbors=10, n_jobs=-1).fit(X).embedding_, residual_variance
        ),
    }


def _mds() -> dict[str, Contender]:
    X = fashion().X[:2000]
    distances = pdist(X)

    def stress(places: np.ndarray) -> float:
        return float(((pdist(places) - distances) ** 2).sum())

    return {
        "haogua": Contender(lambda: hg.MDS().fit(X).embedding_, stress),
        "scikit-learn": Contender(lambda: manifold.MDS(init="random", random_state=0).fit(X).embedding_, stress),
        "scikit-learn, classical": Contender(lambda: manifold.MDS(init="classical_mds").fit(X).embedding_, stress),
    }


ROWS = [
    Row("t-SNE, fashion 20,000", _tsne, 3, 7, "KL divergence", 0.02, lower_is_better=True),
    Row("Isomap, fashion 5,000", _isomap, 1.5, 4, "residual variance", 1e-6, lower_is_better=True),
    Row("MDS by stress, fashion 2,000", _mds, 4, 15, "stress", 0.02, lower_is_better=True),
]
