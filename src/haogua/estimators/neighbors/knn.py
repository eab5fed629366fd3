"""k-nearest-neighbour (kNN) classification and regression."""

from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
from scipy.sparse import csr_matrix

from haogua.algorithms.arrays import Floats, require
from haogua.algorithms.data.duplicates import group_duplicates
from haogua.algorithms.data.splits import Relations
from haogua.algorithms.neighbors.knn import KNNModel, error_by_k, vote, voting_rows
from haogua.algorithms.neighbors.search import LEAF_SIZE, Algorithm
from haogua.algorithms.runtime.threads import blocks
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.design import MAX_ADDED_CELLS
from haogua.estimators.base.distance import (
    METRIC_PARAMETERS,
    SEARCH_PARAMETERS,
    check_arguments,
    checked_values,
    learn_space,
)
from haogua.estimators.base.estimator import Learned, count_classes
from haogua.estimators.base.multi_output import multi_output
from haogua.estimators.base.parameters import FLAG, Allowed, one_of, threads_of, whole
from haogua.estimators.base.precomputed import TakesMetric
from haogua.estimators.base.supervised import Classifier, HoldsOutRows, Regressor
from haogua.estimators.base.training import Training
from haogua.explain.neighbors.knn import explain_knn, explain_vote
from haogua.tables.encoding import Encoded
from haogua.tables.summary.making import systematic_sample

_MAX_HELD_OUT = 1000
_CELLS_PER_BLOCK = 20_000_000


def _relations_of_items(training: Training) -> Relations:
    """No column of distances is an identifier, so the only groups to be found are duplicates."""
    groups = training.metadata.groups
    if groups is None:
        examples, duplicates = group_duplicates(np.ascontiguousarray(training.table.values))
        groups = duplicates if 1 < len(examples) < len(duplicates) else None
    return Relations(groups, training.metadata.times)


