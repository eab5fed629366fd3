"""Selectors that rank whole columns by the coefficients or importances of any model."""

import re
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_classifier

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.data.design import MISSING_FLAG, VALUE, Design, learn_design
from haogua.algorithms.feature_selection.fitted import Ranking, select_top
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.design import matrix_of
from haogua.estimators.base.estimator import Estimator
from haogua.estimators.base.members import A_CLASSIFIER, A_REGRESSOR, fit_member
from haogua.estimators.base.parameters import NONE, Allowed, real, seed_of, threads_of, whole
from haogua.estimators.base.supervised import HoldsOutRows
from haogua.estimators.base.training import Training
from haogua.estimators.feature_selection.selectors import SELECTOR_PARAMETERS, Selector
from haogua.explain.feature_selection.selectors import explain_ranking
from haogua.phrases import Phrase

_THRESHOLD = re.compile(r"(?:(\d+\.?\d*|\.\d+) *\* *)?(mean|median)")
_NEARLY_ZERO = 1e-5


class _FromModel(HoldsOutRows[Ranking], Selector[Ranking]):
    state_type = Ranking
    _allowed: ClassVar[dict[str, Allowed]] = {"estimator": A_CLASSIFIER | A_REGRESSOR}

    estimator: Any
    n_jobs: int | None

    def explain(self) -> Working:
        """Show each column's score, and why it was kept or dropped."""
        return explain_ranking(self._learned.state, self.schema_)

    def _task(self) -> str:
        return "classify" if is_classifier(self.estimator) else "regress"

    def _counts_rows(self) -> bool:
        return False

    def _importances(self, training: Training, columns: Integers, seed: int, norm: int) -> Floats:
        """Fit the model on some columns, and score each. A date takes the largest score among its parts."""
        table, metadata = training.table.select(columns), training.metadata
        member = fit_member(self.estimator, table, training.target, training.y, metadata, seed, threads_of(self.n_jobs))
        model, design = member.model, member.design
        if hasattr(model, "coef_"):
            coefficients = np.atleast_2d(model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_)
            if isinstance(model, Estimator):
                table, design = model._encode(member.table_for(table)), model.learned_.state.design
                if getattr(model, "scale", False):  # a linear model's `coef_` is in the table's units all the same
                    numbers = learn_design(table.values, 0 * table.schema.level_counts, metadata.weights, scale=True)
                    units = np.where(design.levels == VALUE, numbers.scales[design.features] / design.scales, 1.0)
                    coefficients = coefficients * units
            if design is not None and (design.levels != VALUE).any():
                # A checkbox's `fills` is 0, and not its mean. A sparse table has none.
                is_dense, shares = table.sparse is None, metadata.weights / metadata.weights.sum()
                means = shares @ matrix_of(table, design) if is_dense else design.fills
                coefficients = _effects(coefficients, design, means)
            sizes = np.linalg.norm(coefficients, norm, axis=0)
            combine: np.ufunc = np.maximum
        elif hasattr(model, "feature_importances_"):
            sizes, combine = np.asarray(model.feature_importances_, np.float64), np.add
        else:
            raise InputError("selection.no_importances", model=type(model).__name__)
        if design is None:
            return np.asarray(sizes)
        by_column, sources = np.zeros(len(columns)), np.array([feature.source for feature in table.schema.features])
        combine.at(by_column, sources[design.features], sizes)
        return by_column


def _effects(coefficients: Floats, design: Design, means: Floats) -> Floats:
    """Replace the coefficients of each feature's indicators by the standard deviation of their term over the rows.

    That is what a standardised number's coefficient is. The largest coefficient would be a rare level's, by chance.
    """
    effects, is_indicator = coefficients.copy(), design.levels != VALUE
    # A feature's missing indicator is a term of its own.
    terms = (2 * design.features + (design.levels == MISSING_FLAG))[is_indicator]
    shares = means[is_indicator]
    for own in effects:
        mean, mean_square = (np.bincount(terms, shares * own[is_indicator] ** power) for power in (1, 2))
        own[is_indicator] = np.sqrt(np.maximum(mean_square - mean**2, 0))[terms]
    return effects


