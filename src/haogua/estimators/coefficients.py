"""What the linear models share: named coefficients, their tests, and intervals for predictions."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from haogua.algorithms.arrays import Flags, Floats
from haogua.algorithms.blas import one_blas_thread
from haogua.algorithms.linear.factor import Factor, factorise
from haogua.algorithms.linear.inference import Inference, information_criteria
from haogua.algorithms.linear.terms import filled_cells, linear_design, plain_design
from haogua.algorithms.preparation.design import VALUE, Design
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base import Learned, Regressor, Supervised, Training
from haogua.estimators.design import matrix_of
from haogua.estimators.earlier_steps import earlier_step
from haogua.estimators.parameters import real, threads_of
from haogua.explain.design import design_names
from haogua.explain.linear_prediction import explain_sum
from haogua.tables.encoding import Encoded

Fit = TypeVar("Fit", bound=Any)

_LARGEST = 1e150
_LEVEL = real("(0, 1)")


def check_level(level: Any) -> None:
    if not _LEVEL.accepts(level):
        raise InputError("linear.bad_level", level=repr(level))


def refuse_huge(sizes: Floats, design: Design, table: Encoded) -> None:
    """Squares of such numbers overflow."""
    if not (sound := np.abs(sizes) < _LARGEST).all():
        raise InputError("linear.too_large", column=design_names(design, table.schema)[sound.argmin()], most=_LARGEST)


def matrix_to_fit(table: Encoded, design: Design) -> Floats:
    return _without_tiny(matrix_of(table, design), design, table)


def _without_tiny(matrix: Floats, design: Design, table: Encoded) -> Floats:
    """Refuses a column of numbers so small that their squares vanish, which would pass for a constant."""
    for column in np.flatnonzero(np.abs(design.fills) < 1 / _LARGEST):
        if 0 < np.abs(matrix[:, column]).max() < 1 / _LARGEST:
            raise InputError("linear.too_small", column=design_names(design, table.schema)[column], least=1 / _LARGEST)
    return matrix


def scales_of(design: Design, factor: Factor) -> Floats:
    """What `scale=True` divides by. Indicators stay 0 or 1."""
    deviations = factor.deviations[:-1]
    return np.where((design.levels == VALUE) & (deviations > 0), deviations, 1.0)


class Linear(Supervised[Fit]):
    """The record has a `design`, and `terms` whose last axis is the intercept and then the design's columns."""

    fit_intercept: bool
    n_jobs: int | None

    @property
    def coef_(self) -> Floats:
        """The coefficients in the table's own units, in the order of `coef_names_`."""
        return np.array(self._learned.state.terms[..., 1:])

    @property
    def intercept_(self) -> Any:
        return np.take(self._learned.state.terms, 0, axis=-1)

    @property
    def coef_names_(self) -> list[str]:
        """`age` for a number, `colour=green` for a level, `sold.month` for a part of a date."""
        return design_names(self._learned.state.design, self.schema_)

    def _matrix(self, table: Encoded) -> Floats:
        return matrix_of(table, self._learned.state.design)

    def _scores(self, table: Encoded) -> Floats:
        with one_blas_thread():
            return np.asarray(self._matrix(table) @ self.coef_.T + self.intercept_)

    def _design(self, training: Training, with_reference: Flags) -> tuple[Design, Floats]:
        table, weights, counts = training.table, training.weights, training.table.schema.level_counts
        if not counts.any() and (plain := plain_design(table.values, weights, threads_of(self.n_jobs))):
            design, matrix = plain
            return design, _without_tiny(matrix, design, table)
        design = linear_design(table.values, counts, weights, with_reference)
        return design, matrix_to_fit(table, design)

    def _factorise(self, table: Encoded, design: Design, matrix: Floats, y: Floats, weights: Floats) -> Factor:
        with np.errstate(over="ignore", invalid="ignore"):
            factor = factorise(matrix, y, weights, threads_of(self.n_jobs))
            refuse_huge(np.abs(factor.triangle[:, :-1]).max(axis=0) + np.abs(factor.means[:-1]), design, table)
        return factor


class LinearRegressor(Linear[Fit], Regressor[Fit]):
    """The record also has the `factor` of its rows."""

    def explain_prediction(self, row: Any) -> Working:
        """Show what each column adds to one row's prediction."""
        table, fit = self._encode_row(row), self._learned.state
        return explain_sum(fit.terms, fit.design, table, float(self._numbers(table)[0]))

    def _numbers(self, table: Encoded) -> Floats:
        return self._scores(table)

    def _check_state(self, learned: Learned[Fit]) -> None:
        learned.state.check(learned.schema.level_counts)

    def _matrix_for_intervals(self, table: Encoded) -> Floats:
        matrix = self._matrix(table)
        refuse_huge(np.abs(matrix).max(axis=0, initial=0), self._learned.state.design, table)
        return matrix

    def _variance_of_fills(self, table: Encoded) -> Floats:
        """How much the part of each prediction that rests on filled-in cells varied among the training rows."""
        fit, variances = self._learned.state, np.zeros(len(table.values))
        filled = filled_cells(fit.design, table.values)
        rows = filled.any(axis=1)
        spread = (filled[rows] * self.coef_) @ fit.factor.triangle[:, :-1].T
        variances[rows] = np.square(spread).sum(axis=1) / fit.factor.total
        return variances


class Tested(Linear[Fit]):
    """The record also has an `inference`. Each of its figures is NaN where it wouldn't be valid."""

    @abstractmethod
    def _likelihood(self) -> tuple[float, int, float]:
        """The maximum log-likelihood, the number of free terms, and the weight of the rows."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a table as it is. A `sample_weight` of 2 means the row twice, for the tests too."""
        super().fit(X, y, sample_weight)
        if reason := earlier_step(X):
            withheld = Inference.none(self._inference.errors.shape, self._inference.rows, reason)
            self.learned_ = replace(self.learned_, state=replace(self.learned_.state, inference=withheld))
        return self

    @property
    def standard_errors_(self) -> Floats:
        """Aligned with `coef_`."""
        return self._inference.errors[:, 1:].reshape(self.coef_.shape)

    @property
    def p_values_(self) -> Floats:
        """Two-sided, against a coefficient of 0, and aligned with `coef_`."""
        return self._inference.p_values[:, 1:].reshape(self.coef_.shape)

    @property
    def n_complete_rows_(self) -> float:
        """How many rows the tests come from: those in which no cell was filled in."""
        return self._inference.rows

    @property
    def log_likelihood_(self) -> float:
        return self._likelihood()[0]

    @property
    def aic_(self) -> float:
        return information_criteria(*self._likelihood())[0]

    @property
    def bic_(self) -> float:
        return information_criteria(*self._likelihood())[1]

    def confidence_intervals(self, level: float = 0.95) -> pl.DataFrame:
        """A row for the intercept and each coefficient: its estimate, standard error, p-value and interval."""
        check_level(level)
        inference, labels = self._inference, self._target.labels
        low, high = inference.intervals(level)
        figures = {"estimate": inference.estimates, "standard_error": inference.errors, "p_value": inference.p_values}
        columns: dict[str, Any] = {"class": np.repeat(labels[-len(low) :], low.shape[1])} if labels else {}
        columns["term"] = ["intercept", *self.coef_names_] * len(low)
        columns |= {key: values.ravel() for key, values in (figures | {"low": low, "high": high}).items()}
        return pl.DataFrame(columns)

    @property
    def _inference(self) -> Inference:
        inference: Inference = self._learned.state.inference
        return inference
