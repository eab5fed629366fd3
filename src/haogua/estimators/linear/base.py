"""Base classes of the linear models: named coefficients, their tests, and prediction intervals."""

from abc import abstractmethod
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.data.design import VALUE, Design, learn_sparse_design, sparse_design_matrix
from haogua.algorithms.data.distributed_design import pooled_design
from haogua.algorithms.data.parts import InMemory, Parts, Shard, one_shard, rows_where
from haogua.algorithms.linear.factor import QRFactor, factor_of
from haogua.algorithms.linear.fitted import PenalisedFit
from haogua.algorithms.linear.inference import Inference, information_criteria
from haogua.algorithms.linear.sparse import column_moments, is_sparse
from haogua.algorithms.linear.terms import imputed_cells, imputed_features, linear_terms, plain_design
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.display.working import Working
from haogua.distributed.sharding import Sharded
from haogua.errors import InputError
from haogua.estimators.base.design import matrix_of
from haogua.estimators.base.estimator import Learned
from haogua.estimators.base.intervals import check_level
from haogua.estimators.base.parameters import threads_of
from haogua.estimators.base.supervised import Regressor
from haogua.estimators.base.training import Training
from haogua.estimators.linear.empty_levels import DropsEmptyLevels
from haogua.explain.base.design import design_names
from haogua.explain.linear.coefficients import against_references
from haogua.explain.linear.prediction import explain_linear_prediction
from haogua.tables.encoding import Encoded
from haogua.tables.schema import Schema

Fit = TypeVar("Fit", bound=Any)

MAX_SPARSE_COLUMNS_TO_TEST = 1000
"""Tests need a dense matrix of columns by columns, so a wider sparse table gets none."""

_LARGEST = 1e150
# Up to here a sparse table is fitted as a dense one, by the direct methods.
_FEW_CELLS = 100_000


class DesignedRows(NamedTuple):
    design: Design
    rows: Parts[Shard]
    """The shards of the design matrix."""
    is_complete: Parts[Flags] | None
    """A mask of the rows without imputed cells, or None if that is all of them."""

    @property
    def is_sparse(self) -> bool:
        """If so, `rows` is one shard, whose values are a CSR matrix."""
        return _sparse_shard(self.rows) is not None

    def complete_rows(self) -> Parts[Shard]:
        """The complete cases: `rows` itself if all are complete, and no shards if none is."""
        return self.rows if self.is_complete is None else rows_where(self.rows, self.is_complete)


def keeping_sparse(training: Training) -> Sharded:
    """`training.as_sharded()`, but a sparse table stays a CSR matrix unless it is small."""
    if (csr := training.table.sparse) is None or csr.shape[0] * csr.shape[1] <= _FEW_CELLS:
        return training.as_sharded()
    table = replace(training, table=Encoded(training.table.schema, np.empty((csr.shape[0], 0)))).as_sharded()
    shards = table.shards.map(lambda own: own._replace(values=csr))
    return replace(table, shards=shards, every_row=shards)


def _sparse_shard(rows: Parts[Shard]) -> Shard | None:
    return rows.parts[0] if isinstance(rows, InMemory) and is_sparse(rows.parts[0].values) else None


def _sparse_design(csr: Any, weights: Floats, schema: Schema) -> Design:
    design = learn_sparse_design(csr, weights, scale=False)
    is_huge = max(csr.data.max(initial=0), -csr.data.min(initial=0)) >= _LARGEST
    if is_huge or ((design.fills != 0) & (np.abs(design.fills) < 1 / _LARGEST)).any():
        sizes = abs(csr).max(axis=0).toarray().ravel()
        refuse_huge(sizes, design, schema)
        _refuse_tiny(sizes, np.arange(len(design)), design, schema)
    return design


def refuse_huge(sizes: Floats, design: Design, schema: Schema) -> None:
    """Refuse a column of numbers so large that their squares overflow."""
    if not (sound := np.abs(sizes) < _LARGEST).all():
        raise InputError("linear.too_large", column=design_names(design, schema)[sound.argmin()], most=_LARGEST)


def rows_to_fit(table: Sharded, design: Design) -> Parts[Shard]:
    schema = table.schema
    rows = table.shards.map(lambda own: own._replace(values=matrix_of(Encoded(schema, own.values), design)))
    return _without_tiny(rows, design, schema)


def _without_tiny(rows: Parts[Shard], design: Design, schema: Schema) -> Parts[Shard]:
    """Refuse a column of numbers so small that their squares underflow, which would pass for a constant."""
    if len(suspects := np.flatnonzero((np.abs(design.fills) < 1 / _LARGEST) & (design.levels == VALUE))):
        sizes = rows.map(lambda own: np.array([np.abs(own.values[:, each]).max() for each in suspects]))
        _refuse_tiny(sizes.merged(np.maximum), suspects, design, schema)
    return rows


def _refuse_tiny(sizes: Floats, columns: Integers, design: Design, schema: Schema) -> None:
    if len(tiny := columns[(sizes > 0) & (sizes < 1 / _LARGEST)]):
        raise InputError("linear.too_small", column=design_names(design, schema)[tiny[0]], least=1 / _LARGEST)


