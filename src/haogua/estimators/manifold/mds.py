"""Multidimensional scaling."""

from typing import Any, ClassVar

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.points import max_landmarks
from haogua.algorithms.manifold.fitted import Embedding, extend_to_all
from haogua.algorithms.manifold.mds import MDSFit, MDSParams, fit_mds
from haogua.display.working import Working
from haogua.estimators.base.parameters import Allowed, one_of, real, threads_of, whole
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
    max_iter : int
        The maximum number of iterations.
    eps : float
        It stops at a step that lowers the stress by less than this share of the classical map's.
    n_landmarks : int or "auto"
        How many rows, drawn at random, are scaled. The others are placed as new rows. "auto" takes all, up to 5,000.
    scale : bool
        Whether to standardise the number columns first, so that their units don't matter.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed for drawing landmarks.
    """

    state_type = Embedding[MDSFit]
    _allowed: ClassVar[dict[str, Allowed]] = {
        **EmbeddingModel._allowed,
        "method": one_of("stress", "classical", "linear"),
        "max_iter": whole(1),
        "eps": real("[0, inf)"),
    }

    def __init__(
        self,
        n_components: int = 2,
        *,
        method: str = "stress",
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
        """Σ (distance in the map − distance in the table)² over the pairs of landmarks."""
        return float(self._method.stresses[-1])

    @property
    def eigenvalues_(self) -> Floats:
        """The eigenvalues of classical MDS."""
        return self._method.eigenvalues

    @property
    def components_(self) -> Floats:
        """The projection, of shape (n_components, n_columns). Only "classical" and "linear" have one."""
        if self._method.method == "stress":
            raise AttributeError("components_")
        return self._method.projection.T

    @property
    def n_iter_(self) -> int:
        return max(1, len(self._method.stresses) - 1)

    def explain(self) -> Working:
        """Show the map, the eigenvalues, and how the stress fell."""
        return explain_mds(self._learned.state, self.schema_)

    def _fit_embedding(self, points: Floats, weights: Floats) -> tuple[Floats, MDSFit]:
        landmarks, n_threads = self._landmarks(len(points), max_landmarks(len(points))), threads_of(self.n_jobs)
        params = MDSParams(self.method, int(self.n_components), int(self.max_iter), float(self.eps), n_threads)
        return extend_to_all(points, landmarks, fit_mds(points, weights, landmarks, params), n_threads)
