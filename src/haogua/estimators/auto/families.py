"""The estimators of each family that `Auto*` compares, with their hyperparameters."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from haogua.estimators.auto.costs import NETWORK_BINS, TableShape, network_schedule, network_width, screened_columns
from haogua.estimators.catalogue import MODELS, estimator_class

_MIN_ROWS_TO_PRUNE = 30
_SEARCHED_BOOSTERS = 8

Variants = dict[str, Any]
"""A family's estimators, by the settings that tell them apart."""


class Problem(NamedTuple):
    shape: TableShape
    metric: str
    searches: bool
    """Whether each family gets several settings, as under `effort="best"`."""
    seed: int

    def model(self, family: str, *arguments: Any, **parameters: Any) -> Any:
        name = MODELS[family]["classify" if self.shape.n_classes else "regress"]
        return estimator_class(name)(*arguments, **parameters)

    def booster(self, **parameters: Any) -> Any:
        return self.model("boosting", **({"loss": "absolute_error"} if self.metric == "mae" else {}), **parameters)

    def engineered(self, estimator: Any, **parameters: Any) -> Any:
        kind = estimator_class("EngineeredClassifier" if self.shape.n_classes else "EngineeredRegressor")
        return kind(estimator, **{"n_pairs": 0, "target_encoding": False, **parameters})


def variants_of(family: str, problem: Problem) -> Variants:
    """The first is the family's usual setting."""
    variants = _FAMILIES[family](problem) if family in _FAMILIES else {"": problem.model(family)}
    is_several = problem.searches or family in ("logistic", "lasso")
    return variants if is_several else dict([next(iter(variants.items()))])


def _logistic(problem: Problem) -> Variants:
    return {f"C = {C:g}": problem.model("logistic", C, scale=True, tol=1e-4) for C in (0.1, 1.0, 30.0)}


def _lasso(problem: Problem) -> Variants:
    if not problem.shape.n_classes:
        return {"": problem.model("lasso", "cv", scale=True, tol=1e-4)}
    return {f"C = {C:g}": problem.model("logistic", C, l1_ratio=1.0, scale=True, tol=1e-3) for C in (0.1, 0.5)}


def _ridge(problem: Problem) -> Any:
    return problem.model("ridge", "cv", scale=True)


def _tree(problem: Problem) -> Variants:
    # Small leaves would give probabilities of 0 and 1. On few rows, cross-validated pruning would be random.
    n_rows = problem.shape.n_rows
    pruning = {"pruning": "cost_complexity", "n_folds": 3} if n_rows >= _MIN_ROWS_TO_PRUNE else {}
    return {"": problem.model("cart", min_samples_leaf=max(1, int(math.sqrt(n_rows) / 3)), **pruning)}


def _boosting(problem: Problem) -> Variants:
    """The defaults, a slower fit, trees of four leaves, and then a random search around the default size."""
    random, leaves = np.random.default_rng(problem.seed), problem.shape.n_leaves
    settings: list[dict[str, Any]] = [{}, {"learning_rate": 0.02}, {"max_leaf_nodes": 4}]
    for _ in range(_SEARCHED_BOOSTERS):
        drawn = {
            "max_leaf_nodes": max(3, round(leaves * 2 ** random.uniform(-1.5, 1.7))),
            "min_samples_leaf": int(random.choice([1, 3, 10, 30])),
            "max_features": float(random.choice([0.15, 0.3, 0.6, 1.0])),
            "subsample": float(random.choice([0.5, 0.7, 0.9])),
            "l2_regularization": float(random.choice([0.1, 1.0, 10.0])),
            "max_bins": int(random.choice([32, 255, 1000])),
        }
        settings.append(drawn)
    return {_label(own): problem.booster(**own) for own in settings}


def _screened(problem: Problem) -> Variants:
    return {"": problem.engineered(problem.booster(), max_columns=screened_columns(problem.shape))}


def _on_linear(problem: Problem) -> Variants:
    settings: list[dict[str, Any]] = [{}, {"n_pairs": 8, "target_encoding": True}]
    return {_label(own): problem.engineered(problem.booster(), init=_ridge(problem), **own) for own in settings}


