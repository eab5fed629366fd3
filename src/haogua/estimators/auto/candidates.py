"""The candidate models of `AutoClassifier` and `AutoRegressor`: their hyperparameters, and when each is skipped."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from sklearn.base import clone

from haogua.errors import InputError
from haogua.estimators.base.estimator import Estimator
from haogua.estimators.base.training import Training
from haogua.estimators.catalogue import MODELS, estimator_class, kind_of
from haogua.validation.search_results import CLASSIFIERS, REGRESSORS, SkipReason

_NEED_ONE_HOT = ("logistic", "ridge", "knn", "svm", "mlp")
_FEW_INDICATORS = 300
_MAX_INDICATOR_CELLS = 10_000_000
_MAX_KNN_ROWS = 50_000
_MAX_SVM_ROWS = 10_000
_MAX_SVM_CLASSES = 50
_MIN_ROWS_TO_PRUNE = 30
_OFTEN_ZERO = 0.1


@dataclass(frozen=True)
class Candidate:
    name: str
    estimator: Any
    variant: str = ""
    skip_reason: SkipReason | None = None
    tuned_params: Callable[[Any], dict[str, Any]] | None = None
    """For a self-tuning model: reads the hyperparameters that one fit chose, for the later folds to reuse."""


def candidates_for(training: Training, wanted: Any, metric: str) -> list[Candidate]:
    """The default families, marked where they don't suit the table, or all that `wanted` lists."""
    if wanted is None:
        names = CLASSIFIERS if training.target.labels else REGRESSORS
        wanted_names = [name for name in names if name != "hurdle" or _is_often_zero(training)]
        return [each for name in wanted_names for each in _family(name, training, metric, _skip_reason(name, training))]
    return [
        each
        for item in wanted
        for each in (_family(item, training, metric, None) if isinstance(item, str) else [Candidate(*item)])
    ]


def constrained(candidate: Candidate, constraints: dict[str, Any]) -> Candidate:
    """The candidate with these values of `monotonic_cst` and `interaction_cst`, or skipped if it can't keep them."""
    model = candidate.estimator
    if kind_of(model) in ("logistic_regression", "ridge"):  # a linear model has no interactions
        constraints = {name: value for name, value in constraints.items() if name != "interaction_cst"}
    if not constraints:
        return candidate
    # Another library's model gets one-hot columns without names, to which the constraints wouldn't refer.
    if isinstance(model, Estimator) and all(hasattr(model, name) for name in constraints):
        if own := [name for name in constraints if getattr(model, name) is not None]:
            raise InputError("auto.constraint_twice", name=own[0], candidate=candidate.name)
        return replace(candidate, estimator=clone(model).set_params(**constraints))
    return replace(candidate, skip_reason="no_constraints")


def _is_often_zero(training: Training) -> bool:
    return bool(_OFTEN_ZERO <= (training.y == 0).mean() < 1)


def _skip_reason(name: str, training: Training) -> SkipReason | None:
    """Why a family is skipped, if it is. It depends on the table's shape and never on timing, for reproducibility."""
    n_rows, n_classes = len(training.y), len(training.target.labels)
    indicators = int(training.table.schema.level_counts.sum())
    if name in _NEED_ONE_HOT and indicators > _FEW_INDICATORS and n_rows * indicators > _MAX_INDICATOR_CELLS:
        return "too_many_levels"
    if name == "svm" and n_classes > _MAX_SVM_CLASSES:
        return "too_many_classes"
    # An SVM's training time is quadratic in its rows, and with many classes each one-vs-one problem has few.
    if name == "svm" and n_rows * math.sqrt(2 / max(n_classes, 2)) > _MAX_SVM_ROWS:
        return "too_many_rows"
    return "too_many_rows" if name == "knn" and n_rows > _MAX_KNN_ROWS else None


def _family(name: str, training: Training, metric: str, skip_reason: SkipReason | None) -> list[Candidate]:
    model = estimator_class(MODELS[name]["classify" if training.target.labels else "regress"])
    if name == "logistic":
        strengths = (1.0,) if skip_reason else (0.1, 1.0, 30.0)
        return [Candidate(name, model(C, scale=True, tol=1e-4), f"C = {C:g}", skip_reason) for C in strengths]
    parameters = _parameters(name, len(training.y), bool(training.target.labels), metric)
    return [Candidate(name, model(**parameters), "", skip_reason, _TUNED_PARAMS.get(name))]


def _parameters(name: str, n_rows: int, classify: bool, metric: str) -> dict[str, Any]:
    """The hyperparameters that differ from the estimator's defaults."""
    # Small leaves would give probabilities of 0 and 1. On few rows, cross-validated pruning would be random.
    pruning = {"pruning": "cost_complexity", "n_folds": 3} if n_rows >= _MIN_ROWS_TO_PRUNE else {}
    tree = {"min_samples_leaf": max(1, int(math.sqrt(n_rows) / 3)), **pruning}
    network = {
        "hidden_layer_sizes": (128,),
        "alpha": 0.01,
        "dropout": 0.1,
        "learning_rate_init": 0.003,
        "batch_size": min(200, max(32, n_rows // 16)),
        "max_iter": 100,
        "early_stopping": True,
        "validation_fraction": 0.15,
        "n_iter_no_change": 8,
    }
    by_name: dict[str, dict[str, Any]] = {
        "ridge": {"alpha": "cv", "scale": True},
        "cart": tree,
        "knn": {"n_neighbors": "cv", "scale": True},
        "boosting": {"loss": "absolute_error"} if metric == "mae" else {},
        "svm": {"C": 3.0, "scale": True} | ({"probability": True} if classify else {}),
        "mlp": network,
    }
    return by_name.get(name, {})


def _tuned_boosting(model: Any) -> dict[str, Any]:
    params = model.learned_.state.params
    names = ("learning_rate", "max_leaf_nodes", "subsample", "max_features", "l2_regularization")
    sizes = {"n_estimators": model.n_estimators_, "min_samples_leaf": int(params.min_samples_leaf)}
    return {name: getattr(params, name) for name in names} | sizes


_TUNED_PARAMS = {"boosting": _tuned_boosting, "knn": lambda model: {"n_neighbors": model.n_neighbors_}}
