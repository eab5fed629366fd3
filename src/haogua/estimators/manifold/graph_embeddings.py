"""Embeddings of the nearest-neighbour graph: Isomap, locally linear embedding and Laplacian eigenmaps."""

from typing import Any, ClassVar

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.points import max_landmarks
from haogua.algorithms.manifold.fitted import Embedding, extend_to_all
from haogua.algorithms.manifold.isomap import IsomapFit, fit_isomap
from haogua.algorithms.manifold.lle_and_laplacian import LaplacianFit, LLEFit, fit_laplacian, fit_lle
from haogua.algorithms.neighbors.point_set import PointSet
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.distance import SEARCH_PARAMETERS
from haogua.estimators.base.parameters import NONE, Allowed, one_of, real, threads_of, whole
from haogua.estimators.manifold.base import EmbeddingModel
from haogua.explain.manifold.embeddings import explain_isomap, explain_laplacian, explain_lle

# Unless the rows lie near a low-dimensional manifold, the LU factors of their sparse matrix are nearly dense.
_MAX_FACTORED = 5000
_MAX_LINKS = 50_000_000

_WITHOUT_EFFECT = {
    "eigen_solver": one_of("auto", "arpack", "dense"),
    "tol": real("[0, inf)"),
    "max_iter": NONE | whole(1),
    "neighbors_algorithm": SEARCH_PARAMETERS["algorithm"],
}