def _on_logarithm(problem: Problem) -> Variants:
    settings: dict[str, dict[str, Any]] = {"": {}, "init = Ridge": {"init": _ridge(problem), "n_pairs": 8}}
    return {label: problem.engineered(problem.booster(), log_target=True, **own) for label, own in settings.items()}


def _derived(problem: Problem) -> Variants:
    settings: dict[str, tuple[int, dict[str, Any]]] = {"": (8, {}), "n_pairs = 24": (24, {"learning_rate": 0.03})}
    settings["max_leaf_nodes = 4"] = 8, {"max_leaf_nodes": 4}
    return {
        label: problem.engineered(problem.booster(**own), n_pairs=n_pairs, target_encoding=True)
        for label, (n_pairs, own) in settings.items()
    }


def _svm(problem: Problem) -> Variants:
    shared = {"scale": True} | ({"probability": True} if problem.shape.n_classes else {})
    smooth = {"C": 30.0, "gamma": float(f"{0.2 / problem.shape.n_inputs:.1g}")}
    return {"": problem.model("svm", C=3.0, **shared), _label(smooth): problem.model("svm", **smooth, **shared)}


def _network(problem: Problem) -> Variants:
    """The usual one runs its whole schedule. That overfits a noisy target, but it still helps a blend the most."""
    batch_size, epochs = network_schedule(problem.shape)
    usual = {
        "hidden_layer_sizes": (network_width(problem.shape),) * 2,
        "n_bins": NETWORK_BINS,
        "alpha": 0.0,
        "dropout": 0.05,
        "learning_rate": "cosine",
        "learning_rate_init": 0.006,
        "beta_2": 0.95,
        "batch_size": batch_size,
        "max_iter": epochs,
    }
    settings: list[dict[str, Any]] = [
        {},
        {"early_stopping": True, "dropout": 0.15, "n_iter_no_change": epochs // 2},
        {"hidden_layer_sizes": (128, 128), "n_bins": 16, "max_iter": 4 * epochs},
        {"hidden_layer_sizes": (128, 128, 128), "n_bins": 2, "max_iter": 4 * epochs, "dropout": 0.0, "alpha": 0.01},
    ]
    return {_label(own): problem.model("mlp", **usual | own) for own in settings}


def _label(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in settings.items())


_FAMILIES: dict[str, Callable[[Problem], Variants]] = {
    "logistic": _logistic,
    "lasso": _lasso,
    "ridge": lambda problem: {"": _ridge(problem)},
    "cart": _tree,
    "knn": lambda problem: {"": problem.model("knn", "cv", scale=True)},
    "extra-trees": lambda problem: {"": problem.model("extra-trees", max_features=0.5, min_samples_leaf=2)},
    "boosting": _boosting,
    "boosting-screened": _screened,
    "boosting-on-linear": _on_linear,
    "boosting-on-log": _on_logarithm,
    "boosting-derived": _derived,
    "svm": _svm,
    "mlp": _network,
}


def tuned_parameters(model: Any) -> dict[str, Any]:
    """What a self-tuning model chose in one fold, for the later folds to reuse."""
    if hasattr(model, "derived_names_"):
        return {f"estimator__{name}": value for name, value in tuned_parameters(model.estimator_).items()}
    if hasattr(model, "n_neighbors_"):
        return {"n_neighbors": model.n_neighbors_}
    if not hasattr(model, "n_trees_per_iteration_"):
        return {}
    params = model.learned_.state.params
    names = ("learning_rate", "max_leaf_nodes", "subsample", "max_features", "l2_regularization")
    sizes = {"n_estimators": model.n_estimators_, "min_samples_leaf": int(params.min_samples_leaf)}
    return {name: getattr(params, name) for name in names} | sizes


def averaged_over_seeds(estimator: Any, count: int) -> Any:
    """Each copy draws its own rows, columns or starting weights, as the members of bagging do."""
    copies = [(str(number + 1), estimator) for number in range(count)]
    if is_classifier(estimator):
        return estimator_class("VotingClassifier")(copies, voting="soft")
    return estimator_class("VotingRegressor")(copies)
