"""Multidimensional scaling."""

import math
from typing import Any, ClassVar

import numpy as np

from haogua.algorithms.arrays import Floats, require
from haogua.algorithms.data.points import max_landmarks
from haogua.algorithms.manifold.fitted import Embedding, extend_to_all
from haogua.algorithms.manifold.mds import MDSFit, MDSParams, fit_mds
from haogua.algorithms.neighbors.point_set import PointSet
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.estimator import Learned
from haogua.estimators.base.parameters import AUTO, FLAG, Allowed, one_of, real, seed_of, threads_of, whole
from haogua.estimators.manifold.base import EmbeddingModel
from haogua.explain.manifold.embeddings import explain_mds


class MDS(EmbeddingModel[MDSFit]):
    """Metric multidimensional scaling: an embedding whose pairwise distances best match those in the table.

    Parameters
    ----------
    n_components : int
        How many coordinates each row gets.
    method : "stress", "classical" or "linear"
        "classical" has a closed form. "stress" starts from it, and lowers the distances' squared error by SMACOF.
        "linear" lowers the same sum, but keeps each coordinate a weighted sum of the columns.
    metric, metric_params
        The distance between two rows, as for `KNeighborsClassifier`. With "precomputed" the table holds the distances,
        or one triangle of them, and its first column or its index may name the items.
    dissimilarity : "euclidean" or "precomputed"
        The older name of `metric`.
    metric_mds : True
        Non-metric scaling isn't offered. `metric=True` is the older way to say the same.
    init : "classical_mds" or "random"
        The start of the "stress" method.
    n_init : int
        How many random starts are drawn, of which the best result is kept.
    normalized_stress : bool or "auto"
        With True, `stress_` is Kruskal's Stress-1.
    verbose
        It has no effect.
    max_iter : int
        The maximum number of iterations.
    eps : float
        It stops at a step that lowers the stress by less than this share of that at the start.
    n_landmarks : int or "auto"
        How many rows, drawn at random, are scaled. The others are placed as new rows. "auto" takes all, up to 5,000.
    scale : bool
        Whether to standardise the number columns first, so that their units don't matter.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed for drawing landmarks and random starts.
    """

    state_type = Embedding[MDSFit]
    _allowed: ClassVar[dict[str, Allowed]] = {
        **EmbeddingModel._allowed,
        "method": one_of("stress", "classical", "linear"),
        "metric": EmbeddingModel._allowed["metric"] | one_of(True),
        "dissimilarity": one_of("euclidean", "precomputed"),
        "metric_mds": one_of(True),
        "init": one_of("classical_mds", "random"),
        "n_init": whole(1),
        "normalized_stress": AUTO | FLAG,
        "max_iter": whole(1),
        "eps": real("[0, inf)"),
    }
    _needs: ClassVar[dict[str, tuple[str, Allowed]]] = {"n_init": ("init", one_of("random"))}

    def __init__(
        self,
        n_components: int = 2,
        *,
        method: str = "stress",
        metric: str | bool = "euclidean",
        metric_params: Any = None,
        dissimilarity: str = "euclidean",
        metric_mds: bool = True,
        init: str = "classical_mds",
        n_init: int = 1,
        normalized_stress: bool | str = "auto",
        verbose: int = 0,
        max_iter: int = 300,
        eps: float = 1e-6,
        n_landmarks: int | str = "auto",
        scale: bool = False,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def stress_(self) -> float:
        """Σ (distance in the map − distance in the table)² over the pairs of landmarks.

        Stress-1 is the root of that sum over the sum of the map's squared distances.
        """
        mds = self._method
        if self.normalized_stress in ("auto", False):
            return float(mds.stresses[-1])
        coords, weights = self._learned.state.coords[mds.landmarks], mds.weights
        spread = weights @ ((coords - np.average(coords, axis=0, weights=weights)) ** 2).sum(axis=1)
        return math.sqrt(mds.stresses[-1] / (weights.sum() * spread or 1.0))

    @property
    def eigenvalues_(self) -> Floats:
        """The eigenvalues of classical MDS."""
        return self._method.eigenvalues

    @property
    def components_(self) -> Floats:
        """The projection, (n_components, n_columns). Only "classical" and "linear" of Euclidean distances have one."""
        if self._method.method == "stress" or self._learned.state.space:
            raise AttributeError("components_")
        return self._method.projection.T

    @property
    def n_iter_(self) -> int:
        return max(1, len(self._method.stresses) - 1)

    def explain(self) -> Working:
        """Show the map, the eigenvalues, and how the stress fell."""
        return explain_mds(self._learned.state, self.schema_)

    @property
    def _metric(self) -> str:
        return "precomputed" if str(self.dissimilarity) == "precomputed" else super()._metric

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self._is_precomputed and self.metric not in ("euclidean", "precomputed", True):
            raise InputError("map.two_metrics")
        if self.init == "random" and self.method != "stress":
            raise InputError("map.random_needs_stress")

    def _check_state(self, learned: Learned[Embedding[MDSFit]]) -> None:
        super()._check_state(learned)
        require((learned.state.space is None) == (learned.state.method.inner_products is None), "inner products")

    def _fit_embedding(self, points: PointSet, weights: Floats) -> tuple[Floats, MDSFit]:
        if points.space and self.method == "linear":
            raise InputError("map.linear_needs_euclidean")
        landmarks, n_threads = self._landmarks(len(points), max_landmarks(len(points))), threads_of(self.n_jobs)
        params = MDSParams(self.method, int(self.n_components), int(self.max_iter), float(self.eps), n_threads)
        if self.init == "random":
            params = params._replace(n_random_starts=int(self.n_init), seed=seed_of(self.random_state))
        return extend_to_all(points, landmarks, fit_mds(points, weights, landmarks, params), n_threads)
