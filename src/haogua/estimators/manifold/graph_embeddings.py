"""The maps that are made from the graph of nearest neighbours."""

from typing import Any, ClassVar

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.points import affordable_landmarks
from haogua.algorithms.manifold.fitted import Map, with_the_rest
from haogua.algorithms.manifold.isomap import Geodesics, fit_isomap
from haogua.algorithms.manifold.lle_and_laplacian import Heat, Patches, fit_heat, fit_patches
from haogua.display.working import Working
from haogua.estimators.base.parameters import NONE, Allowed, real, threads_of
from haogua.estimators.manifold.base import MapModel
from haogua.explain.manifold.embeddings import explain_geodesics, explain_heat, explain_patches

# Unless the rows lie near a surface, the factors of a sparse matrix on their graph are nearly as large as a square one.
_MOST_FACTORED = 5000


class Isomap(MapModel[Geodesics]):
    """Unrolls a curved surface: it keeps the distances that are measured along a path from neighbour to neighbour.

    A graph that falls into pieces is joined by its shortest links, with a warning.

    Parameters
    ----------
    n_neighbors : int
        How many of the nearest distinct rows each row is linked to.
    n_components : int
        How many coordinates each row gets.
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

    state_type = Map[Geodesics]

    def __init__(
        self,
        n_neighbors: int = 10,
        *,
        n_components: int = 2,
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
        """How many pieces the graph had before they were joined."""
        return self._method.n_pieces

    def explain(self) -> Working:
        """Show the map, the graph, and the eigenvalues."""
        return explain_geodesics(self._learned.state, self.schema_)

    def _fit_map(self, points: Floats, weights: Floats) -> tuple[Floats, Geodesics]:
        landmarks = self._landmarks(len(points), affordable_landmarks(len(points)))
        k, n_threads = int(self.n_neighbors), threads_of(self.n_jobs)
        return fit_isomap(points, weights, landmarks, k, int(self.n_components), n_threads)


class LocallyLinearEmbedding(MapModel[Patches]):
    """Rebuilds each row as a weighted mean of its neighbours, and finds places that the same weights rebuild.

    Parameters
    ----------
    n_neighbors : int
        How many of the nearest distinct rows each row is linked to.
    n_components : int
        How many coordinates each row gets.
    reg : float
        How firmly the weights are drawn toward equal ones, as a share of the neighbours' summed squared distances.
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

    state_type = Map[Patches]
    _allowed: ClassVar[dict[str, Allowed]] = {**MapModel._allowed, "reg": real("[1e-12, 1e12]")}

    def __init__(
        self,
        n_neighbors: int = 10,
        *,
        n_components: int = 2,
        reg: float = 1e-3,
        n_landmarks: int | str = "auto",
        scale: bool = False,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def reconstruction_error_(self) -> float:
        """The summed squared error with which the weights rebuild the places."""
        return float(self._method.eigenvalues.sum())

    def explain(self) -> Working:
        """Show the map, the eigenvalues, and the weights that rebuild the first row."""
        return explain_patches(self._learned.state, self.schema_)

    def _fit_map(self, points: Floats, weights: Floats) -> tuple[Floats, Patches]:
        landmarks, n_threads = self._landmarks(len(points), _MOST_FACTORED), threads_of(self.n_jobs)
        fitted = fit_patches(
            points, landmarks, int(self.n_neighbors), int(self.n_components), float(self.reg), n_threads
        )
        return with_the_rest(points, landmarks, fitted, n_threads)


class LaplacianEigenmaps(MapModel[Heat]):
    """Keeps neighbours close, the nearer ones more so: a link of length d has the weight exp(−gamma · d²).

    Parameters
    ----------
    n_components : int
        How many coordinates each row gets.
    n_neighbors : int
        How many of the nearest distinct rows each row is linked to.
    gamma : float or None
        The default is 1 over the mean squared distance to a neighbour. No link weighs less than 0.001.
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

    state_type = Map[Heat]
    _allowed: ClassVar[dict[str, Allowed]] = {**MapModel._allowed, "gamma": NONE | real("(0, inf)")}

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
        return explain_heat(self._learned.state, self.schema_)

    def _fit_map(self, points: Floats, weights: Floats) -> tuple[Floats, Heat]:
        landmarks, n_threads = self._landmarks(len(points), _MOST_FACTORED), threads_of(self.n_jobs)
        gamma = self.gamma and float(self.gamma)
        fitted = fit_heat(points, landmarks, int(self.n_neighbors), int(self.n_components), gamma, n_threads)
        return with_the_rest(points, landmarks, fitted, n_threads)
