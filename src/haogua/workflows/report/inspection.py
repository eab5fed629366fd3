"""A close look at a model, fold by fold, on the rows that it had not seen. No fold's model is kept."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import is_classifier

from haogua.errors import quietly
from haogua.estimators.base.estimator import Estimator
from haogua.validation.calibration import calibrate
from haogua.validation.inspection_results import Calibration, Dependence, Inspection, Mistake, Reason
from haogua.validation.outcomes import Outcomes, pooled
from haogua.validation.partial_dependence import answer_shifts, dependence_on, group_rows
from haogua.validation.permutation_importance import MOST_COLUMNS, Swaps, reliance_of, swap_effects
from haogua.validation.predictions import answers_in, as_answers
from haogua.validation.scores import Assessment
from haogua.workflows.common.columns import only
from haogua.workflows.common.models import build_model
from haogua.workflows.common.pipeline import steps_of
from haogua.workflows.predict.reasons import effects_of, leading_reasons, shapley_shares
from haogua.workflows.report.baseline_tree import Split, is_small_tree, stand_in

_MOST_MISTAKES = 5
_MOST_GROUPED_ROWS = 50_000
_ROWS_TO_RATE_BY = 2000
_ROUNDING = 1e-11  # of an exact fit, which is no mistake


class Inspector:
    """`model` is the one fitted on all rows, which says only where to look. What is measured comes through `look`."""

    def __init__(self, model: Any, X: pl.DataFrame, y: pl.Series, seed: int, n_folds: int) -> None:
        self._model, self._X, self._y, self._seed, self._n_folds = model, X, y, seed, n_folds
        self._random = np.random.default_rng(seed)
        self._tested = _columns_to_test(model, X, y, seed)
        self._categorical = _categories_of(model, X)
        self._grouped = np.sort(self._random.permutation(X.height)[:_MOST_GROUPED_ROWS])
        grouped = X[self._grouped]
        self._groupings = [
            group_rows(grouped.get_column(name), as_category=name in self._categorical) for name in self._tested
        ]
        self._splits: list[Split] = []
        self._swaps: list[Swaps] = []
        self._shifts: list[NDArray[np.float64]] = []
        self._mistakes: list[Mistake] = []
        self._shapley: list[dict[str, float]] = []

    def look(self, model: Any, training: NDArray[np.intp], held_out: NDArray[np.intp], outcomes: Outcomes) -> None:
        """Study a model that gave these outcomes for the rows `held_out`, none of which it learned from."""
        rows, random = self._X[held_out], self._random
        with quietly():
            swaps = swap_effects(model, rows, outcomes, self._X[training], self._tested, self._n_folds, random)
            self._swaps.append(swaps._replace(rows=held_out[swaps.rows]))
            self._shifts.append(answer_shifts(model, rows, outcomes, self._groupings, random))
            self._keep_worst(model, held_out, outcomes)
            self._shapley.append(shapley_shares(model, rows))
        self._splits.append((training, held_out, outcomes))

    def finish(self, assessment: Assessment, groups: NDArray[np.intp]) -> Inspection:
        """`assessment` is that of all the outcomes together, and rows of one of the `groups` are not independent."""
        sizes = np.array([len(held_out) for _, held_out, _ in self._splits])
        shares = sizes / sizes.sum()
        measured = zip(self._tested, reliance_of(self._swaps, shares, groups), strict=True)
        reliance = dict(sorted(measured, key=lambda item: -item[1].rise))

        outcomes = pooled([outcomes for *_, outcomes in self._splits])
        scored = np.concatenate([rows for _, rows, _ in self._splits])
        dependence = self._dependence(scored, outcomes, np.tensordot(shares, self._shifts, 1))
        tree = None
        if not is_small_tree(steps_of(self._model)[-1]):
            tree = stand_in(self._X, self._y, self._categorical, self._splits, assessment, groups, self._seed)
        shapley = {name: float(shares @ [fold.get(name, 0.0) for fold in self._shapley]) for name in reliance}
        return Inspection(
            reliance,
            {name: dependence[name] for name in reliance},
            _calibration(outcomes, assessment.positive, groups[scored]),
            self._mistakes,
            tree,
            outcomes.are_probabilities and outcomes.scores is not None,
            shapley if all(self._shapley) else {},
        )

    def _keep_worst(self, model: Any, held_out: NDArray[np.intp], outcomes: Outcomes) -> None:
        """Only a row that is among the worst so far is explained, since that can be slow."""
        answers, every = answers_in(outcomes), np.arange(len(held_out))
        sizes = _misses(outcomes) * (2 - answers[every, outcomes.truth] if outcomes.classes else 1)
        least = self._mistakes[-1].size if len(self._mistakes) == _MOST_MISTAKES else 0
        worst = [row for row in np.argsort(-sizes, kind="stable")[:_MOST_MISTAKES] if sizes[row] > least]
        if not worst:
            return
        reasons: list[list[Reason]] = [[]] * len(worst)
        if isinstance(steps_of(model)[-1], Estimator):  # a fold with one class to learn from has a constant instead
            effects = effects_of(model, self._X[held_out[worst]], self._tested)
            reasons = leading_reasons(effects)
        for row, own in zip(worst, reasons, strict=True):
            actual, predicted = outcomes.truth[row].item(), outcomes.predicted[row].item()
            chance = float(answers[row, predicted]) if outcomes.are_probabilities else None
            self._mistakes.append(Mistake(float(sizes[row]), int(held_out[row]), actual, predicted, chance, own))
        self._mistakes = sorted(self._mistakes, key=lambda one: (-one.size, one.row))[:_MOST_MISTAKES]

    def _dependence(
        self, held_out: NDArray[np.intp], outcomes: Outcomes, shifts: NDArray[np.float64]
    ) -> dict[str, Dependence]:
        _, rows, scored = np.intersect1d(self._grouped, held_out, return_indices=True)
        outcomes = outcomes.take(scored)
        figures = as_answers(outcomes.truth, len(outcomes.classes)), answers_in(outcomes), _misses(outcomes)
        by_column = np.split(shifts, np.cumsum([len(one.groups) for one in self._groupings])[:-1])
        return {
            name: dependence_on(grouping, rows, *figures, own)
            for name, grouping, own in zip(self._tested, self._groupings, by_column, strict=True)
        }


def _misses(outcomes: Outcomes) -> NDArray[np.float64]:
    if outcomes.classes:
        return np.asarray(outcomes.predicted != outcomes.truth, np.float64)
    misses = np.abs(outcomes.predicted - outcomes.truth)
    return np.where(misses > _ROUNDING * np.median(np.abs(outcomes.truth)), misses, 0)


def _calibration(outcomes: Outcomes, positive: int | None, groups: NDArray[np.intp]) -> Calibration | None:
    """Of the number; of the positive class's probability; or, where there is none, of that of each row's answer."""
    if not outcomes.classes:
        return calibrate(outcomes.predicted, outcomes.truth, groups, are_chances=False)
    if not outcomes.are_probabilities or outcomes.scores is None:
        return None
    subject = outcomes.predicted if positive is None else positive
    chances = outcomes.scores[np.arange(len(outcomes.truth)), subject]
    return calibrate(chances, (outcomes.truth == subject).astype(np.float64), groups, are_chances=True)


def _categories_of(model: Any, X: pl.DataFrame) -> list[str]:
    """The number columns that the model takes as categories."""
    schema = getattr(steps_of(model)[0], "schema_", None)
    named = {column.name for column in schema.columns if column.levels} if schema else set()
    return [column.name for column in X if column.name in named and column.dtype.is_numeric()]


def _columns_to_test(model: Any, X: pl.DataFrame, y: pl.Series, seed: int) -> list[str]:
    """All the columns or, of a wide table, those rated highest by the model, or else by a small forest."""
    if X.width <= MOST_COLUMNS:
        return X.columns
    last = steps_of(model)[-1]
    inputs = last.schema_.names
    sees_columns = last is model or set(inputs) <= set(X.columns)  # and not components made from them
    names = inputs if sees_columns else X.columns
    if len(names) <= MOST_COLUMNS:
        return list(names)
    if not (sees_columns and hasattr(last, "feature_importances_")):
        settings = {"n_estimators": 40, "max_samples": min(X.height, _ROWS_TO_RATE_BY), "max_features": 0.3}
        forest = build_model("forest", "classify" if is_classifier(model) else "regress", settings, seed)
        last = forest.fit(only(X, names), y)
    return [names[at] for at in np.sort(np.argsort(-last.feature_importances_, kind="stable")[:MOST_COLUMNS])]
