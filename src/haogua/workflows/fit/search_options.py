"""The options of `fit` that steer a comparison of models: `--metric` and `--time-limit`."""

import math
from typing import Any

from haogua.errors import InputError
from haogua.estimators.catalogue import Task
from haogua.validation.objectives import CLASS_OBJECTIVES, NUMBER_OBJECTIVES
from haogua.workflows.common.models import AUTO_MODEL
from haogua.workflows.common.names import check_name
from haogua.workflows.common.pipeline import steps_of

_OF_ONE_CLASS = ("f1", "f_beta", "average_precision")


def check_search(model: str, task: Task, metric: str | None, time_limit: float | None) -> None:
    if metric is not None:
        check_name(metric, [*CLASS_OBJECTIVES, *NUMBER_OBJECTIVES], "folds.unknown_metric")
        if metric not in (own := CLASS_OBJECTIVES if task == "classify" else NUMBER_OBJECTIVES):
            raise InputError(f"folds.no_metric_to_{task}", name=metric, others=", ".join(own))
    if time_limit is not None and model != AUTO_MODEL:
        raise InputError("folds.nothing_to_limit", name=model)
    if time_limit is not None and not 0 < time_limit < math.inf:
        raise InputError("folds.bad_time_limit", seconds=float(time_limit))


def steer_search(
    estimator: Any, metric: str | None, time_limit: float | None, searches: int, positive: object, beta: float
) -> None:
    """Pass the options to the comparison at the end of `estimator`, which will run `searches` times in all.

    Each gets the same time, so that the folds score the very method that makes the saved model.
    """
    search = steps_of(estimator)[-1]
    if metric is not None:
        search.set_params(metric=metric)
    if time_limit is not None:
        search.set_params(time_limit=time_limit / searches)
    # The positive class is fixed here, since in some fold the other one may be the rarer.
    matters = search.metric in _OF_ONE_CLASS or not isinstance(getattr(search, "threshold", ""), str)
    if positive is not None and matters and search.pos_label is None:
        search.set_params(pos_label=positive)
    if search.metric == "f_beta" and search.beta is None:
        search.set_params(beta=beta)