class _KNeighbors(TakesMetric[KNNModel], HoldsOutRows[KNNModel]):
    state_type = KNNModel
    _predicts_training_rows = False
    _needs_symmetry = False
    _allowed: ClassVar[dict[str, Allowed]] = {
        **METRIC_PARAMETERS,
        "n_neighbors": whole(1) | one_of("cv"),
        "weights": one_of("uniform", "distance", None),
        **SEARCH_PARAMETERS,
        "scale": FLAG,
    }

    n_neighbors: int | str
    weights: str
    algorithm: Algorithm | Literal["ball_tree"]
    leaf_size: int
    p: float
    metric: str
    metric_params: Any
    scale: bool
    n_jobs: int | None

    def __init__(
        self,
        n_neighbors: int | str = 5,
        *,
        weights: str = "uniform",
        algorithm: str = "auto",
        leaf_size: int = LEAF_SIZE,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: Any = None,
        scale: bool = False,
        categorical: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def n_neighbors_(self) -> int:
        """The k in use, which `n_neighbors="cv"` chose or was given."""
        return self._learned.state.k

    @property
    def n_samples_fit_(self) -> int:
        return len(self._learned.state.y)

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances and indices of each row's nearest training rows. Ties go to the earlier row.

        Without `X`, those of the training rows themselves, none of which is its own neighbour.
        """
        knn, n_threads = self._learned.state, threads_of(self.n_jobs)
        k, index = knn.k if n_neighbors is None else n_neighbors, knn.index_of_rows
        check_arguments("kneighbors", {"n_neighbors": whole(1, len(knn.y) - (X is None))}, n_neighbors=k)
        if X is None:
            found = index.nearest_others(k, n_threads)
        else:
            found = index.nearest(knn.space.transform(checked_values(self._encode(X), knn.space)), k, n_threads)
        rows = knn.row_numbers[found.rows]
        return (knn.space.to_metric(found.distances), rows) if return_distance else rows

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity") -> Any:
        """`kneighbors` as a sparse matrix of rows by training rows. It holds ones or, in the mode "distance", those."""
        check_arguments("kneighbors_graph", {"mode": one_of("connectivity", "distance")}, mode=mode)
        (distances, rows), knn = self.kneighbors(X, n_neighbors), self._learned.state
        cells = distances.ravel() if mode == "distance" else np.ones(rows.size)
        width = max(knn.n_table_rows, int(knn.row_numbers[-1]) + 1)
        # Without `X`, a training row of weight 0 keeps its place, with no neighbours.
        starts = np.searchsorted(knn.row_numbers, np.arange(width + 1)) if X is None else np.arange(len(rows) + 1)
        return csr_matrix((cells, rows.ravel(), starts * rows.shape[1]), (len(starts) - 1, width))

    def explain(self) -> Working:
        """Show how distance is measured, and how k was chosen."""
        return explain_knn(self._learned.state, self.schema_, self._target, self._vote)

    def explain_prediction(self, row: Any) -> Working:
        """List a row's neighbours, their distances and the vote."""
        table, knn = self._encode_row(row), self._learned.state
        return explain_vote(knn, table, self._target, self._vote(table)[0], *voting_rows(knn, table.values))

    def _learn(self, training: Training) -> KNNModel:
        if self.metric == "gower" and self.algorithm == "kd_tree":
            raise InputError("neighbors.gower_in_tree")
        table, weights = training.table, training.weights
        knn = KNNModel(
            learn_space(table, weights, self.metric, self.p, self.metric_params, scale=bool(self.scale)),
            np.array(table.values, np.float64, order="C"),
            training.y.copy(),
            weights,
            np.flatnonzero(training.kept),
            n_classes=len(training.target.labels),
            k=1 if self.n_neighbors == "cv" else int(self.n_neighbors),
            by_distance=self.weights == "distance",
            method="auto" if self.algorithm == "ball_tree" else self.algorithm,
            leaf_size=int(self.leaf_size),
            n_table_rows=len(training.kept),
        )
        if self.n_neighbors != "cv":
            return knn
        errors = error_by_k(
            knn, _relations_of_items(training) if self._is_precomputed else training.relations, threads_of(self.n_jobs)
        )
        return replace(knn, k=errors.best, error_by_k=errors)

    def _check_state(self, learned: Learned[KNNModel]) -> None:
        knn = learned.state
        knn.check(learned.schema.level_counts, count_classes(learned))
        require(len(knn.y) * len(knn.space.design) - knn.values.size <= MAX_ADDED_CELLS, "size of the design")

    def _held_out_predictions(self) -> Floats | None:
        knn = self._learned.state
        if not (count := min(len(knn.y) // 5, _MAX_HELD_OUT)):
            return None
        out = systematic_sample(len(knn.y), count)
        return vote(knn.take(np.delete(np.arange(len(knn.y)), out)), knn.values[out], threads_of(self.n_jobs))

    def _vote(self, table: Encoded) -> Floats:
        knn, n_threads = self._learned.state, threads_of(self.n_jobs)
        values = checked_values(table, knn.space)
        parts = blocks(len(values), max(1, _CELLS_PER_BLOCK // len(knn.space.design))) or [slice(0)]
        return np.concatenate([vote(knn, values[part], n_threads) for part in parts])


@multi_output
class KNeighborsClassifier(_KNeighbors, Classifier[KNNModel]):
    """A majority vote among the k nearest training rows. Rows tied at the k-th distance share the vote.

    Parameters
    ----------
    n_neighbors : int or "cv"
        k. With "cv", it is chosen by leave-one-out cross-validation.
    weights : "uniform" or "distance"
        Whether all neighbours count alike, or in proportion to 1 / distance.
    algorithm : "auto", "kd_tree" or "brute"
        The search algorithm, which doesn't affect the result. "auto" and "ball_tree" choose by estimated cost.
    leaf_size : int
        The maximum number of points in a leaf of the kd-tree.
    p : float
        The order of the Minkowski distance: 1 is Manhattan, 2 Euclidean and infinity Chebyshev.
    metric : str
        "minkowski", "euclidean", "manhattan", "chebyshev", "sqeuclidean", "cosine", "correlation", "haversine",
        "mahalanobis" or "gower". Gower's compares categories as they are and skips missing cells. For the others, a
        category becomes indicators and a missing cell the column's mean. With "precomputed", each row of a table holds
        its distances to the training rows.
    metric_params : dict or None
        For Mahalanobis distance, `{"VI": matrix}` or its inverse `{"V": matrix}`. The default V is the covariance.
        For Minkowski distance, `{"p": order}` overrides `p`.
    scale : bool
        Whether to standardise the number columns, so that their units don't matter.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. No prediction depends on it.
    """

    def _predict_proba(self, table: Encoded) -> Floats:
        return self._vote(table)


@multi_output
class KNeighborsRegressor(_KNeighbors, Regressor[KNNModel]):
    """The mean of the k nearest training rows. The parameters are those of `KNeighborsClassifier`."""

    def _predict(self, table: Encoded) -> Floats:
        return self._vote(table)[:, 0]
