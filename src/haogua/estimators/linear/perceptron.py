"""The perceptron."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from haogua.algorithms.arrays import Floats, require
from haogua.algorithms.data.design import Design, SparseDesignMatrix, learn_sparse_design, sparse_design_matrix
from haogua.algorithms.ensemble.voting import as_votes
from haogua.algorithms.linear.perceptron import Hyperplane, PerceptronParams, fit_perceptron
from haogua.display.working import Working
from haogua.estimators.base.estimator import Learned, count_classes
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import FLAG, Allowed, real, seed_of, whole
from haogua.estimators.base.points import check_magnitude, learn_points, points_of
from haogua.estimators.base.supervised import Classifier, flat_for_two
from haogua.estimators.base.training import Training
from haogua.estimators.linear.empty_levels import DropsEmptyLevels
from haogua.explain.linear.perceptron import explain_perceptron, explain_perceptron_prediction
from haogua.tables.encoding import Encoded


@dataclass(frozen=True)
class _Fit:
    design: Design
    planes: list[Hyperplane]
    """One hyperplane for two classes, and otherwise one for each class (one-vs-rest)."""


class Perceptron(DropsEmptyLevels[_Fit], Classifier[_Fit]):
    """The textbook perceptron: each misclassified row updates a separating hyperplane, until none is left.

    It gives no probabilities. For real work, `LogisticRegression` finds a better boundary.

    Parameters
    ----------
    eta0 : float
        The learning rate η. From a start at 0 it only scales w and b.
    max_iter : int
        The maximum number of epochs. If the classes are not separated by then, the best hyperplane is kept.
    shuffle : bool
        Whether each pass takes the rows in a new order. False follows a calculation by hand.
    scale : bool
        Whether to standardise the number columns first. `coef_` is then in those units.
    class_weight : dict, "balanced" or None
        A factor on the updates from each class's rows.
    verbose : int
        Has no effect. `explain()` shows the updates.
    categorical : names, positions or a mask
        Number columns to take as categories.
    random_state : int, generator or None
        The seed for shuffling.
    """

    state_type = _Fit
    _date_style = "indicators"
    _keeps_sparse = True
    _allowed: ClassVar[dict[str, Allowed]] = {
        "eta0": real("(0, 1e6]"),
        "max_iter": whole(1),
        "shuffle": FLAG,
        "scale": FLAG,
    }

    predict_proba = available_if(lambda _: False)(Classifier.predict_proba)
    predict_log_proba = available_if(lambda _: False)(Classifier.predict_log_proba)

    def __init__(
        self,
        *,
        eta0: float = 1.0,
        max_iter: int = 1000,
        shuffle: bool = True,
        scale: bool = False,
        class_weight: Any = None,
        verbose: int = 0,
        categorical: Any = None,
        random_state: Any = 0,
    ) -> None:
        self._store_parameters(locals())

    @property
    def coef_(self) -> Floats:
        return self._terms[:, :-1]

    @property
    def intercept_(self) -> Floats:
        return self._terms[:, -1]

    @property
    def n_iter_(self) -> int:
        return max(len(plane.errors) for plane in self._learned.state.planes)

    @lazy_on_dask
    def decision_function(self, X: Any) -> Floats:
        """w · x + b: above 0 for the second of two classes, and otherwise a score for each class."""
        return flat_for_two(self._scores(self._encode(X)))

    @lazy_on_dask
    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the highest decision value, or for two classes the one that its sign gives."""
        return np.asarray(self.classes_[self._predict_proba(self._encode(X)).argmax(axis=1)])

    def explain(self) -> Working:
        """Show the hyperplane, and w and b after each update."""
        fit = self._learned.state
        return explain_perceptron(fit.planes, fit.design, self.schema_, self._target)

    def explain_prediction(self, row: Any) -> Working:
        """Show the terms of w · x + b for one row."""
        fit, table = self._learned.state, self._encode_row(row)
        label = self._target.labels[self._predict_proba(table).argmax()]
        point = points_of(table, fit.design)[0]
        return explain_perceptron_prediction(fit.planes, point, label, fit.design, self.schema_, self._target)

    @property
    def _terms(self) -> Floats:
        return np.array([plane.terms for plane in self._learned.state.planes])

    def _counts_rows(self) -> bool:
        return False

    def _learn(self, training: Training) -> _Fit:
        (design, points), row_numbers = self._learn_points(training), np.flatnonzero(training.kept)
        params = PerceptronParams(float(self.eta0), int(self.max_iter), bool(self.shuffle), seed_of(self.random_state))
        signs = (np.where(training.y == own, 1.0, -1.0) for own in _positives(len(training.target.labels)))
        return _Fit(design, [fit_perceptron(points, own, training.weights, row_numbers, params) for own in signs])

    def _learn_points(self, training: Training) -> tuple[Design, Floats | SparseDesignMatrix]:
        if (csr := training.table.sparse) is None:
            return learn_points(training, scale=self.scale)
        _check_stored(csr, training.table)
        design = learn_sparse_design(csr, training.weights, scale=bool(self.scale))
        points = sparse_design_matrix(design, csr)
        assert points is not None
        return design, points

    def _check_state(self, learned: Learned[_Fit]) -> None:
        fit = learned.state
        fit.design.check(learned.schema.level_counts)
        require(len(fit.planes) == len(_positives(count_classes(learned))), "number of planes")
        for plane in fit.planes:
            plane.check(len(fit.design))

    def _scores(self, table: Encoded) -> Floats:
        if sparse := sparse_design_matrix(self._learned.state.design, table.sparse):
            _check_stored(sparse.csr, table)
            return np.asarray(sparse.csr @ self.coef_.T + (self.intercept_ - (self.coef_ * sparse.shifts).sum(axis=1)))
        points = points_of(table, self._learned.state.design)
        return np.asarray(np.einsum("rc,pc->rp", points, self.coef_) + self.intercept_)

    def _predict_proba(self, table: Encoded) -> Floats:
        scores = self._scores(table)
        return as_votes(np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores)


def _check_stored(csr: Any, table: Encoded) -> None:
    check_magnitude(csr.data[None], table, csr.indices)


def _positives(n_classes: int) -> range:
    return range(n_classes == 2, n_classes)