class SelectFromModel(_FromModel):
    """Keeps the columns to which a model gives large coefficients or importances.

    Parameters
    ----------
    estimator : a classifier or regressor with `coef_` or `feature_importances_`
        It is fitted to all the columns. Coefficients depend on units, unless it has `scale=True`.
    threshold : float, "mean", "median", a multiple such as "1.25*mean", or None
        The minimum score to keep. None is "mean", or 1e-5 for a model with a pure L1 penalty.
    max_features : int or None
        The most columns to keep. To keep exactly that many, set `threshold` to `-np.inf`.
    categorical, n_jobs, random_state
        As for `Relief`. The last two are for an estimator that has none of its own.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **_FromModel._allowed,
        "threshold": NONE
        | real("[-inf, inf)")
        | Allowed(
            lambda it: isinstance(it, str) and bool(_THRESHOLD.fullmatch(it)), Phrase("selection.named_threshold")
        ),
        "max_features": NONE | whole(1),
    }

    threshold: float | str | None
    max_features: int | None

    def __init__(
        self,
        estimator: Any = None,
        *,
        threshold: float | str | None = None,
        max_features: int | None = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def threshold_(self) -> float:
        """The threshold, as a number."""
        return self._threshold(self._learned.state.scores)

    def _threshold(self, scores: Floats) -> float:
        model, threshold = self.estimator, self.threshold
        if threshold is None:
            is_l1 = getattr(model, "l1_ratio", None) == 1 or getattr(model, "penalty", None) == "l1"
            threshold = _NEARLY_ZERO if is_l1 or "Lasso" in type(model).__name__ else "mean"
        if isinstance(threshold, str) and (match := _THRESHOLD.fullmatch(threshold)):
            return float(match[1] or 1) * float(np.mean(scores) if match[2] == "mean" else np.median(scores))
        return float(threshold)

    def _learn(self, training: Training) -> Ranking:
        columns = np.arange(len(training.table.schema.columns))
        scores = self._importances(training, columns, seed_of(self.random_state), 1)
        support, rule = select_top(scores, scores > 0, self._threshold(scores), self.max_features)
        return Ranking("from_model", scores, support, rule, {}, len(training.y))


class RFE(_FromModel):
    """Recursive feature elimination: fits a model, drops its least important columns, and repeats.

    Parameters
    ----------
    estimator : a classifier or regressor with `coef_` or `feature_importances_`
        Coefficients depend on units, unless it has `scale=True`.
    n_features_to_select : int, float or None
        How many columns to keep, or what fraction. None is half.
    step : int or float
        How many columns each step drops, or what fraction of all the columns.
    verbose : int
        No effect.
    categorical, n_jobs, random_state
        As for `SelectFromModel`.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **_FromModel._allowed,
        "n_features_to_select": SELECTOR_PARAMETERS["n_features_to_select"],
        "step": whole(1) | real("(0, 1)"),
    }

    n_features_to_select: float | None
    step: float

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_features_to_select: float | None = None,
        step: float = 1,
        verbose: int = 0,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def support_(self) -> Flags:
        return self.get_support()

    @property
    def n_features_(self) -> int:
        return int(self.support_.sum())

    @property
    def ranking_(self) -> Integers:
        """1 for the kept columns, 2 for those that the last step dropped, and so on."""
        steps = self._learned.state.scores
        return np.asarray(steps.max() - steps + 1, np.int64)

    def _learn(self, training: Training) -> Ranking:
        n_columns, seed = len(training.table.schema.columns), seed_of(self.random_state)
        wanted = 0.5 if self.n_features_to_select is None else self.n_features_to_select
        count, step = (max(1, int(it if isinstance(it, Integral) else it * n_columns)) for it in (wanted, self.step))
        kept, steps_survived = np.arange(n_columns), np.zeros(n_columns)
        while len(kept) > count:
            order = np.argsort(self._importances(training, kept, seed, 2), kind="stable")
            kept = np.sort(kept[order[min(step, len(kept) - count) :]])
            steps_survived[kept] += 1
        return Ranking("elimination", steps_survived, np.isin(np.arange(n_columns), kept), "count", {}, len(training.y))
