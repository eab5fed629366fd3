"""Withholding a linear model's p-values where earlier steps, such as feature selection, make them invalid.

A step of a `Pipeline` can't see the steps before it, so these functions are for code that holds the whole pipeline.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from haogua.algorithms.linear.inference import Inference, Withheld
from haogua.estimators.base.estimator import Learned, map_fitted_state
from haogua.estimators.linear.base import LinearWithInference


def without_tests(model: Any, reason: Withheld) -> Any:
    """A copy in which the model and all its members give `reason` in place of their tests."""

    def withheld(own: Any) -> Learned[Any]:
        learned: Learned[Any] = own.learned_
        if not isinstance(own, LinearWithInference):
            return learned
        inference = Inference.none(learned.state.inference.errors.shape, learned.state.inference.rows, reason)
        return replace(learned, state=replace(learned.state, inference=inference))

    return map_fitted_state(model, withheld)


def reason_to_withhold(earlier_steps: Sequence[Any]) -> Withheld | None:
    """Why the last step's tests are invalid, if they are. Steps may come from any library, and may be nested."""
    inner = [part for step in earlier_steps if hasattr(step, "get_params") for part in step.get_params().values()]
    steps = [step for step in (*earlier_steps, *inner) if not isinstance(step, type)]
    if any(map(_selects, steps)):
        return "selection"
    if any(hasattr(step, "fit_resample") for step in steps):
        return "resampling"
    if any(map(_imputes, steps)):
        return "imputation"
    saw_target = any(isinstance(step, BaseEstimator) and get_tags(step).target_tags.required for step in steps)
    return "supervised_step" if saw_target else None


def _selects(step: Any) -> bool:
    if not hasattr(step, "get_support"):
        return False
    from sklearn.feature_selection import VarianceThreshold

    return not isinstance(step, VarianceThreshold)  # which never looks at the target


def _imputes(step: Any) -> bool:
    from haogua.estimators.preprocessing.imputer import Imputer

    # scikit-learn's imputers have no public base class, but all take this parameter.
    return isinstance(step, Imputer) or hasattr(step, "keep_empty_features")
