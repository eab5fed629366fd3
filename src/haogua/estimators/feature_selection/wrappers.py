"""Wrapper methods of feature selection: search among subsets, and score each by a model or by information gain."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_classifier

from haogua.algorithms.arrays import Flags, Integers
from haogua.algorithms.feature_selection.fitted import Measure, SubsetSearch
from haogua.algorithms.feature_selection.gain import SubsetGain, discretize
from haogua.algorithms.feature_selection.search import Costs, Direction, Trials, las_vegas, stepwise
from haogua.algorithms.runtime.progress import current_callbacks, using_callbacks
from haogua.display.working import Working
from haogua.distributed.tasks import cluster_map
from haogua.errors import InputError, quietly
from haogua.estimators.base.members import A_CLASSIFIER, A_REGRESSOR, fit_member
from haogua.estimators.base.parameters import NONE, Allowed, count_of, one_of, seed_of, threads_of, whole
from haogua.estimators.base.splits import CV, makes_own_folds, splits_of
from haogua.estimators.base.supervised import HoldsOutRows
from haogua.estimators.base.training import Training
from haogua.estimators.feature_selection.selectors import SELECTOR_PARAMETERS, Selector
from haogua.estimators.linear.logistic import LogisticRegression
from haogua.estimators.linear.regression import LinearRegression
from haogua.explain.feature_selection.selectors import explain_search


class _Wrapper(HoldsOutRows[SubsetSearch], Selector[SubsetSearch]):
    state_type = SubsetSearch
    _allowed: ClassVar[dict[str, Allowed]] = {
        **SELECTOR_PARAMETERS,
        "estimator": NONE | A_CLASSIFIER | A_REGRESSOR,
        "cv": CV,
    }

    estimator: Any
    cv: Any

    def explain(self) -> Working:
        """Show each subset that was tried, with its score."""
        return explain_search(self._learned.state, self.schema_)

    def _task(self) -> str:
        return self.task if self.estimator is None else "classify" if is_classifier(self.estimator) else "regress"

    def _counts_rows(self) -> bool:
        return self.estimator is None or getattr(self, "criterion", "cv") == "information_gain"

    def _base_estimator(self, training: Training, *, penalised: bool = True) -> Any:
        if self.estimator is not None:
            return self.estimator
        logistic = LogisticRegression(1.0 if penalised else math.inf, scale=True)
        return logistic if training.target.labels else LinearRegression()

    def _by_folds(
        self, training: Training, method: Any, search: Callable[[Costs], Trials], seed: int, *, by_probability: bool
    ) -> SubsetSearch:
        training = training.expand_frequency_weights() if makes_own_folds(self.cv) else training
        estimator, splits = self._base_estimator(training), splits_of(self.cv, training, seed)
        measure: Measure = "squared_error"
        if training.target.labels:
            measure = "brier_score" if by_probability and hasattr(estimator, "predict_proba") else "error_rate"
        total = sum(training.weights[held_out].sum() for _, held_out in splits)

        def cost_of(subset: Flags) -> float:
            part = replace(training, table=training.table.select(np.flatnonzero(subset)))
            return float(sum(_held_out_loss(estimator, part, *split, measure, seed) for split in splits) / total)

        trials = _run(search, cost_of)
        return SubsetSearch(method, measure, trials, np.zeros(len(trials.costs)), len(splits), type(estimator).__name__)


def _run(search: Callable[[Costs], Trials], cost_of: Callable[[Flags], float]) -> Trials:
    """Run a search, caching each subset's cost. The inner fits' warnings and progress are suppressed."""
    known: dict[bytes, float] = {}

    def quiet_cost_of(subset: Flags) -> float:
        with using_callbacks(replace(current_callbacks(), on_step=lambda done, total: None)):
            return cost_of(subset)

    def costs_of(subsets: list[Flags]) -> Iterator[float]:
        fresh = spread({key: subset for subset in subsets if (key := subset.tobytes()) not in known}.values())
        for subset in subsets:
            if (key := subset.tobytes()) not in known:
                known[key] = next(fresh)
            yield known[key]

    with quietly(), cluster_map(quiet_cost_of) as spread:
        return search(costs_of)


def _held_out_loss(
    estimator: Any, part: Training, rows: Integers, held_out: Integers, measure: Measure, seed: int
) -> float:
    truth, table, target = part.y[held_out], part.table.take(held_out), part.target
    if target.labels and np.ptp(part.y[rows]) == 0:
        return float(part.weights[held_out] @ (truth != part.y[rows[0]]))
    metadata = part.metadata.take(rows)
    member = fit_member(estimator, part.table.take(rows), target, part.y[rows], metadata, seed, threads_of(None))
    predictions = member.outputs(table, target, as_votes=measure == "error_rate")
    right = truth[:, None] == np.arange(len(target.labels)) if target.labels else truth[:, None]
    # Halved, a wrong vote's two squared errors count as one mistake.
    return float(part.weights[held_out] @ np.square(predictions - right).sum(axis=1)) / (2 if target.labels else 1)


class LasVegasWrapper(_Wrapper):
    """LVW: cross-validates random subsets of the columns on fixed folds. A lower error wins, and then fewer columns.

    Parameters
    ----------
    estimator : classifier, regressor or None
        The model whose error rate or mean squared error is measured. The default is logistic or linear regression.
    patience : int
        It stops after this many trials in a row without a win.
    cv : int, splitter, list of splits or None
        The folds. The default is five folds that respect the rows' groups and times.
    task : "auto", "classify" or "regress"
        Used only without an `estimator`. "auto" classifies text, and up to ten integers that repeat.
    categorical : names, positions or a mask
        Number columns to take as categories.
    random_state : int, generator or None
        The seed of the subsets and the folds, and of an `estimator` that has none.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {**_Wrapper._allowed, "patience": whole(1)}

    patience: int

    def __init__(
        self,
        estimator: Any = None,
        *,
        patience: int = 50,
        cv: Any = None,
        task: str = "auto",
        categorical: Any = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def _learn(self, training: Training) -> SubsetSearch:
        seed, n_columns = seed_of(self.random_state), len(training.table.schema.columns)
        search = partial(las_vegas, n_columns=n_columns, patience=self.patience, seed=seed)
        return self._by_folds(training, "las_vegas", search, seed, by_probability=False)


class StepwiseSelector(_Wrapper):
    """Stepwise (sequential) selection: greedily adds or drops one column at a time, until no move helps.

    Parameters
    ----------
    estimator : classifier, regressor or None
        The model to score. The default is logistic or linear regression. The information gain uses none.
    direction : "forward", "backward" or "both"
        Add to nothing, drop from everything, or start from nothing and allow either move.
    criterion : "cv", "information_gain", "aic" or "bic"
        "cv" is the mean squared error on held-out rows, of the probabilities for a classifier that has them, and
        otherwise its error rate. AIC and BIC need `LinearRegression`, or `LogisticRegression` with `C=inf`.
    n_features_to_select : int, float or None
        Continue to exactly this many columns, or this fraction. With "both" it is an upper limit.
    cv, task, categorical, random_state
        As for `LasVegasWrapper`.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **_Wrapper._allowed,
        "direction": one_of("forward", "backward", "both"),
        "criterion": one_of("cv", "information_gain", "aic", "bic"),
    }

    direction: Direction
    criterion: Any
    n_features_to_select: float | None

    def __init__(
        self,
        estimator: Any = None,
        *,
        direction: str = "forward",
        criterion: str = "cv",
        n_features_to_select: float | None = None,
        cv: Any = None,
        task: str = "auto",
        categorical: Any = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def _learn(self, training: Training) -> SubsetSearch:
        seed, in_order = seed_of(self.random_state), np.arange(len(training.table.schema.columns))
        if self.criterion == "information_gain":
            return self._by_gain(training, seed)
        if self.criterion == "cv":
            return self._by_folds(training, self.direction, self._search(in_order), seed, by_probability=True)
        estimator, n_threads = self._base_estimator(training, penalised=False), threads_of(None)

        def cost_of(subset: Flags) -> float:
            table = training.table.select(np.flatnonzero(subset))
            model = fit_member(estimator, table, training.target, training.y, training.metadata, seed, n_threads).model
            if math.isnan(cost := getattr(model, f"{self.criterion}_", math.nan)):
                raise InputError("selection.no_likelihood", criterion=self.criterion.upper(), model=repr(estimator))
            # A saturated model, with as many terms as rows, fits anything and must not win.
            return math.inf if isinstance(model, LinearRegression) and math.isnan(model.residual_sd_) else float(cost)

        trials = _run(self._search(in_order), cost_of)
        return SubsetSearch(
            self.direction, self.criterion, trials, np.zeros(len(trials.costs)), 0, type(estimator).__name__
        )

    def _search(self, ranking: Integers) -> Callable[[Costs], Trials]:
        size = None if self.n_features_to_select is None else int(count_of(self.n_features_to_select, len(ranking)))
        return lambda costs_of: stepwise(costs_of, ranking, self.direction, size)

    def _by_gain(self, training: Training, seed: int) -> SubsetSearch:
        table, weights = training.table, training.weights
        by_column = table.first_features().T.copy()
        for position in table.schema.text_positions:  # its first score or component, and not its length
            width = len(table.schema.columns[position].parts)
            by_column[position] = table.values[:, table.schema.first_positions[position] + (width > 1)]
        columns = [
            discretize(cells.astype(float), weights, is_category=bool(column.levels))
            for cells, column in zip(by_column, table.schema.columns, strict=True)
        ]
        labels = discretize(training.y, weights, is_category=bool(training.target.labels))
        gains, by_chance = SubsetGain(columns, labels, weights, seed), {}

        def cost_of(subset: Flags) -> float:
            gain, by_chance[subset.tobytes()] = gains.of(subset)
            return round(by_chance[subset.tobytes()] - gain, 12)

        ranking = np.argsort([cost_of(single) for single in np.eye(len(columns), dtype=bool)], kind="stable")
        trials = self._search(ranking)(lambda subsets: map(cost_of, subsets))
        null_gains = np.array([by_chance[subset.tobytes()] for subset in trials.subsets])
        return SubsetSearch(self.direction, "information_gain", trials, null_gains, 0, "")
