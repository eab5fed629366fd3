"""A classifier for imbalanced classes: SMOTE, random oversampling or random undersampling inside `fit`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, get_args

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from haogua.algorithms.arrays import Floats, Integers, Matrix, require, require_finite
from haogua.algorithms.data.design import learn_design
from haogua.algorithms.preprocessing.resampling import (
    ResampledRows,
    ResampleMethod,
    draw_neighbours,
    oversample,
    smote_rows,
    target_totals,
    undersample,
)
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.design import matrix_of
from haogua.estimators.base.estimator import Estimator, Learned, count_classes
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.members import A_CLASSIFIER, Member, fit_member, takes_weights
from haogua.estimators.base.parameters import NONE, Allowed, one_of, real, seed_of, threads_of, whole
from haogua.estimators.base.supervised import Classifier, HoldsOutRows
from haogua.estimators.base.training import Training
from haogua.estimators.linear.withheld_tests import without_tests
from haogua.explain.ensemble.resampling import explain_resampling
from haogua.tables.encoding import Encoded

MAX_NEW_CELLS = 250_000_000


@dataclass(frozen=True)
class Resampled:
    method: ResampleMethod
    before: Floats
    after: Floats
    """The weight of each class."""
    member: Member


def _inner_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(self.estimator_ if self.__sklearn_is_fitted__() else self._unfitted(), method)


class ResampledClassifier(HoldsOutRows[Resampled], Classifier[Resampled]):
    """Fits a classifier to rebalanced classes. Rows are resampled only inside `fit`, never those that are scored.

    Its probabilities are those of the rebalanced classes, so they overstate the rare ones.

    Parameters
    ----------
    estimator : a classifier, or None
        The default is `GradientBoostingClassifier()`.
    method : "smote", "over" or "under"
        Synthesise rows between neighbours in a minority class, repeat its rows, or drop rows of majority classes.
    ratio : float in (0, 1]
        The size of the smallest class divided by that of the largest, after resampling.
    k_neighbors : int
        How many nearest rows of its class a row may be interpolated with, for "smote".
    categorical : names, positions or a mask
        Number columns to take as categories. The default is those of `estimator`.
    n_jobs : int or None
        Threads for finding neighbours, and for an estimator that has no number of its own.
    random_state : int, generator or None
        The seed of the draws, and of an estimator that has none of its own.
    """

    state_type = Resampled
    _date_style = "calendar"
    _allowed: ClassVar[dict[str, Allowed]] = {
        "estimator": NONE | A_CLASSIFIER,
        "method": one_of(*get_args(ResampleMethod)),
        "ratio": real("(0, 1]"),
        "k_neighbors": whole(1),
    }

    estimator: Any
    method: ResampleMethod
    ratio: float
    k_neighbors: int
    categorical: Any
    n_jobs: int | None
    random_state: Any

    def __init__(
        self,
        estimator: Any = None,
        *,
        method: ResampleMethod = "smote",
        ratio: float = 1.0,
        k_neighbors: int = 5,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def explain(self) -> Working:
        """Show the class counts before and after, and then the classifier's own working."""
        state = self._learned.state
        return explain_resampling(state.method, state.before, state.after, self._target, self._member.explain())

    @available_if(_inner_has("explain_prediction"))  # type: ignore[untyped-decorator]
    def explain_prediction(self, row: Any) -> Working:
        """Show why the classifier makes its prediction for this row."""
        working: Working = self.estimator_.explain_prediction(self._member.table_for(self._encode_row(row)))
        return working

    @property
    def estimator_(self) -> Any:
        """The fitted classifier."""
        return self._member.model

    @lazy_on_dask
    def predict(self, X: Any) -> NDArray[Any]:
        """The class that the classifier gives each row."""
        if self._threshold:
            return super().predict(X)
        return self.classes_[self._member.codes(self._encode(X), self._target)]

    @available_if(_inner_has("predict_proba"))  # type: ignore[untyped-decorator]
    @lazy_on_dask
    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each class, in the order of `classes_`."""
        return super().predict_proba(X)

    @available_if(_inner_has("predict_proba"))  # type: ignore[untyped-decorator]
    @lazy_on_dask
    def predict_log_proba(self, X: Any) -> Floats:
        """The natural logarithm of `predict_proba`."""
        return super().predict_log_proba(X)

    @available_if(_inner_has("decision_function"))  # type: ignore[untyped-decorator]
    @lazy_on_dask
    def decision_function(self, X: Any) -> Floats:
        """The classifier's decision values."""
        return np.asarray(self._member.call("decision_function", self._encode(X)))

    @property
    def _member(self) -> Member:
        return self._learned.state.member

    def _predict_proba(self, table: Encoded) -> Floats:
        return self._member.outputs(table, self._target)

    def _unfitted(self) -> Any:
        from haogua.estimators.boosting.gradient_boosting import GradientBoostingClassifier

        return GradientBoostingClassifier() if self.estimator is None else self.estimator

    def _encode_to_fit(self, X: Any) -> Encoded:
        self._check_parameters()
        self._refuse_partitioned(X)
        inner = self._unfitted()
        is_left_to_inner = self.categorical is None and isinstance(inner, Estimator)
        return inner._encode_to_fit(X) if is_left_to_inner else super()._encode_to_fit(X)

    def _counts_rows(self) -> bool:
        inner = self._unfitted()
        return inner._counts_rows() if isinstance(inner, Estimator) else not takes_weights(inner)

    def _learn(self, training: Training) -> Resampled:
        classes, n_classes = training.y.astype(np.int64), len(training.target.labels)
        before = np.bincount(classes, training.weights, n_classes).astype(np.float64)
        estimator, seed = self._unfitted(), seed_of(self.random_state)
        random = np.random.default_rng(seed)
        sources, values, weights = self._resample(training, before, random, takes_weights(estimator))
        # A synthetic row has the class, the group and the time of the row that it started from.
        table = replace(training.table.take(sources), lazy_values=values)
        classes, y = classes[sources], training.y[sources]
        metadata = training.metadata.take(sources).with_weights(weights)
        member = fit_member(estimator, table, training.target, y, metadata, seed, threads_of(self.n_jobs))
        member = replace(member, model=without_tests(member.model, "resampling"))
        return Resampled(self.method, before, np.bincount(classes, weights, n_classes).astype(np.float64), member)

    def _resample(
        self, training: Training, totals: Floats, random: np.random.Generator, as_weights: bool
    ) -> tuple[Integers, Matrix, Floats]:
        """For each new row, the training row that it comes from, its cells and its weight."""
        values, classes, weights = training.table.values, training.y.astype(np.int64), training.weights
        wanted = target_totals(totals, self.method, self.ratio)
        members = {label: np.flatnonzero(classes == label) for label in np.flatnonzero(totals)}
        if self.method == "under":
            kept = _joined([undersample(rows, weights, wanted[label], random) for label, rows in members.items()])
            order = np.argsort(kept.rows)
            return kept.rows[order], values[kept.rows[order]], kept.weights[order]

        if (count := round((wanted - totals).sum() / weights.mean())) * values.shape[1] > MAX_NEW_CELLS:
            raise InputError("preparation.too_many_new_rows", count=count, most=MAX_NEW_CELLS // values.shape[1])
        draws = [oversample(rows, weights, wanted[label] - totals[label], random) for label, rows in members.items()]
        drawn, every_row = _joined(draws), np.arange(len(weights))
        if self.method == "over" and as_weights:
            # As weights, duplicates stay together when the model holds out rows to stop early or to score itself.
            return every_row, values, weights + np.bincount(drawn.rows, drawn.weights, len(weights))
        is_smote = self.method == "smote"
        new = self._smote_rows(training, list(members.values()), draws, random) if is_smote else values[drawn.rows]
        return np.r_[every_row, drawn.rows], np.vstack([values, new]), np.r_[weights, drawn.weights]

    def _smote_rows(
        self, training: Training, members: list[Integers], draws: list[ResampledRows], random: np.random.Generator
    ) -> Matrix:
        schema, values = training.table.schema, training.table.values
        design = learn_design(values, schema.level_counts, training.weights, scale=True)
        blends = np.array([feature.column.kind in ("number", "duration", "text") for feature in schema.features])
        whole_numbers = np.array([not (column % 1 > 0).any() for column in values.T])
        new = [values[:0]]
        for rows, draw in zip(members, draws, strict=True):
            if len(draw.rows):
                points, starts = matrix_of(training.table.take(rows), design), np.searchsorted(rows, draw.rows)
                ends = draw_neighbours(points, starts, self.k_neighbors, random, threads_of(self.n_jobs))
                new.append(smote_rows(values[draw.rows], values[rows[ends]], blends, whole_numbers, random))
        return np.vstack(new)

    def _check_state(self, learned: Learned[Resampled]) -> None:
        state = learned.state
        for totals in state.before, state.after:
            require_finite(totals, (count_classes(learned),), "class counts")
            require((totals >= 0).all() and totals.any(), "class counts")
        state.member.check(learned.schema, learned.target)


def _joined(draws: list[ResampledRows]) -> ResampledRows:
    return ResampledRows(
        np.concatenate([draw.rows for draw in draws]), np.concatenate([draw.weights for draw in draws])
    )