class Isomap(EmbeddingModel[IsomapFit]):
    """Unrolls a curved manifold by preserving geodesic distances: shortest paths in the neighbour graph.

    A disconnected graph is joined by its shortest edges, with a warning.

    Parameters
    ----------
    n_neighbors : int or None
        How many of the nearest distinct rows each row is linked to.
    radius : float or None
        With `n_neighbors=None`, each row is linked to all those within this distance.
    n_components : int
        How many coordinates each row gets.
    metric, p, metric_params
        The length of a link, as for `KNeighborsClassifier`. With "precomputed" the table holds the distances.
    eigen_solver, tol, max_iter, path_method, neighbors_algorithm
        They have no effect. The neighbours and paths are exact, and the eigenvectors are found to full precision.
    n_landmarks : int or "auto"
        From how many rows, drawn at random, the paths are measured. "auto" takes all, up to 5,000, and beyond that as
        many as fit in 200 MB.
    scale : bool
        Whether to standardise the number columns first, so that their units don't matter.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed for drawing landmarks.
    """

    state_type = Embedding[IsomapFit]
    _allowed: ClassVar[dict[str, Allowed]] = {
        **EmbeddingModel._allowed,
        **_WITHOUT_EFFECT,
        "n_neighbors": EmbeddingModel._allowed["n_neighbors"] | NONE,
        "radius": NONE | real("(0, inf]"),
        "path_method": one_of("auto", "FW", "D"),
    }

    def __init__(
        self,
        n_neighbors: int | None = 10,
        *,
        radius: float | None = None,
        n_components: int = 2,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: Any = None,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        path_method: str = "auto",
        neighbors_algorithm: str = "auto",
        n_landmarks: int | str = "auto",
        scale: bool = False,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def eigenvalues_(self) -> Floats:
        return self._method.eigenvalues

    @property
    def n_connected_components_(self) -> int:
        """How many connected components the graph had before they were joined."""
        return self._method.n_connected

    def reconstruction_error(self) -> float:
        """‖B(geodesic distances) − B(distances in the map)‖ / n among the landmarks, where B is double centring."""
        if self._method.error is None:
            raise InputError("map.error_not_saved")
        return self._method.error

    def explain(self) -> Working:
        """Show the map, the graph, and the eigenvalues."""
        return explain_isomap(self._learned.state, self.schema_)

    def _fit_embedding(self, points: PointSet, weights: Floats) -> tuple[Floats, IsomapFit]:
        if (self.n_neighbors is None) == (self.radius is None):
            raise InputError("map.count_or_radius")
        landmarks, n_threads = self._landmarks(len(points), max_landmarks(len(points))), threads_of(self.n_jobs)
        radius = self.radius and float(self.radius)
        k = int(self.n_neighbors or max(points.count_within(points.points, radius, n_threads).max() - 1, 1))
        if radius and k * len(points) > _MAX_LINKS:
            raise InputError("map.radius_too_wide", count=k, most=_MAX_LINKS // len(points))
        return fit_isomap(points, weights, landmarks, k, radius, int(self.n_components), n_threads)


class LocallyLinearEmbedding(EmbeddingModel[LLEFit]):
    """Reconstructs each row as a weighted mean of its neighbours, and finds coordinates that the same weights fit.

    Parameters
    ----------
    n_neighbors : int
        How many of the nearest distinct rows each row is linked to.
    n_components : int
        How many coordinates each row gets.
    reg : float
        The regularisation of the weights, as a fraction of the neighbours' summed squared distances.
    method : "standard"
        The modified, Hessian and LTSA forms aren't offered.
    eigen_solver, tol, max_iter, neighbors_algorithm
        They have no effect. The neighbours are exact, and the eigenvectors are found to full precision.
    n_landmarks : int or "auto"
        How many rows, drawn at random, are mapped. The others are placed as new rows. "auto" takes all, up to 5,000.
    scale : bool
        Whether to standardise the number columns first, so that their units don't matter.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed for drawing landmarks.
    """

    state_type = Embedding[LLEFit]
    _allowed: ClassVar[dict[str, Allowed]] = {
        **EmbeddingModel._allowed,
        **_WITHOUT_EFFECT,
        "reg": real("[1e-12, 1e12]"),
        "method": one_of("standard"),
    }

    def __init__(
        self,
        n_neighbors: int = 10,
        *,
        n_components: int = 2,
        reg: float = 1e-3,
        method: str = "standard",
        eigen_solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int = 100,
        neighbors_algorithm: str = "auto",
        n_landmarks: int | str = "auto",
        scale: bool = False,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def reconstruction_error_(self) -> float:
        """The summed squared error with which the weights reconstruct the coordinates."""
        return float(self._method.eigenvalues.sum())

    def explain(self) -> Working:
        """Show the map, the eigenvalues, and the weights that reconstruct the first row."""
        return explain_lle(self._learned.state, self.schema_)

    def _fit_embedding(self, points: PointSet, weights: Floats) -> tuple[Floats, LLEFit]:
        landmarks, n_threads = self._landmarks(len(points), _MAX_FACTORED), threads_of(self.n_jobs)
        fitted = fit_lle(points, landmarks, int(self.n_neighbors), int(self.n_components), float(self.reg), n_threads)
        return extend_to_all(points, landmarks, fitted, n_threads)


class LaplacianEigenmaps(EmbeddingModel[LaplacianFit]):
    """Spectral embedding of the neighbour graph, in which an edge of length d has the weight exp(−gamma · d²).

    Parameters
    ----------
    n_components : int
        How many coordinates each row gets.
    n_neighbors : int
        How many of the nearest distinct rows each row is linked to.
    gamma : float or None
        The default is 1 over the mean squared distance to a neighbour. No edge weighs less than 0.001.
    n_landmarks : int or "auto"
        How many rows, drawn at random, are mapped. The others are placed as new rows. "auto" takes all, up to 5,000.
    scale : bool
        Whether to standardise the number columns first, so that their units don't matter.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed for drawing landmarks.
    """

    state_type = Embedding[LaplacianFit]
    _allowed: ClassVar[dict[str, Allowed]] = {**EmbeddingModel._allowed, "gamma": NONE | real("(0, inf)")}

    def __init__(
        self,
        n_components: int = 2,
        *,
        n_neighbors: int = 10,
        gamma: float | None = None,
        n_landmarks: int | str = "auto",
        scale: bool = False,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def gamma_(self) -> float:
        return self._method.gamma

    @property
    def eigenvalues_(self) -> Floats:
        return self._method.eigenvalues

    def explain(self) -> Working:
        """Show the map, the heat kernel, and the eigenvalues."""
        return explain_laplacian(self._learned.state, self.schema_)

    def _fit_embedding(self, points: PointSet, weights: Floats) -> tuple[Floats, LaplacianFit]:
        landmarks, n_threads = self._landmarks(len(points), _MAX_FACTORED), threads_of(self.n_jobs)
        gamma = self.gamma and float(self.gamma)
        fitted = fit_laplacian(points, landmarks, int(self.n_neighbors), int(self.n_components), gamma, n_threads)
        return extend_to_all(points, landmarks, fitted, n_threads)
