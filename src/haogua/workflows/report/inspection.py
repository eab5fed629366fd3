"""Model inspection on held-out folds: permutation importance, partial dependence, calibration and the worst errors."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import is_classifier

from haogua.errors import quietly
from haogua.estimators.base.estimator import Estimator
from haogua.tables.steps import steps_of
from haogua.validation.calibration import calibrate
from haogua.validation.gains import thresholded
from haogua.validation.inspection_results import Calibration, Dependence, Inspection, Mistake, Reason
from haogua.validation.outcomes import Outcomes, pooled
from haogua.validation.partial_dependence import dependence_on, group_rows, prediction_shifts
from haogua.validation.permutation_importance import (
    MAX_COLUMNS,
    PermutationEffects,
    permutation_effects,
    pooled_importances,
)
from haogua.validation.predictions import prediction_matrix
from haogua.validation.scores import Assessment
from haogua.workflows.common.columns import only
from haogua.workflows.common.models import build_model
from haogua.workflows.predict.reasons import effects_of, leading_reasons, shapley_shares
from haogua.workflows.report.baseline_tree import Split, fit_baseline_tree, is_small_tree

_MAX_MISTAKES = 5
_MAX_GROUPED_ROWS = 50_000
_SCREENING_ROWS = 2000
_ROUNDING = 1e-11  # relative residuals below this are rounding errors of an exact fit


class Inspector:
    """Accumulates inspection results fold by fold, so that no fold's model has to be kept.

    `model` is fitted on all rows, and only chooses the columns to inspect. All measurements come through `add_fold`.
    """

    def __init__(self, model: Any, X: pl.DataFrame, y: pl.Series, seed: int, n_folds: int) -> None:
        self._model, self._X, self._y, self._seed, self._n_folds = model, X, y, seed, n_folds
        self._random = np.random.default_rng(seed)
        self._tested = _columns_to_test(model, X, y, seed)
        self._categorical = _categories_of(model, X)
        self._grouped = np.sort(self._random.permutation(X.height)[:_MAX_GROUPED_ROWS])
        grouped = X[self._grouped]
        self._groupings = [
            group_rows(grouped.get_column(name), as_category=name in self._categorical)
            for name in self._tested
            if name not in _texts_of(model)  # whose words are listed instead
        ]
        self._splits: list[Split] = []
        self._permutations: list[PermutationEffects] = []
        self._shifts: list[NDArray[np.float64]] = []
        self._mistakes: list[Mistake] = []
        self._shapley: list[dict[str, float]] = []

    def add_fold(self, model: Any, training: NDArray[np.intp], held_out: NDArray[np.intp], outcomes: Outcomes) -> None:
        """Inspect a model that was not fitted on the rows `held_out`, and that gave these `outcomes` for them."""
        rows, random = self._X[held_out], self._random
        with quietly():
            swaps = permutation_effects(model, rows, outcomes, self._X[training], self._tested, self._n_folds, random)
            self._permutations.append(swaps._replace(rows=held_out[swaps.rows]))
            self._shifts.append(prediction_shifts(model, rows, outcomes, self._groupings, random))
            self._keep_worst(model, held_out, outcomes)
            self._shapley.append(shapley_shares(model, rows))
        self._splits.append((training, held_out, outcomes))

    def finish(self, assessment: Assessment, groups: NDArray[np.intp], weights: pl.Series | None = None) -> Inspection:
        """Combine the folds. `assessment` scores their pooled outcomes, and rows in one of `groups` are dependent."""
        if assessment.decision and (positive := assessment.positive) is not None:
            threshold = assessment.decision.threshold
            self._splits = [(fit, held, thresholded(own, positive, threshold)) for fit, held, own in self._splits]
        sizes = np.array([outcomes.weights.sum() for *_, outcomes in self._splits])
        shares = sizes / sizes.sum()
        measured = zip(self._tested, pooled_importances(self._permutations, shares, groups), strict=True)
        importances = dict(sorted(measured, key=lambda item: -item[1].rise))

        outcomes = pooled([outcomes for *_, outcomes in self._splits])
        scored = np.concatenate([rows for _, rows, _ in self._splits])
        dependence = self._dependence(scored, outcomes, np.tensordot(shares, self._shifts, 1))
        tree = None
        if not is_small_tree(steps_of(self._model)[-1]):
            table = self._X, self._y, weights, self._categorical
            tree = fit_baseline_tree(*table, self._splits, assessment, groups, self._seed)
        shapley = {name: float(shares @ [fold.get(name, 0.0) for fold in self._shapley]) for name in importances}
        return Inspection(
            importances,
            {name: dependence[name] for name in importances if name in dependence},
            _calibration(outcomes, assessment.positive, groups[scored]),
            self._mistakes,
            tree,
            outcomes.are_probabilities and outcomes.scores is not None,
            shapley if all(self._shapley) else {},
        )

    def _keep_worst(self, model: Any, held_out: NDArray[np.intp], outcomes: Outcomes) -> None:
        """Update the worst errors. Only a row among the worst so far is explained, since that can be slow."""
        predictions, all_rows = prediction_matrix(outcomes), np.arange(len(held_out))
        sizes = _errors(outcomes) * (2 - predictions[all_rows, outcomes.truth] if outcomes.classes else 1)
        cutoff = self._mistakes[-1].size if len(self._mistakes) == _MAX_MISTAKES else 0
        worst = [row for row in np.argsort(-sizes, kind="stable")[:_MAX_MISTAKES] if sizes[row] > cutoff]
        if not worst:
            return
        reasons: list[list[Reason]] = [[]] * len(worst)
        if isinstance(steps_of(model)[-1], Estimator):  # a training fold with one class has a constant model
            effects = effects_of(model, self._X[held_out[worst]], self._tested)
            reasons = leading_reasons(effects)
        for row, own in zip(worst, reasons, strict=True):
            actual, predicted = outcomes.truth[row].item(), outcomes.predicted[row].item()
            probability = float(predictions[row, predicted]) if outcomes.are_probabilities else None
            self._mistakes.append(Mistake(float(sizes[row]), int(held_out[row]), actual, predicted, probability, own))
        self._mistakes = sorted(self._mistakes, key=lambda one: (-one.size, one.row))[:_MAX_MISTAKES]

    def _dependence(
        self, held_out: NDArray[np.intp], outcomes: Outcomes, shifts: NDArray[np.float64]
    ) -> dict[str, Dependence]:
        _, rows, scored = np.intersect1d(self._grouped, held_out, return_indices=True)
        outcomes = outcomes.take(scored)
        by_column = np.split(shifts, np.cumsum([len(one.groups) for one in self._groupings])[:-1])
        return {
            grouping.column.name: dependence_on(grouping, rows, outcomes, _errors(outcomes), own)
            for grouping, own in zip(self._groupings, by_column, strict=False)
        }


def _errors(outcomes: Outcomes) -> NDArray[np.float64]:
    if outcomes.classes:
        return np.asarray(outcomes.predicted != outcomes.truth, np.float64)
    residuals = np.abs(outcomes.predicted - outcomes.truth)
    return np.where(residuals > _ROUNDING * np.median(np.abs(outcomes.truth)), residuals, 0)


def _calibration(outcomes: Outcomes, positive: int | None, groups: NDArray[np.intp]) -> Calibration | None:
    """Calibration of a regression, of the positive class's probability, or else of the predicted class's."""
    if not outcomes.classes:
        return calibrate(outcomes.predicted, outcomes.truth, groups, outcomes.weights, are_chances=False)
    if not outcomes.are_probabilities or outcomes.scores is None:
        return None
    subject = outcomes.predicted if positive is None else positive
    probabilities = outcomes.scores[np.arange(len(outcomes.truth)), subject]
    return calibrate(
        probabilities, (outcomes.truth == subject).astype(np.float64), groups, outcomes.weights, are_chances=True
    )


def _categories_of(model: Any, X: pl.DataFrame) -> list[str]:
    """Return the numeric columns that the model treats as categorical."""
    schema = getattr(steps_of(model)[0], "schema_", None)
    named = {column.name for column in schema.columns if column.levels} if schema else set()
    return [column.name for column in X if column.name in named and column.dtype.is_numeric()]


def _texts_of(model: Any) -> list[str]:
    schema = getattr(steps_of(model)[0], "schema_", None)
    return [schema.names[position] for position in schema.text_positions] if schema else []


def _columns_to_test(model: Any, X: pl.DataFrame, y: pl.Series, seed: int) -> list[str]:
    """Return all columns or, of a wide table, the most important ones by the model or else by a small forest."""
    if X.width <= MAX_COLUMNS:
        return X.columns
    last = steps_of(model)[-1]
    inputs = last.schema_.names
    sees_columns = last is model or set(inputs) <= set(X.columns)  # and not components made from them
    names = inputs if sees_columns else X.columns
    if len(names) <= MAX_COLUMNS:
        return list(names)
    if not (sees_columns and hasattr(last, "feature_importances_")):
        settings = {"n_estimators": 40, "max_samples": min(X.height, _SCREENING_ROWS), "max_features": 0.3}
        forest = build_model("forest", "classify" if is_classifier(model) else "regress", settings, seed)
        last = forest.fit(only(X, names), y)
    return [names[at] for at in np.sort(np.argsort(-last.feature_importances_, kind="stable")[:MAX_COLUMNS])]
