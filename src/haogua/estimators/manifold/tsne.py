"""t-distributed stochastic neighbour embedding."""

from typing import Any, ClassVar

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.manifold.fitted import Embedding
from haogua.algorithms.manifold.tsne import TSNEFit, TSNEParams, fit_tsne
from haogua.algorithms.neighbors.point_set import PointSet
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.parameters import AUTO, NONE, Allowed, one_of, real, seed_of, threads_of, whole
from haogua.estimators.base.points import check_square_memory, floats_or_nan
from haogua.estimators.base.training import Unlabelled
from haogua.estimators.manifold.base import EmbeddingModel
from haogua.explain.manifold.embeddings import explain_tsne
from haogua.phrases import Phrase

_MAX_EXACT_BY_DEFAULT = 700
_MAX_ROWS_3D = 20_000
_MAX_START = 1e6


class TSNE(EmbeddingModel[TSNEFit]):
    """t-SNE, an embedding that preserves nearest neighbours. Cluster sizes and the gaps between them mean little.

    Parameters
    ----------
    n_components : 1, 2 or 3
        How many coordinates each row gets. With 3, time grows with the square of the rows.
    perplexity : float
        The effective number of neighbours of each row. It is capped at a third of the other distinct rows.
    early_exaggeration : float
        The factor on the attractive forces in the first 150 steps, or the first third if that is fewer.
    learning_rate : float or "auto"
        "auto" is the number of distinct rows over four times the exaggeration.
    max_iter : int
        The number of steps, unless it stops early.
    n_iter_without_progress : int or None
        It stops once the divergence, which is measured every 50 steps, hasn't fallen for more than this many.
    min_grad_norm : float
        It stops once the gradient is this short. Neither rule applies during the exaggeration.
    metric, metric_params
        The distance between two rows, as for `KNeighborsClassifier`. With "precomputed" the table holds the distances.
    init : "pca", "random" or an array
        The initial embedding. For distances other than Euclidean, "pca" is classical scaling.
    method : "auto", "exact" or "fft"
        "exact" takes every pair of rows. "fft" takes three times `perplexity` neighbours of each, and interpolates the
        repulsion on a grid. "auto" is exact up to 700 distinct rows. "barnes_hut" is taken as "auto".
    angle : 0.5
        It sets the accuracy of Barnes-Hut, which isn't used, so no other value is accepted.
    verbose
        It has no effect.
    scale : bool
        Whether to standardise the number columns first, so that their units don't matter.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed of the noise in the start.
    """

    state_type = Embedding[TSNEFit]
    _allowed: ClassVar[dict[str, Allowed]] = {
        **EmbeddingModel._allowed,
        "n_components": whole(1, 3),
        "perplexity": real("(0, 1000]"),
        "early_exaggeration": real("[1, 1e6]"),
        "learning_rate": AUTO | real("(0, 1e12]"),
        "max_iter": whole(1),
        "init": one_of("pca", "random")
        | Allowed(lambda value: isinstance(value, list | np.ndarray), Phrase("map.start_array")),
        "n_iter_without_progress": NONE | whole(0),
        "min_grad_norm": real("[0, inf)"),
        "angle": Allowed(real("[0.5, 0.5]").accepts, Phrase("parameter.exactly", option="0.5")),
        "method": one_of("auto", "exact", "fft", "barnes_hut"),
    }

    def __init__(
        self,
        n_components: int = 2,
        *,
        perplexity: float = 30.0,
        early_exaggeration: float = 12.0,
        learning_rate: float | str = "auto",
        max_iter: int = 600,
        n_iter_without_progress: int | None = None,
        min_grad_norm: float = 0.0,
        metric: str = "euclidean",
        metric_params: Any = None,
        init: Any = "pca",
        method: str = "auto",
        angle: float = 0.5,
        verbose: int = 0,
        scale: bool = False,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def kl_divergence_(self) -> float:
        """KL(P ‖ Q) of the finished map."""
        return float(self._method.divergences[-1])

    @property
    def perplexity_(self) -> float:
        return self._method.perplexity

    @property
    def n_iter_(self) -> int:
        return int(self._method.steps[-1])

    def explain(self) -> Working:
        """Show the map, the calibration, and how the divergence fell."""
        return explain_tsne(self._learned.state, self.schema_)

    def _learn(self, rows: Unlabelled) -> Embedding[TSNEFit]:
        if not isinstance(self.init, str):
            start, shape = floats_or_nan(self.init), (len(rows.kept), self.n_components)
            if start.shape != shape or not (np.abs(start) <= _MAX_START).all():
                raise InputError("map.bad_start", rows=shape[0], columns=shape[1])
        return super()._learn(rows)

    def _fit_embedding(self, points: PointSet, weights: Floats) -> tuple[Floats, TSNEFit]:
        is_exact = self.method == "exact" or (self.method != "fft" and len(points) <= _MAX_EXACT_BY_DEFAULT)
        if is_exact:
            check_square_memory("map.too_many_for_exact", len(points), 10)
        if self.n_components == 3 and len(points) > _MAX_ROWS_3D:
            raise InputError("map.too_many_for_three", count=len(points), most=_MAX_ROWS_3D)
        params = TSNEParams(
            int(self.n_components),
            float(self.perplexity),
            float(self.early_exaggeration),
            None if self.learning_rate == "auto" else float(self.learning_rate),
            int(self.max_iter),
            is_exact,
            self.init if isinstance(self.init, str) else floats_or_nan(self.init)[points.items],
            seed_of(self.random_state),
            threads_of(self.n_jobs),
            self.n_iter_without_progress,
            float(self.min_grad_norm),
        )
        return fit_tsne(points, params)