def scales_of(design: Design, factor: QRFactor) -> Floats:
    """What `scale=True` divides by. Indicators stay 0 or 1."""
    deviations = factor.deviations[:-1]
    return np.where((design.levels == VALUE) & (deviations > 0), deviations, 1.0)


def sparse_scales(rows: Parts[Shard]) -> Floats:
    """`scales_of` a sparse table."""
    variances = rows.first(lambda own: column_moments(own.values, own.weights)[1])
    return np.where(variances > 0, np.sqrt(variances), 1.0)


class Linear(DropsEmptyLevels[Fit]):
    """A model whose state has a `design`, and `terms` whose last axis is the intercept and then the coefficients."""

    _date_style = "indicators"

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

    def _scores(self, table: Encoded) -> Floats:
        design = self._learned.state.design
        sparse = sparse_design_matrix(design, table.sparse)  # a linear design has no shifts
        with one_blas_thread():
            return np.asarray((sparse.csr if sparse else matrix_of(table, design)) @ self.coef_.T + self.intercept_)

    def _earlier_terms(self, table: Sharded, design: Design) -> Floats | None:
        """Under `warm_start`, the terms of the last fit, if it had the same columns, levels and classes."""
        if not (getattr(self, "warm_start", False) and self.__sklearn_is_fitted__()):
            return None
        labels, state = table.target.labels if table.target else (), self._learned.state
        is_alike = labels == self._target.labels and self.coef_names_ == design_names(design, table.schema)
        return state.terms if is_alike else None

    def _design(
        self, table: Sharded, with_reference: Flags, never_reference: Collection[tuple[int, int]] = ()
    ) -> DesignedRows:
        shards, counts = table.shards, table.schema.level_counts
        if shard := _sparse_shard(shards):
            return DesignedRows(_sparse_design(shard.values, shard.weights, table.schema), shards, None)
        if isinstance(shards, InMemory) and len(shards) == 1 and not counts.any():
            values, y, weights = shards.parts[0]
            if plain := plain_design(values, weights, threads_of(self.n_jobs)):
                design, matrix = plain
                return DesignedRows(design, _without_tiny(one_shard(matrix, weights, y), design, table.schema), None)
        flagged = pooled_design(shards, counts, scale=False, flag_missing=True)
        design, imputed = (
            linear_terms(flagged, counts, with_reference, never_reference),
            imputed_features(flagged, counts),
        )
        is_complete = (
            shards.map(lambda own: np.ravel(~np.isnan(own.values[:, imputed]).any(axis=1))) if len(imputed) else None
        )
        return DesignedRows(design, rows_to_fit(table, design), is_complete)

    def _factorise(self, schema: Schema, design: Design, rows: Parts[Shard]) -> QRFactor:
        with np.errstate(over="ignore", invalid="ignore"):
            factor = factor_of(rows, rows.threads_per_part(threads_of(self.n_jobs)))
            refuse_huge(np.abs(factor.triangle[:, :-1]).max(axis=0) + np.abs(factor.means[:-1]), design, schema)
        return factor


class LinearRegressor(Linear[Fit], Regressor[Fit]):
    """A linear regressor, whose state also has the QR `factor` of its training rows."""

    def explain_prediction(self, row: Any) -> Working:
        """Show what each column adds to one row's prediction."""
        table, fit = self._encode_row(row), self._learned.state
        terms, design = fit.terms, fit.design
        if isinstance(fit, PenalisedFit) and not fit.positive:
            terms, design = against_references(terms, design, table.schema)
        return explain_linear_prediction(terms, design, table, float(self._predict(table)[0]))

    def _predict(self, table: Encoded) -> Floats:
        return self._scores(table)

    def _check_state(self, learned: Learned[Fit]) -> None:
        learned.state.check(learned.schema.level_counts)

    def _matrix_for_intervals(self, table: Encoded) -> Floats:
        matrix = matrix_of(table, self._learned.state.design)
        refuse_huge(np.abs(matrix).max(axis=0, initial=0), self._learned.state.design, table.schema)
        return matrix

    def _imputation_variance(self, table: Encoded) -> Floats:
        """The variance that imputed cells add to each prediction: that of their contribution among training rows."""
        fit, variances = self._learned.state, np.zeros(len(table.values))
        filled = imputed_cells(fit.design, table.values)
        rows = filled.any(axis=1)
        spread = (filled[rows] * self.coef_) @ fit.factor.triangle[:, :-1].T
        variances[rows] = np.square(spread).sum(axis=1) / fit.factor.total
        return variances


class LinearWithInference(Linear[Fit]):
    """A linear model with standard errors, p-values and intervals, which are NaN where they wouldn't be valid."""

    @abstractmethod
    def _likelihood(self) -> tuple[float, int, float]:
        """The maximum log-likelihood, the number of free terms, and the weight of the rows."""

    @property
    def standard_errors_(self) -> Floats:
        """The coefficients' standard errors, aligned with `coef_`."""
        return self._inference.errors[:, 1:].reshape(self.coef_.shape)

    @property
    def p_values_(self) -> Floats:
        """Two-sided p-values against a coefficient of 0, aligned with `coef_`."""
        return self._inference.p_values[:, 1:].reshape(self.coef_.shape)

    @property
    def n_complete_rows_(self) -> float:
        """The number, or total weight, of the rows that the tests use: those without missing cells."""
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
