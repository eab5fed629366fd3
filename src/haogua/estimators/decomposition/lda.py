"""Linear discriminant analysis."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from haogua.algorithms.arrays import Floats, require
from haogua.algorithms.data.design import Design
from haogua.algorithms.decomposition.lda import Discriminants, fit_discriminants
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.estimator import Learned, Projection, count_classes
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import AUTO, FLAG, NONE, Allowed, one_of, real, threads_of, whole
from haogua.estimators.base.points import check_square_memory, floats_or_nan, learn_points, points_of
from haogua.estimators.base.supervised import Classifier
from haogua.estimators.base.training import Training
from haogua.explain.decomposition.lda import explain_discriminants, explain_row
from haogua.tables.encoding import Encoded


@dataclass(frozen=True)
class _LDAFit:
    design: Design
    discriminants: Discriminants
    n_components: int


class LinearDiscriminantAnalysis(Projection[_LDAFit], Classifier[_LDAFit]):
    """Finds the directions that best separate the classes, and predicts the class whose mean is nearest along them.

    The columns' units never matter. A category counts as an indicator for each level, and a missing cell as its
    column's mean.

    Parameters
    ----------
    n_components : int or None
        How many coordinates `transform` gives. The default is the maximum: one fewer than the classes.
    shrinkage : float, "auto" or None
        How far, from 0 to 1, the correlations within classes are shrunk toward zero. "auto" estimates it, which helps
        when there are few rows for the columns. So does None, but only if the within-class scatter is singular.
    priors : list or None
        The prior probabilities, in the order of `classes_`. The default is the classes' shares of the rows.
    solver : "svd", "lsqr" or "eigen"
        Has no effect: the model is that of scikit-learn's "svd". The other two are refused with `priors`, by which
        they would weight the classes' covariances.
    store_covariance : bool
        Has no effect, since `covariance_` is always kept.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    """

    state_type = _LDAFit
    _date_style = "indicators"
    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_components": NONE | whole(1),
        "shrinkage": NONE | AUTO | real("[0, 1]"),
        "solver": one_of("svd", "lsqr", "eigen"),
        "store_covariance": FLAG,
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        shrinkage: float | str | None = None,
        priors: Any = None,
        solver: str = "svd",
        store_covariance: bool = False,
        categorical: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def means_(self) -> Floats:
        return self._found.means

    @property
    def priors_(self) -> Floats:
        return self._found.priors

    @property
    def xbar_(self) -> Floats:
        return self._found.centre

    @property
    def scalings_(self) -> Floats:
        return self._found.directions

    @property
    def covariance_(self) -> Floats:
        """The pooled within-class covariance, before any shrinkage."""
        return self._found.within / float(self._found.sizes.sum())

    @property
    def shrinkage_(self) -> float:
        return self._found.shrinkage

    @property
    def explained_variance_ratio_(self) -> Floats:
        return self._found.ratios[: self._count_coordinates()] / (self._found.ratios.sum() or 1.0)

    @property
    def coef_(self) -> Floats:
        return _for_two_classes(self._found.coefficients.T).T

    @property
    def intercept_(self) -> Floats:
        return _for_two_classes(self._found.scores(np.zeros((1, len(self.xbar_))))).ravel()

    @lazy_on_dask
    def decision_function(self, X: Any) -> Floats:
        """Each class's score or, with two classes, the log odds of the second."""
        scores = _for_two_classes(self._found.scores(self._points(self._encode(X))))
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def explain(self) -> Working:
        """Show the class means, both scatter matrices, and the discriminants."""
        return explain_discriminants(self._found, self._learned.state.design, self.schema_, self._target)

    def explain_prediction(self, row: Any) -> Working:
        """Show how far one row is from each class's mean, and which columns decided between the nearest two."""
        table, design = self._encode_row(row), self._learned.state.design
        return explain_row(self._found, design, table, self._points(table), self._predict_proba(table)[0], self._target)

    @property
    def _found(self) -> Discriminants:
        return self._learned.state.discriminants

    def _learn(self, training: Training) -> _LDAFit:
        if self.solver != "svd" and self.priors is not None:
            raise InputError("lda.solver_with_priors", solver=self.solver)
        (design, points), classes = learn_points(training, scale=False), training.y.astype(np.int64)
        check_square_memory("projection.vast_covariance", len(design), 6)
        sizes = np.bincount(classes, training.weights, len(training.target.labels))
        limit = min(len(sizes) - 1, len(design))
        if (self.n_components or limit) > limit:
            raise InputError("projection.too_many_discriminants", wanted=self.n_components, most=limit)
        priors = sizes if self.priors is None else _as_priors(self.priors, len(sizes)) * (sizes > 0)
        shrinkage = None if self.shrinkage == "auto" else float(self.shrinkage or 0)
        found = fit_discriminants(
            points, classes, training.weights, priors / priors.sum(), shrinkage, threads_of(self.n_jobs)
        )
        return _LDAFit(design, found, int(self.n_components or limit))

    def _check_state(self, learned: Learned[_LDAFit]) -> None:
        state = learned.state
        state.design.check(learned.schema.level_counts)
        state.discriminants.check(count_classes(learned), len(state.design))
        require(1 <= state.n_components <= len(state.discriminants.ratios), "number of components")

    def _points(self, table: Encoded) -> Floats:
        return points_of(table, self._learned.state.design)

    def _predict_proba(self, table: Encoded) -> Floats:
        return softmax(self._found.scores(self._points(table)), axis=1)

    def _coordinates(self, table: Encoded) -> Floats:
        return self._found.project(self._points(table))[:, : self._count_coordinates()]

    def _count_coordinates(self) -> int:
        return self._learned.state.n_components


def _for_two_classes(by_class: Floats) -> Floats:
    return np.diff(by_class, axis=1) if by_class.shape[1] == 2 else by_class


def _as_priors(given: Any, n_classes: int) -> Floats:
    priors = floats_or_nan(given)
    if priors.shape != (n_classes,) or not (np.isfinite(priors) & (priors > 0)).all():
        raise InputError("projection.bad_priors", count=n_classes)
    return priors
