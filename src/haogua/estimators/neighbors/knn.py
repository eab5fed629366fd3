"""k nearest neighbours."""

from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np

from haogua.algorithms.arrays import Floats, require
from haogua.algorithms.neighbors.knn import Voters, ballot, error_by_k, vote
from haogua.algorithms.neighbors.search import LEAF_SIZE, Method
from haogua.algorithms.runtime.threads import blocks
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.design import MOST_ADDED_CELLS
from haogua.estimators.base.distance import (
    METRIC_PARAMETERS,
    check_arguments,
    depends_on_units,
    learn_space,
    measurable,
)
from haogua.estimators.base.estimator import Classifier, HoldsOutRows, Learned, Regressor, count_classes
from haogua.estimators.base.parameters import FLAG, Allowed, one_of, threads_of, whole
from haogua.estimators.base.training import Training
from haogua.explain.neighbors.knn import explain_ballot, explain_voters
from haogua.tables.encoding import Encoded
from haogua.tables.summary.making import spread_rows

_MOST_HELD_OUT = 1000
_CELLS_A_BLOCK = 20_000_000


class _KNeighbors(HoldsOutRows[Voters]):
    state_type = Voters
    _answers_own_rows = False
    _allowed: ClassVar[dict[str, Allowed]] = {
        **METRIC_PARAMETERS,
        "n_neighbors": whole(1) | one_of("cv"),
        "weights": one_of("uniform", "distance"),
        "algorithm": one_of("auto", "kd_tree", "ball_tree", "brute"),
        "leaf_size": whole(1),
        "scale": FLAG,
    }

    n_neighbors: int | str
    weights: str
    algorithm: Method | Literal["ball_tree"]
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
        """The distances and positions of each row's nearest training rows. Of two ties, the earlier row comes first.

        Without `X`, those of the training rows themselves, none of which is its own neighbour.
        """
        voters, n_threads = self._learned.state, threads_of(self.n_jobs)
        k, index = voters.k if n_neighbors is None else n_neighbors, voters.index_of_rows
        check_arguments("kneighbors", {"n_neighbors": whole(1, len(voters.y) - (X is None))}, n_neighbors=k)
        if X is None:
            found = index.nearest_others(k, n_threads)
        else:
            found = index.nearest(voters.space.place(measurable(self._encode(X), voters.space)), k, n_threads)
        rows = voters.row_numbers[found.rows]
        return (voters.space.named_distances(found.distances), rows) if return_distance else rows

    def explain(self) -> Working:
        """Show how distance is measured, and how k was chosen."""
        return explain_voters(self._learned.state, self.schema_, self._target, self._vote)

    def explain_prediction(self, row: Any) -> Working:
        """List a row's neighbours, their distances and the vote."""
        table, voters = self._encode_row(row), self._learned.state
        return explain_ballot(voters, table, self._target, self._vote(table)[0], *ballot(voters, table.values))

    def _learn(self, training: Training) -> Voters:
        if self.metric == "gower" and self.algorithm == "kd_tree":
            raise InputError("neighbors.gower_in_tree")
        table, weights = training.table, training.weights
        voters = Voters(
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
        )
        if self.n_neighbors != "cv":
            return voters
        errors = error_by_k(voters, training.relations, threads_of(self.n_jobs))
        return replace(voters, k=errors.best, error_by_k=errors)

    def _depends_on_units(self) -> bool:
        return not self.scale and depends_on_units(self.metric)

    def _check_state(self, learned: Learned[Voters]) -> None:
        voters = learned.state
        voters.check(learned.schema.level_counts, count_classes(learned))
        require(len(voters.y) * len(voters.space.design) - voters.values.size <= MOST_ADDED_CELLS, "size of the design")

    def _held_out_answers(self) -> Floats | None:
        voters = self._learned.state
        if not (count := min(len(voters.y) // 5, _MOST_HELD_OUT)):
            return None
        out = spread_rows(len(voters.y), count)
        kept: dict[str, Any] = {name: np.delete(getattr(voters, name), out, 0) for name in ("values", "y", "weights")}
        return vote(replace(voters, **kept), voters.values[out], threads_of(self.n_jobs))

    def _vote(self, table: Encoded) -> Floats:
        voters, n_threads = self._learned.state, threads_of(self.n_jobs)
        values = measurable(table, voters.space)
        parts = blocks(len(values), max(1, _CELLS_A_BLOCK // len(voters.space.design))) or [slice(0)]
        return np.concatenate([vote(voters, values[part], n_threads) for part in parts])


class KNeighborsClassifier(_KNeighbors, Classifier[Voters]):
    """The class that is commonest among the k nearest training rows. Rows tied at the k-th distance share the vote.

    Parameters
    ----------
    n_neighbors : int or "cv"
        k. With "cv", the k that predicts training rows best when each is left out in turn.
    weights : "uniform" or "distance"
        Whether all neighbours count alike, or in proportion to 1 / distance.
    algorithm : "auto", "kd_tree" or "brute"
        How to search. The answer is the same; "auto" takes the one that should be faster, and so does "ball_tree".
    leaf_size : int
        The most points in a leaf of the kd-tree.
    p : float
        The order of Minkowski's distance: 1 is Manhattan, 2 Euclidean and infinity Chebyshev.
    metric : "minkowski", "euclidean", "manhattan", "chebyshev", "cosine", "mahalanobis" or "gower"
        The distance. Gower's compares categories as they are and skips missing cells. For the others, a category
        becomes indicators and a missing cell the column's mean.
    metric_params : dict or None
        For Mahalanobis's distance, `{"VI": matrix}` or its inverse `{"V": matrix}`. The default V is the covariance.
    scale : bool
        Whether to standardise the number columns, so that their units don't matter.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. No answer depends on it.
    """

    def _predict_proba(self, table: Encoded) -> Floats:
        return self._vote(table)


class KNeighborsRegressor(_KNeighbors, Regressor[Voters]):
    """The mean of the k nearest training rows. The parameters are those of `KNeighborsClassifier`."""

    def _predict(self, table: Encoded) -> Floats:
        return self._vote(table)[:, 0]
