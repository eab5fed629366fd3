"""Supervised metric learning, as a transformer."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.design import learn_design
from haogua.algorithms.neighbors.lmnn import LMNNParams
from haogua.algorithms.neighbors.metric_learning import LearnedMetric, MetricMethod, learn_metric
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.design import matrix_of
from haogua.estimators.base.distance import check_covariance_size
from haogua.estimators.base.estimator import Learned, Projection
from haogua.estimators.base.parameters import NONE, Allowed, one_of, real, seed_of, threads_of, whole
from haogua.estimators.base.supervised import Supervised
from haogua.estimators.base.training import Training
from haogua.explain.neighbors.metric_learner import explain_metric
from haogua.tables.encoding import Encoded
from haogua.tables.target import Target, encode_classes


class MetricLearner(Projection[LearnedMetric], Supervised[LearnedMetric]):
    """Learns a Mahalanobis distance under which rows of one class are close and rows of different classes are far.

    `transform` gives coordinates in which that distance is Euclidean, for nearest neighbours to use. Number columns are
    standardised first, so their units never matter.

    Parameters
    ----------
    method : "lmnn" or "sums"
        "lmnn" (large-margin nearest neighbours) keeps other classes out of each row's neighbourhood. "sums" balances
        the summed distances within classes against those between them. It has a closed form, and is much faster.
    n_components : int or None
        The output dimension. The directions that best separate the classes are kept. The default is all.
    n_neighbors : int
        For "lmnn", the number of target neighbours: the nearest rows of the same class, which are pulled closer.
    regularization : float
        The strength of shrinkage towards the Euclidean distance. Its effect fades as the number of rows grows.
    max_iter : int
        For "lmnn", the maximum number of rounds of finding impostors (near rows of other classes) and optimising.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed. From a table of more than 10,000 rows, "lmnn" samples the rows on which it computes the loss.
    """

    state_type = LearnedMetric
    _allowed: ClassVar[dict[str, Allowed]] = {
        "method": one_of("lmnn", "sums"),
        "n_components": NONE | whole(1),
        "n_neighbors": whole(1, 1000),
        "regularization": real("[0, 1e100]"),
        "max_iter": whole(1),
    }

    method: MetricMethod
    n_components: int | None
    n_neighbors: int
    regularization: float
    max_iter: int
    n_jobs: int | None
    random_state: Any

    def __init__(
        self,
        method: str = "lmnn",
        *,
        n_components: int | None = None,
        n_neighbors: int = 3,
        regularization: float = 1.0,
        max_iter: int = 5,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def components_(self) -> Floats:
        """The linear transform, of shape (n_components, n_design_columns), in the columns' original units."""
        metric = self._learned.state
        return metric.projection.T / metric.design.scales

    @property
    def mahalanobis_matrix_(self) -> Floats:
        """M, in the columns' own units, as `metric_params={"VI": M}` takes it."""
        return self.components_.T @ self.components_

    @property
    def n_iter_(self) -> int:
        return max(1, len(self._learned.state.losses) - 1)

    def explain(self) -> Working:
        """Show the matrix, and the distances within and between classes, before and after."""
        return explain_metric(self._learned.state, self.schema_)

    def _learn(self, training: Training) -> LearnedMetric:
        design = learn_design(training.table.values, training.table.schema.level_counts, training.weights, scale=True)
        check_covariance_size(len(design))
        n_components = int(self.n_components or len(design))
        if n_components > len(design):
            raise InputError("metric.too_many_components", wanted=n_components, count=len(design))
        params = LMNNParams(
            int(self.n_neighbors),
            float(self.regularization),
            int(self.max_iter),
            seed_of(self.random_state),
            threads_of(self.n_jobs),
        )
        points, labels = matrix_of(training.table, design), training.y.astype(np.int64)
        return learn_metric(design, points, labels, training.weights, self.method, n_components, params)

    def _encode_target(self, y: Any, name: str | None) -> tuple[Target, Floats]:
        return encode_classes(y, name)

    def _check_state(self, learned: Learned[LearnedMetric]) -> None:
        learned.state.check(learned.schema.level_counts)

    @one_blas_thread()
    def _coordinates(self, table: Encoded) -> Floats:
        return matrix_of(table, self._learned.state.design) @ self._learned.state.projection

    def _count_coordinates(self) -> int:
        return int(self._learned.state.projection.shape[1])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
