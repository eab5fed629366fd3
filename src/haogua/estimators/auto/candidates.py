"""The candidate models of `AutoClassifier` and `AutoRegressor`: which suit a table, and when each is skipped."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from haogua.errors import InputError
from haogua.estimators.auto.costs import TableShape, budget, estimated_cost
from haogua.estimators.auto.exportable import ROOM, within
from haogua.estimators.auto.families import Problem, tuned_parameters, variants_of
from haogua.estimators.base.estimator import Estimator
from haogua.estimators.base.training import Training
from haogua.estimators.catalogue import kind_of
from haogua.estimators.ensemble.derived_columns import MIN_LEVELS_TO_ENCODE, pairable_features
from haogua.validation.search_results import CLASSIFIERS, REGRESSORS, Effort, SkipReason

_SIMPLE = ("logistic", "ridge", "lasso", "naive-bayes", "cart")
_QUICK = (*_SIMPLE, "boosting-screened", "boosting")
_NEED_ONE_HOT = ("logistic", "ridge", "lasso", "knn", "boosting-on-linear", "svm", "mlp")
_FEW_INDICATORS = 300
_MAX_INDICATOR_CELLS = 10_000_000
_MAX_SVM_CLASSES = 50
_MIN_ROWS_TO_ENGINEER = 100
_MORE_FOR_A_LINEAR_MODEL = 3
_OFTEN_ZERO = 0.1
_SKEWED = 1.0


@dataclass(frozen=True)
class Candidate:
    name: str
    estimator: Any
    variant: str = ""
    skip_reason: SkipReason | None = None
    tuned_params: Callable[[Any], dict[str, Any]] | None = None
    """For a self-tuning model: reads the hyperparameters that one fit chose, for the later folds to reuse."""
    is_simple: bool = True
    """Whether a blend must be clearly better to replace it: true of a model that can be read, and of the user's."""

    @property
    def rank(self) -> int:
        """Its place in the order of fitting. Under a time limit, the usual boosters come before the other variants."""
        return (0 if self.name.startswith("boosting") else 1) + (2 if self.variant and not self.is_simple else 0)

    @property
    def gains_from_seeds(self) -> bool:
        return not self.is_simple and self.name.startswith(("boosting", "mlp"))


def candidates_for(training: Training, wanted: Any, metric: str, effort: Effort, seed: int) -> list[Candidate]:
    """The families that suit the table, marked where they would cost too much, or all that `wanted` lists."""
    shape = TableShape.of(training)
    problem = Problem(shape, metric, effort == "best", seed)

    def family(name: str, skip_reason: SkipReason | None) -> list[Candidate]:
        variants = variants_of(name, problem)
        if room := ROOM.get(str(wanted)):
            limited = {label: within(room, model, shape) for label, model in variants.items()}
            variants = {label: model for label, model in limited.items() if model is not None}
        if skip_reason and variants:
            variants = {"": next(iter(variants.values()))}
        is_simple = name in _SIMPLE
        return [
            Candidate(name, model, label, skip_reason, tuned_parameters, is_simple) for label, model in variants.items()
        ]

    if isinstance(wanted, list | tuple):
        return [
            each for item in wanted for each in (family(item, None) if isinstance(item, str) else [Candidate(*item)])
        ]
    names = [name for name in (CLASSIFIERS if shape.n_classes else REGRESSORS) if effort != "quick" or name in _QUICK]
    suited = [name for name in names if _suits(name, training, problem)]
    return [each for name in suited for each in family(name, _skip_reason(name, shape, effort))]


def constrained(candidate: Candidate, constraints: dict[str, Any]) -> Candidate:
    """The candidate with these values of `monotonic_cst` and `interaction_cst`, or skipped if it can't keep them."""
    model = candidate.estimator
    if kind_of(model) in ("logistic_regression", "ridge", "lasso"):  # a linear model has no interactions
        constraints = {name: value for name, value in constraints.items() if name != "interaction_cst"}
    if not constraints:
        return candidate
    # Another library's model gets one-hot columns without names, to which the constraints wouldn't refer.
    if isinstance(model, Estimator) and all(hasattr(model, name) for name in constraints):
        if own := [name for name in constraints if getattr(model, name) is not None]:
            raise InputError("auto.constraint_twice", name=own[0], candidate=candidate.name)
        return replace(candidate, estimator=clone(model).set_params(**constraints))
    return replace(candidate, skip_reason="no_constraints")


def _suits(name: str, training: Training, problem: Problem) -> bool:
    shape, y = problem.shape, training.y
    is_wide = _is_wide(shape)
    can_engineer = shape.n_rows >= _MIN_ROWS_TO_ENGINEER and not is_wide
    match name:
        case "lasso":
            return shape.n_features > max(30, shape.n_rows / 5)
        case "boosting-screened":
            return is_wide
        case "extra-trees":
            return problem.searches
        case "hurdle":
            return bool(_OFTEN_ZERO <= (y == 0).mean() < 1)
        case "boosting-on-linear":
            return can_engineer
        case "boosting-on-log":  # its factor aims at the mean
            return can_engineer and problem.metric != "mae" and y.min() >= 0 and _skewness(y) > _SKEWED
        case "boosting-derived":
            has_many_levels = training.table.schema.level_counts.max() >= MIN_LEVELS_TO_ENCODE
            return can_engineer and (has_many_levels or len(pairable_features(training.table)) > 1)
    return True


def _is_wide(shape: TableShape) -> bool:
    return shape.n_features > max(200, 2 * shape.n_rows)


def _skewness(y: Any) -> float:
    errors = y / (y.max() or 1.0)
    errors -= errors.mean()
    return float(np.mean(errors**3) / (errors.std() ** 3 or 1.0))


def _skip_reason(name: str, shape: TableShape, effort: Effort) -> SkipReason | None:
    """Why a family is skipped, if it is. It depends on the table's shape and never on timing, for reproducibility."""
    n_rows, n_classes, indicators = shape.n_rows, shape.n_classes, shape.n_levels
    if name in _NEED_ONE_HOT and indicators > _FEW_INDICATORS and n_rows * indicators > _MAX_INDICATOR_CELLS:
        return "too_many_levels"
    if name == "svm" and n_classes > _MAX_SVM_CLASSES:
        return "too_many_classes"
    if name == "boosting-screened" or (name == "boosting" and not _is_wide(shape)):
        return None
    allowed = budget(shape, effort) * (_MORE_FOR_A_LINEAR_MODEL if name in ("lasso", "logistic", "ridge") else 1)
    return "too_costly" if estimated_cost(name, shape) > allowed else None
