"""The candidates for a model that is to be exported: only those that the format can hold, and at a sensible size."""

from typing import Any, NamedTuple

from sklearn.base import clone

from haogua.algorithms.boosting.defaults import patience
from haogua.estimators.auto.costs import TableShape
from haogua.estimators.catalogue import kind_of


class Room(NamedTuple):
    """What one member of a blend may hold."""

    leaves: int
    weights: int
    stored_cells: int
    """Of the training rows, which neighbours and support vector machines keep."""


# About 1 MB of SQL, 20 MB of ONNX, and a Python file that starts in 50 ms.
ROOM = {
    "sql": Room(20_000, 40_000, 0),
    "onnx": Room(400_000, 2_000_000, 2_000_000),
    "python": Room(40_000, 100_000, 100_000),
}

_FOREST_TREES, _FEWEST_FOREST_LEAVES = 100, 32
_USUAL_ROUNDS, _FEWEST_ROUNDS = 600, 200
"""Early stopping ends most default fits before the first. Below the second, the trees are made smaller."""


def within(room: Room, estimator: Any, shape: TableShape) -> Any:
    """The estimator, perhaps with limits on its size, or None if it can't be small enough."""
    family, leaves = (kind_of(estimator) or "").rpartition("_")[0], room.leaves // max(shape.n_classes, 1)
    match family:
        case "knn" | "svm":
            return estimator if shape.n_rows * shape.n_inputs <= room.stored_cells else None
        case "mlp":
            width, *others = estimator.hidden_layer_sizes
            n_weights = width * (shape.n_inputs + estimator.n_bins * shape.n_numbers + sum(others) + shape.n_outputs)
            return estimator if n_weights <= room.weights else None
        case "forest" | "extra_trees" | "hurdle" if shape.n_rows * _FOREST_TREES / 2 > leaves:
            if family == "hurdle" or (per_tree := leaves // _FOREST_TREES) < _FEWEST_FOREST_LEAVES:
                return None
            return clone(estimator).set_params(max_leaf_nodes=per_tree)
        case "engineered":
            return clone(estimator).set_params(estimator=within(room, estimator.estimator, shape))
        case "boosting":
            return _small_booster(estimator, room.leaves // shape.n_outputs, shape)
    return estimator


def _small_booster(booster: Any, leaves: int, shape: TableShape) -> Any:
    per_tree = int(shape.n_leaves if booster.max_leaf_nodes == "auto" else booster.max_leaf_nodes)
    if per_tree * _USUAL_ROUNDS <= leaves:
        return booster
    per_tree = min(per_tree, max(leaves // _FEWEST_ROUNDS, 8))
    rounds = max(leaves // per_tree, 1)
    rate = round(min(max(25 / rounds, 0.05), 0.3), 2)
    # A given number of rounds turns off the defaults that suit early stopping, so they are given too.
    usual = {"subsample": 0.8, "max_features": max(0.3, min(3 / shape.n_features, 1.0))}
    unset = {name: value for name, value in usual.items() if getattr(booster, name) == "auto"}
    sizes = {"n_estimators": rounds, "max_leaf_nodes": per_tree, "learning_rate": rate}
    return clone(booster).set_params(**sizes, **unset, n_iter_no_change=patience(rate))
